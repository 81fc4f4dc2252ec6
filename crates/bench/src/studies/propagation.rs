//! How long a change or a revocation takes to be served by every gateway of a cluster.

use std::time::Instant;

use drawgate_testbed::Engine;
use serde_json::json;

use crate::Result;
use crate::backend::Backend;
use crate::gateway::{PATH, call};
use crate::lab::Lab;
use crate::site::Site;

const GATEWAYS: usize = 3;
const TIMES: usize = 500;

/// From sending the request until it is acknowledged, which is after the last node has confirmed.
fn timed(lab: &Lab, what: &str, mut once: impl FnMut(usize) -> Result<f64>) -> Result<()> {
    let mut times = (0..TIMES).map(&mut once).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    say!(lab, "  {what}: median {:.0} ms, p99 {:.0} ms", times[TIMES / 2], times[TIMES * 99 / 100 - 1]);
    Ok(())
}

pub fn run(lab: &Lab) -> Result<()> {
    [Engine::Postgres, Engine::MariaDb].into_iter().try_for_each(|engine| on(lab, engine))
}

fn on(lab: &Lab, engine: Engine) -> Result<()> {
    let (site, backend) = (Site::start(lab, engine, 2)?, Backend::start()?);
    let all = (0..GATEWAYS).map(|index| site.add_gateway(lab, index % 2, None)).collect::<Result<Vec<_>>>()?;
    let (first, port) = (site.desk(), backend.open_port()?);
    first.publish(port.number)?;
    let acknowledged = |line: &str, headers: &str, body: &str, (probe, shown, expected): (&str, &str, u16)| {
        let (began, (status, reply)) = (Instant::now(), call(first.control, line, headers, body)?);
        let milliseconds = began.elapsed().as_secs_f64() * 1000.0;
        let served = all.iter().map(|member| Ok(call(member.gateway.http, probe, shown, "")?.0));
        match status == 200 && served.collect::<Result<Vec<_>>>()? == [expected; GATEWAYS] {
            true => Ok(milliseconds),
            false => Err(format!("{line} does not hold everywhere: {reply}").into()),
        }
    };

    say!(lab, "{GATEWAYS} gateways and two control nodes on {engine:?}, {TIMES} times each");
    timed(lab, "a new API", |number| {
        let api = json!({
            "kind": "Api", "name": format!("a{number}"), "version": "1", "context": format!("/a{number}"),
            "state": "published", "auth": ["none"], "backend": {"url": format!("http://127.0.0.1:{}", port.number)},
        });
        let probe = format!("GET /a{number}/1");
        acknowledged("POST /api/v1/apply", &site.admin, &json!({"manifests": [api]}).to_string(), (&probe, "", 200))
    })?;
    let (tokens, client) = (first.tokens(TIMES)?, first.client("load")?);
    timed(lab, "a revocation", |number| {
        let (form, shown) =
            (format!("token={}&{client}", tokens[number]), format!("Authorization: Bearer {}\r\n", tokens[number]));
        let headers = "Content-Type: application/x-www-form-urlencoded\r\n";
        acknowledged("POST /oauth2/revoke", headers, &form, (&format!("POST {PATH}"), &shown, 401))
    })
}

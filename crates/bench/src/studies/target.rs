//! Load on a URL that the user gives.

use drawgate_model::Endpoint;

use super::{KIB, matrix, repeated};
use crate::Result;
use crate::lab::Lab;
use crate::load::{Calls, Target};
use crate::measure::Side;
use crate::results::Scenario;

fn line(header: &str) -> Result<String> {
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|it| it.is_ascii_graphic());
    match header.split_once(':').filter(|(name, value)| is_name(name) && !value.contains(char::is_control)) {
        Some((name, value)) => Ok(format!("{name}: {}\r\n", value.trim())),
        None => Err("expected `NAME: VALUE` on one line".into()),
    }
}

/// The header lines of each call.
fn headers(lab: &Lab) -> Result<Vec<String>> {
    let common = lab
        .header
        .iter()
        .map(|header| line(header))
        .collect::<Result<String>>()
        .map_err(|why| format!("--header: {why}"))?;
    let Some(path) = &lab.token_file else { return Ok(vec![common]) };
    let bytes = std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let text = drawgate_document::decode(&bytes).map_err(|fault| fault.in_file(path.display()))?;
    let tokens = text.split(['\n', '\r']).map(str::trim).filter(|token| !token.is_empty());
    let all = tokens
        .map(|token| Ok(common.clone() + &line(&format!("Authorization: Bearer {token}"))?))
        .collect::<Result<Vec<_>>>();
    all.ok()
        .filter(|all| !all.is_empty())
        .ok_or_else(|| format!("{}: expected a token on each line", path.display()).into())
}

pub fn run(lab: &Lab, endpoint: &Endpoint) -> Result<()> {
    let calls: Vec<_> = headers(lab)?.into_iter().map(|headers| (endpoint.target(), headers)).collect();
    let (target, timing) = (Target::given(&endpoint.url, lab.ca.as_deref())?, lab.timing((2.0, 8.0), (10.0, 30.0)));
    let (sizes, users) = (
        lab.message_sizes(&[KIB], &[50, KIB, 10 * KIB, 100 * KIB]),
        lab.user_counts(&[10, 50, 100, 200], &[100, 200, 300, 1000, 2000]),
    );
    let scenarios = repeated(lab, matrix(lab, &["POST"], &[Default::default()], &sizes, &users));
    lab.plan(scenarios.len());
    scenarios.into_iter().try_for_each(|scenario| {
        let script = Calls::new(&endpoint.url.authority, &calls, scenario.size, lab.expect);
        let scenario = Scenario { tls: endpoint.url.tls, ..scenario };
        // Its query may hold a key, so only the rest is reported.
        let side = Side {
            subject: endpoint.url.to_string(),
            scenario,
            target: target.clone(),
            script,
            processes: Vec::new(),
            database: None,
        };
        lab.alone(side, timing).map(drop)
    })
}

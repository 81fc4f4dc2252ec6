//! CPU per request: Drawgate with every check on, against nginx with none.
//!
//! A machine's speed drifts, so both run at the same moment on the same core, and only their ratio is trusted.

use std::thread::sleep;
use std::time::Duration;

use crate::backend::{Backend, Port};
use crate::gateway::{Gateway, PATH, call};
use crate::load::{self, Load};
use crate::machine::{Core, cpu_time};
use crate::nginx::{self, Nginx};
use crate::{Options, Result, median};

/// Long enough to open every connection and to use every token once.
const WARM_UP: Duration = Duration::from_secs(3);

/// A load must outlast the rounds of [`measure`].
pub fn load_length(options: &Options, rounds: u32) -> Duration {
    WARM_UP + Duration::from_secs(options.seconds * u64::from(rounds) + 1)
}

pub struct Contender {
    pub process: u32,
    pub backend: Port,
}

impl Contender {
    fn reading(&self) -> Result<(Duration, u64)> {
        Ok((cpu_time(self.process)?, self.backend.calls()))
    }

    fn microseconds_since(&self, (cpu, calls): (Duration, u64)) -> Result<f64> {
        let (cpu_now, calls_now) = self.reading()?;
        Ok((cpu_now - cpu).as_secs_f64() * 1e6 / (calls_now - calls) as f64)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let (version, folder, backend) = (nginx::version()?, tempfile::tempdir()?, Backend::start()?);
    let (ours, theirs) = (backend.open_port()?, backend.open_port()?);
    let gateway = Gateway::new(&options.drawgate, folder.path())?;
    // Pinned to one core, it starts one worker.
    let process = gateway.start(Core::Servers.command(gateway.binary())?)?;
    gateway.publish(ours.number)?;
    let nginx = Nginx::start(folder.path(), &gateway.certificate_and_key(), theirs.number, options.connections)?;
    let (tokens, message) = (gateway.tokens(options.tokens as usize)?, load::message(options.size));
    let post = |port, token: &str| {
        call(port, &format!("POST {PATH}"), &format!("Authorization: Bearer {token}\r\n"), &message)
    };
    if post(gateway.http, "forged")?.0 != 401
        || [post(gateway.http, &tokens[0])?, post(nginx.http, &tokens[0])?].iter().any(|reply| reply.1 != message)
    {
        return Err("the proxies do not behave as the study needs".into());
    }

    let script = load::script(folder.path(), &message, &tokens)?;
    let (scheme, ports) =
        if options.http { ("http", [gateway.http, nginx.http]) } else { ("https", [gateway.https, nginx.https]) };
    println!(
        "Echo over {scheme}: {} B, {} connections, {} tokens, against nginx {version}",
        options.size, options.connections, options.tokens
    );
    let length = load_length(options, options.rounds);
    let loads = ports
        .map(|port| Load::start(&format!("{scheme}://127.0.0.1:{port}{PATH}"), &script, options.connections, length));
    let loads = loads.into_iter().collect::<Result<Vec<_>>>()?;
    let (ours, theirs) = (
        Contender { process: process.child.id(), backend: ours },
        Contender { process: nginx.process.child.id(), backend: theirs },
    );
    report(measure(options, options.rounds, [("Drawgate", &ours), ("nginx", &theirs)], loads)?);
    Ok(())
}

/// For each round, the first's CPU per request as a ratio to the second's, while `loads` run.
pub fn measure(
    options: &Options,
    rounds: u32,
    [(our_name, ours), (their_name, theirs)]: [(&str, &Contender); 2],
    loads: Vec<Load>,
) -> Result<Vec<f64>> {
    sleep(WARM_UP);
    let mut ratios = Vec::new();
    for _ in 0..rounds {
        let starts = (ours.reading()?, theirs.reading()?);
        sleep(Duration::from_secs(options.seconds));
        let (first, second) = (ours.microseconds_since(starts.0)?, theirs.microseconds_since(starts.1)?);
        println!(
            "  {our_name} {first:.1} us, {their_name} {second:.1} us of CPU per request, ratio {:.3}",
            first / second
        );
        ratios.push(first / second);
    }
    loads.into_iter().try_for_each(|load| load.finish().map(drop))?;
    Ok(ratios)
}

pub fn report(ratios: Vec<f64>) {
    let (least, most) = ratios.iter().fold((f64::MAX, 0.0), |(least, most), ratio| (ratio.min(least), ratio.max(most)));
    println!("  median ratio {:.3} (rounds {least:.2} to {most:.2}), with no failed call", median(ratios));
}

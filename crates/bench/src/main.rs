//! Measures a release build of Drawgate beside nginx, on loopback. `docs/performance.md` has the method.

mod backend;
mod catalog;
mod echo;
mod features;
mod footprint;
mod gateway;
mod load;
mod machine;
mod nginx;
mod propagation;
mod redeploys;
mod scale;
mod signing;
mod site;
mod statistics;
mod streams;
mod tokens;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Options {
    /// What to measure [default: everything]
    studies: Vec<Study>,
    #[arg(long, default_value = "target/release/drawgate")]
    drawgate: PathBuf,
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=50))]
    rounds: u32,
    /// The length of a round
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u64).range(1..=300))]
    seconds: u64,
    /// The size of the message, in bytes
    #[arg(long, default_value_t = 1024, value_parser = clap::value_parser!(u32).range(50..=1_000_000))]
    size: u32,
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=5000))]
    connections: u32,
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    tokens: u32,
    /// For `scale`, which has ten applications for each
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(10..=100_000))]
    apis: u32,
    /// Leave TLS out
    #[arg(long)]
    http: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Study {
    /// CPU for a secured call, against nginx's bare one
    Echo,
    /// A quota and a burst rate, against no limit
    Limits,
    /// Rebuilding a JSON reply, against passing it on, at three sizes
    Mediation,
    /// Memory for millions of limit keys
    Keys,
    /// Idle memory, and the time to restart
    Footprint,
    /// Memory for a 2 GiB upload and download with a slow reader
    Streams,
    /// Failed calls and memory while an API is redeployed
    Redeploys,
    /// Client credentials, against the raw signing rate
    Signing,
    /// Each grant with persistence off, against on
    Persistence,
    /// Gateway traffic during a flood of sign-ins
    Flood,
    /// Lists and searches among 10,000 APIs
    Catalog,
    /// Statistics on, against off
    Statistics,
    /// Memory and series after many paths and APIs have come and gone
    Churn,
    /// Statistics over 90 days of 100 busy APIs
    Dashboard,
    /// How soon three gateways, on two control nodes, serve a change
    Propagation,
    /// A quota on Redis, against one in memory
    Leases,
    /// A gateway with very many APIs and applications, against one with one of each
    Scale,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let studies = if options.studies.is_empty() { Study::value_variants() } else { &options.studies };
    let outcome = studies.iter().try_for_each(|study| match study {
        Study::Echo => echo::run(&options),
        Study::Limits => features::limits(&options),
        Study::Mediation => features::mediation(&options),
        Study::Keys => features::keys(&options),
        Study::Footprint => footprint::run(&options),
        Study::Signing => tokens::signing(&options),
        Study::Persistence => tokens::persistence(&options),
        Study::Flood => tokens::flood(&options),
        Study::Catalog => catalog::run(&options),
        Study::Statistics => features::statistics(&options),
        Study::Churn => statistics::churn(&options),
        Study::Dashboard => statistics::dashboard(&options),
        Study::Propagation => propagation::run(&options),
        Study::Leases => features::leases(&options),
        Study::Scale => scale::run(&options),
        Study::Streams => streams::run(&options),
        Study::Redeploys => redeploys::run(&options),
    });
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

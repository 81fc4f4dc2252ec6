//! The arguments of the commands for statistics and diagnosis.

use std::net::IpAddr;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use drawgate_model::health::LogLevel;
use drawgate_model::{Name, Span};

use crate::settings::read_word;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Breakdown {
    Api,
    Operation,
    #[value(alias = "app")]
    Application,
    Time,
}

#[derive(Args)]
pub struct Stats {
    /// NAME or NAME/VERSION, or the id of one that has been deleted
    #[arg(long)]
    pub api: Option<String>,
    /// NAME or OWNER/NAME, or the id of someone else's
    #[arg(long, alias = "application")]
    pub app: Option<String>,
    #[arg(long, value_name = "'GET /orders/{id}'", requires = "api")]
    pub operation: Option<String>,
    /// [default: all]
    #[arg(long)]
    pub environment: Option<String>,
    /// A date, an RFC 3339 time, or how long ago, such as 7d [default: 24 hours before --until]
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// [default: now]
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// minute, hour or day [default: the finest that suits the range]
    #[arg(long)]
    pub step: Option<String>,
    /// What the table lists [default: api, or with --api, operation]
    #[arg(long, ignore_case = true)]
    pub by: Option<Breakdown>,
    /// How many of the busiest
    #[arg(long, value_name = "N")]
    pub top: Option<u32>,
    /// Print usage by application and month, for billing
    #[arg(long, conflicts_with_all = ["operation", "since", "until", "step", "by", "top", "json"])]
    pub csv: bool,
    /// [default: this month]
    #[arg(long, value_name = "2030-01", requires = "csv")]
    pub month: Option<String>,
    /// The last month, for more than one
    #[arg(long, value_name = "2030-03", requires = "month")]
    pub through: Option<String>,
}

#[derive(Args)]
pub struct Explain {
    pub method: String,
    /// A whole URL, or a path
    #[arg(id = "target", value_name = "URL")]
    pub target: String,
    #[arg(long = "header", short = 'H', value_name = "'NAME: VALUE'")]
    pub headers: Vec<String>,
    /// The request's body, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub body: Option<PathBuf>,
    /// The caller's address [default: yours]
    #[arg(long)]
    pub address: Option<IpAddr>,
    /// Whose gateway is asked [default: the Store's]
    #[arg(long)]
    pub environment: Option<Name>,
}

#[derive(Args)]
pub struct Failures {
    /// What the caller was told
    pub request_id: Option<String>,
    /// NAME or NAME/VERSION
    #[arg(long)]
    pub api: Option<String>,
    #[arg(long, default_value_t = 20)]
    pub limit: u32,
}

#[derive(Args)]
pub struct SetLogLevel {
    /// error, warn, info or debug
    #[arg(value_parser = read_word::<LogLevel>)]
    pub level: LogLevel,
    /// A name from `drawgate status` [default: all]
    #[arg(long)]
    pub node: Option<String>,
    /// Go back to the setting after this long [default: at the next start]
    #[arg(long = "for", value_name = "TIME")]
    pub duration: Option<Span>,
}

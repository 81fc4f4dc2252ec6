//! The commands for moving from WSO2 API Manager.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use drawgate_model::Name;

#[derive(Subcommand)]
pub enum Wso2Command {
    /// Import what apictl has exported: APIs, products, applications and throttling policies
    Import(Wso2Import),
}

#[derive(Args)]
pub struct Wso2Import {
    /// A project's folder or zip, or a folder or zip with many
    pub path: PathBuf,
    /// apictl's params.yaml, or a folder with it and certificates/
    #[arg(long, value_name = "FILE")]
    pub params: Option<PathBuf>,
    /// The environment in the parameters [default: the only one]
    #[arg(long, short, requires = "params", value_name = "NAME")]
    pub environment: Option<String>,
    /// An environment variable that the projects' policy templates may read as ${NAME}; may be repeated
    #[arg(long = "variable", value_name = "NAME", value_delimiter = ',')]
    pub variables: Vec<String>,
    /// Change nothing, and print the manifests
    #[arg(long)]
    pub dry_run: bool,
    /// Also overwrite what was changed here since the last import
    #[arg(long)]
    pub force: bool,
    /// The team that gets the APIs
    #[arg(long)]
    pub team: Option<Name>,
    /// Send every backend an X-JWT-Assertion, as a WSO2 with `[apim.jwt]` on does
    #[arg(long)]
    pub backend_jwt: bool,
}

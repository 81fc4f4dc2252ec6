//! The arguments of `drawgate api`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use drawgate_model::manifest::{Auth, State};
use drawgate_model::{Context, HttpUrl, Name, Timestamp, Version};

use super::{Trial, word};

#[derive(Args)]
pub struct ApiName {
    pub name: String,
    #[arg(id = "api_version", value_name = "VERSION")]
    pub version: String,
}

#[derive(Subcommand)]
pub enum ApiCommand {
    /// Make an API from an OpenAPI file or URL, or bring one up to date with it
    Import(Box<Import>),
    /// List the APIs that you work on
    List,
    /// List the APIs that take subscribers
    Catalog,
    /// Show an API's draft
    Show(ApiName),
    /// Print an API's OpenAPI description
    Definition(ApiName),
    /// List an API's revisions, and what each environment has served
    Revisions(ApiName),
    /// List the calls that soft limits have let pass, by day
    Excess(ApiName),
    /// Print an API's documents
    Documents(ApiName),
    /// Show what differs between two revisions, and what that would break for callers
    #[command(alias = "diff")]
    Compare {
        #[command(flatten)]
        api: ApiName,
        /// A revision's number, or `draft` [default: the deployed one]
        #[arg(long)]
        from: Option<String>,
        #[arg(long, default_value = "draft")]
        to: String,
        #[arg(long, default_value = "default")]
        environment: Name,
        /// End with status 3 if something would break
        #[arg(long)]
        check: bool,
    },
    /// Pass a call to the draft through the gateway, with no credentials
    Try(Trial),
    /// Start a new version as a copy of this one's draft
    NewVersion {
        #[command(flatten)]
        api: ApiName,
        #[arg(value_name = "NEW_VERSION")]
        new: Version,
    },
    /// Serve this version, in the place of any other, at the path without a version
    MakeDefault {
        #[command(flatten)]
        api: ApiName,
        /// Change nothing if that would break the callers of that path
        #[arg(long)]
        refuse_breaking: bool,
    },
    /// Subscribe the subscribers of another version to this one
    CarrySubscriptions {
        #[command(flatten)]
        api: ApiName,
        #[arg(long, value_name = "VERSION")]
        from: Version,
    },
    /// List an API's subscriptions
    Subscriptions(ApiName),
    /// Refuse the calls of one subscriber; APP is NAME or OWNER/NAME
    Block {
        #[command(flatten)]
        api: ApiName,
        app: String,
        /// The application's owner is shown it
        #[arg(long)]
        reason: Option<String>,
    },
    /// Lift a subscriber's block
    Unblock {
        #[command(flatten)]
        api: ApiName,
        app: String,
    },
    /// Set an API's state: created, prototyped, published, blocked, deprecated or retired
    State {
        #[command(flatten)]
        api: ApiName,
        #[arg(value_parser = word::<State>)]
        state: State,
        /// When a deprecated API is to be retired: a date, or an RFC 3339 time
        #[arg(long, value_name = "DATE")]
        sunset: Option<Timestamp>,
    },
    /// Freeze the draft into a revision and deploy it
    Deploy {
        #[command(flatten)]
        api: ApiName,
        /// [default: each that the draft lists]
        #[arg(long)]
        environment: Option<Name>,
        /// Change nothing if that would break callers
        #[arg(long)]
        refuse_breaking: bool,
    },
    /// Take an API out of an environment
    Undeploy {
        #[command(flatten)]
        api: ApiName,
        #[arg(long, default_value = "default")]
        environment: Name,
    },
    /// Deploy one environment's revision in another
    Promote {
        #[command(flatten)]
        api: ApiName,
        #[arg(long, default_value = "default")]
        from: Name,
        #[arg(long)]
        to: Name,
        /// Change nothing if that would break callers
        #[arg(long)]
        refuse_breaking: bool,
    },
    /// Go back to an earlier revision
    Rollback {
        #[command(flatten)]
        api: ApiName,
        #[arg(long, default_value = "default")]
        environment: Name,
        /// [default: the one that the environment served before]
        #[arg(long)]
        revision: Option<u32>,
        /// Change nothing if that would break callers
        #[arg(long)]
        refuse_breaking: bool,
    },
}

#[derive(Args)]
pub struct Import {
    /// Swagger 2.0 or OpenAPI 3.0 to 3.2, in JSON or YAML; or its URL, which the server fetches
    pub file: PathBuf,
    /// [default: the description's title]
    #[arg(long)]
    pub name: Option<Name>,
    /// [default: the description's version]
    #[arg(long = "version", id = "api_version", value_name = "VERSION")]
    pub version: Option<Version>,
    /// [default: made from the name]
    #[arg(long)]
    pub context: Option<Context>,
    /// [default: the description's first server]
    #[arg(long, value_name = "URL")]
    pub backend: Option<HttpUrl>,
    /// Any of oauth2, api-key and mutual-tls, or none [default: oauth2]
    #[arg(long, value_delimiter = ',', value_parser = word::<Auth>)]
    pub auth: Option<Vec<Auth>>,
    /// The plans it offers [default: Unlimited]
    #[arg(long, value_delimiter = ',')]
    pub plans: Option<Vec<Name>>,
    /// The team it belongs to
    #[arg(long)]
    pub team: Option<Name>,
    /// Refuse requests that do not fit the description
    #[arg(long)]
    pub validate: bool,
    /// Serve it at once
    #[arg(long)]
    pub publish: bool,
}

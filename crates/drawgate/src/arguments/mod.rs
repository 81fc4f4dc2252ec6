//! The command line.

mod apis;
mod policy;
mod store;
mod tokens;
mod usage;
mod wso2;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use drawgate_model::manifest::Kind;
use drawgate_model::{Id, Name, Network, Referrer, ScopeName, Span};
use serde::de::DeserializeOwned;

pub use apis::{ApiCommand, ApiName, Import};
pub use policy::{Flow, PolicyCommand, PolicyTest};
pub use store::{ApprovalCommand, Audit, StoreCommand, Trial, WebhookCommand};
pub use tokens::{
    ExternalClientCommand, HeldTokenCommand, IssuerCommand, MasterKeyCommand, SigningKeyCommand, UserCommand,
};
pub use usage::{Breakdown, Explain, Failures, SetLogLevel, Stats};
pub use wso2::{Wso2Command, Wso2Import};

/// An API gateway, OAuth 2 key manager, publisher and store in one binary.
///
/// Exit status: 0 done, 1 failed, 2 wrong usage, 3 --check found a difference, 4 saved but not confirmed.
#[derive(Parser)]
#[command(name = "drawgate", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Options of client commands")]
pub struct Global {
    /// Print one JSON value
    #[arg(long, global = true)]
    pub json: bool,
    /// The server [default: that of the last login, or http://127.0.0.1:9763]
    #[arg(long, global = true, env = "DRAWGATE_URL", hide_env_values = true)]
    pub url: Option<String>,
    /// Trust the authorities in this PEM file in the place of the system's
    #[arg(long, global = true, env = "DRAWGATE_CA", value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// How long a change waits for the connected nodes to serve it
    #[arg(long, global = true, default_value = "30s", value_name = "TIME")]
    pub wait: Span,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the server
    Serve(Serve),
    /// Sign in, and save the login for the other commands
    Login(Login),
    /// End the saved login
    Logout,
    /// Change your own password
    Password,
    /// Save and deploy manifests in one transaction, and print the difference
    Apply(Apply),
    /// Print manifests that `apply` takes back with no difference
    Export,
    /// Move from WSO2 API Manager
    #[command(subcommand)]
    Wso2(Wso2Command),
    /// Print the JSON Schema of manifests
    Schema,
    /// Import, inspect and release APIs
    #[command(subcommand)]
    Api(ApiCommand),
    /// Applications, their subscriptions and their credentials
    #[command(subcommand)]
    App(AppCommand),
    /// Find, try and rate APIs as a consumer
    #[command(subcommand)]
    Store(StoreCommand),
    /// Sign-ups and subscriptions that await approval
    #[command(subcommand)]
    Approval(ApprovalCommand),
    /// What webhooks were sent
    #[command(subcommand)]
    Webhook(WebhookCommand),
    /// List the roles, with how many have each
    Roles,
    /// Management tokens of a service account
    #[command(subcommand)]
    Token(TokenCommand),
    /// Try policies out
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Lock users, reset their passwords, and list or revoke their tokens
    #[command(subcommand)]
    User(UserCommand),
    /// Outside issuers
    #[command(subcommand)]
    Issuer(IssuerCommand),
    /// The keys that sign tokens and assertions
    #[command(subcommand)]
    SigningKey(SigningKeyCommand),
    /// The key that encrypts stored secrets
    #[command(subcommand)]
    MasterKey(MasterKeyCommand),
    /// Print the secret for the gateways of one environment, made from the setting `cluster.secret`
    GatewaySecret {
        environment: drawgate_model::Name,
        #[command(flatten)]
        place: Installation,
    },
    /// List the resources of a kind
    List {
        #[arg(value_parser = kind)]
        kind: Kind,
    },
    /// Delete a resource
    Delete {
        #[arg(value_parser = kind)]
        kind: Kind,
        name: String,
        /// The version, for an API
        #[arg(id = "api_version", value_name = "VERSION")]
        version: Option<String>,
        /// Delete an API together with its subscriptions
        #[arg(long)]
        force: bool,
    },
    /// Show the newest entries of the audit trail, or export it
    Audit(Audit),
    /// Show calls, errors and latency, or print usage for billing
    Stats(Stats),
    /// Say what the gateway would do with a request, and why
    Explain(Explain),
    /// List the calls that have failed lately, or find one by its request id
    Failures(Failures),
    /// Change how much the nodes log, without a restart
    LogLevel(SetLogLevel),
    /// Show the connected nodes, and the backend targets that are down
    Status,
    /// Succeed if the server is ready; a probe for containers
    Health,
    /// Work on the database itself, also while it is being served
    #[command(subcommand)]
    Admin(AdminCommand),
    /// Write all that the database holds to a file, also while it is being served; the master key is left out
    Backup {
        file: PathBuf,
        #[command(flatten)]
        place: Installation,
    },
    /// Fill an empty database, of any of the three kinds, from a backup
    Restore {
        file: PathBuf,
        #[command(flatten)]
        place: Installation,
        /// Replace all that the database holds
        #[arg(long)]
        force: bool,
    },
    /// Bring the database's schema up to date; `serve` does so too
    Migrate {
        #[command(flatten)]
        place: Installation,
        /// Change nothing, and end with status 3 if migrations are pending
        #[arg(long)]
        check: bool,
    },
    /// Run a load study on this machine, and write its report
    Bench(Box<drawgate_bench::Bench>),
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print every setting with its default
    Settings,
}

/// Where a server's data and settings are.
#[derive(Args, Clone)]
pub struct Installation {
    /// The data directory
    #[arg(long, default_value = "./drawgate-data", value_name = "DIR")]
    pub data: PathBuf,
    /// A TOML file of settings
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A setting; `drawgate settings` lists them
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    pub place: Installation,
    /// What this process does
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "gateway,keys,control")]
    pub roles: Vec<Role>,
    /// Also start an echo backend, fill the Store with sample APIs, open sign-up, and print a call that works
    #[arg(long)]
    pub demo: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Role {
    Gateway,
    Keys,
    Control,
}

#[derive(Args)]
pub struct Login {
    /// Asked for if left out. The password is DRAWGATE_PASSWORD, or is asked for, or is a line of standard input
    #[arg(long, short, env = "DRAWGATE_USER")]
    pub user: Option<String>,
    /// Sign in through a browser, on this or any other device
    #[arg(long)]
    pub device: bool,
}

#[derive(Args)]
pub struct Apply {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Print the difference and save nothing
    #[arg(long)]
    pub dry_run: bool,
    /// As --dry-run, and end with status 3 if there is a difference
    #[arg(long)]
    pub check: bool,
    /// Name where these manifests come from
    #[arg(long, value_name = "NAME")]
    pub source: Option<Name>,
    /// Delete what this source created and no longer lists
    #[arg(long, requires = "source")]
    pub prune: bool,
    /// Overwrite edits made elsewhere, and delete APIs that have subscribers
    #[arg(long)]
    pub force: bool,
}

#[derive(Subcommand)]
pub enum AppCommand {
    /// List your applications
    List,
    /// Show an application; APP is NAME or OWNER/NAME
    Show { app: String },
    /// Show what is left of the limits on an application's subscriptions
    Quotas {
        app: String,
        /// Whose gateway is asked [default: the Store's]
        #[arg(long)]
        environment: Option<String>,
    },
    /// Subscribe to an API, or change a subscription's plan
    Subscribe {
        app: String,
        #[command(flatten)]
        api: ApiName,
        /// May be left out if the API offers only one
        #[arg(long)]
        plan: Option<Name>,
    },
    /// Hand an application, with its keys and subscriptions, to one of your teams or back to yourself
    Share { app: String, owner: Name },
    /// List its subscriptions, with whether each is active
    Subscriptions { app: String },
    /// Make a token that lasts ten minutes at most, for trying calls
    TestToken {
        app: String,
        /// Reach the sandbox backend, and not the production one
        #[arg(long)]
        sandbox: bool,
        #[arg(long = "scope", value_name = "SCOPE")]
        scopes: Vec<ScopeName>,
    },
    /// End a subscription
    Unsubscribe {
        app: String,
        #[command(flatten)]
        api: ApiName,
    },
    /// Client secrets, for fetching tokens
    #[command(subcommand)]
    Secret(CredentialCommand),
    /// API keys
    #[command(subcommand)]
    ApiKey(CredentialCommand),
    /// Client certificates, for APIs that take mutual-tls
    #[command(subcommand)]
    Certificate(CredentialCommand),
    /// The tokens that it holds
    #[command(subcommand)]
    Token(HeldTokenCommand),
    /// Its clients at outside issuers
    #[command(subcommand)]
    ExternalClient(ExternalClientCommand),
}

#[derive(Subcommand)]
pub enum CredentialCommand {
    /// Make one; its secret is shown this once
    #[command(alias = "add")]
    Create {
        app: String,
        /// The PEM file, when a certificate is added
        file: Option<PathBuf>,
        /// Reach the sandbox backend, and not the production one
        #[arg(long)]
        sandbox: bool,
        /// Make it good only in these environments
        #[arg(long = "environment", value_delimiter = ',', value_name = "NAME")]
        environments: Vec<Name>,
        /// The scopes of an API key or a certificate
        #[arg(long = "scope", value_name = "SCOPE")]
        scopes: Vec<ScopeName>,
        /// Accept it only from these addresses or networks
        #[arg(long = "address", value_delimiter = ',', value_name = "NETWORK")]
        addresses: Vec<Network>,
        /// Accept it only from these pages, such as https://*.example.com/shop/*
        #[arg(long = "referrer", alias = "referer", value_name = "PATTERN")]
        referrers: Vec<Referrer>,
        #[arg(long, value_name = "TIME")]
        expires_in: Option<Span>,
    },
    /// List them, with their last use
    List {
        app: String,
        /// Only sandbox ones
        #[arg(long)]
        sandbox: bool,
    },
    /// Revoke one
    Revoke {
        app: String,
        /// May be left out if there is only one
        id: Option<Id>,
        /// With no id, the one sandbox credential rather than the one production credential
        #[arg(long)]
        sandbox: bool,
        /// Keep it working for this long
        #[arg(long, value_name = "TIME")]
        grace: Option<Span>,
        /// Also revoke every token that the application holds, at once
        #[arg(long)]
        revoke_tokens: bool,
    },
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Make one, for DRAWGATE_TOKEN; it is shown this once
    Create {
        account: String,
        #[arg(long, default_value = "90d", value_name = "TIME")]
        expires_in: Span,
    },
    /// List those that have not expired
    List { account: String },
    /// Revoke one
    Revoke {
        account: String,
        /// May be left out if there is only one
        id: Option<Id>,
    },
}

#[derive(Subcommand)]
pub enum AdminCommand {
    /// Give a user a new, random password, and end their sign-ins
    ResetPassword {
        user: String,
        #[command(flatten)]
        place: Installation,
        /// Take the password from a line of standard input
        #[arg(long)]
        password_stdin: bool,
    },
}

fn word<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    crate::settings::read_word(text)
}

/// `ServiceAccount`, `service-account` and `service-accounts` are all the same.
fn kind(text: &str) -> Result<Kind, String> {
    word(text.replace('-', "").trim_end_matches('s'))
}

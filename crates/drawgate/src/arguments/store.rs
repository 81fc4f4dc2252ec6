//! The arguments of the commands for the Store, for approvals and for the audit trail.

use clap::{Args, Subcommand};
use drawgate_model::{Clock, Id, Method, Name, Timestamp};

use super::ApiName;

#[derive(Subcommand)]
pub enum StoreCommand {
    /// List the APIs that you may see, or those with all these words
    #[command(alias = "list")]
    Search {
        words: Vec<String>,
        #[arg(long)]
        tag: Option<String>,
    },
    /// Show an API as it is served
    Show(ApiName),
    /// Print an API's OpenAPI description, pointed at the gateway
    Definition(ApiName),
    /// Print an API's documents
    Documents(ApiName),
    /// Pass a call through the gateway
    Try(Trial),
    /// Give an API 1 to 5 stars, or with none take your rating back
    Rate {
        #[command(flatten)]
        api: ApiName,
        stars: Option<i64>,
    },
    /// List an API's comments
    Comments(ApiName),
    /// Comment on an API
    Comment {
        #[command(flatten)]
        api: ApiName,
        text: String,
        #[arg(long, value_name = "ID")]
        reply_to: Option<Id>,
    },
    /// Delete a comment with its replies
    DeleteComment {
        #[command(flatten)]
        api: ApiName,
        id: Id,
    },
    /// Register; the password is asked for, or is a line of standard input
    SignUp { name: Name, email: String },
}

#[derive(Args)]
pub struct Trial {
    #[command(flatten)]
    pub api: ApiName,
    pub method: Method,
    /// What follows the API's base URL
    #[arg(default_value = "")]
    pub path: String,
    #[arg(long = "header", short = 'H', value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
    #[arg(long, short, value_name = "BODY")]
    pub data: Option<String>,
    /// For a draft: call its sandbox backend
    #[arg(long)]
    pub sandbox: bool,
}

#[derive(Subcommand)]
pub enum ApprovalCommand {
    /// List the sign-ups and subscriptions that you may decide
    List,
    /// Approve one
    Approve { id: Id },
    /// Reject one
    Reject {
        id: Id,
        /// Whoever asked is told it
        #[arg(long)]
        reason: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum WebhookCommand {
    /// List a webhook's calls of the last seven days
    Deliveries { webhook: String },
}

#[derive(Args)]
pub struct Audit {
    #[arg(long, default_value_t = 50)]
    pub limit: u32,
    #[arg(long)]
    pub actor: Option<String>,
    /// Such as Api or User
    #[arg(long)]
    pub kind: Option<String>,
    /// A date, an RFC 3339 time, or how long ago such as 7d
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub since: Option<Timestamp>,
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub until: Option<Timestamp>,
    /// Print every entry that fits, with before and after
    #[arg(long, value_parser = ["csv", "jsonl"], value_name = "FORMAT", conflicts_with_all = ["limit", "json"])]
    pub export: Option<String>,
}

fn moment(text: &str) -> Result<Timestamp, String> {
    Timestamp::read_moment(text, Clock::system().now())
}

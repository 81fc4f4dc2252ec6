//! The arguments of the commands for gateway tokens, users' locks, signing keys and outside issuers.

use clap::Subcommand;
use drawgate_model::{Id, Name, Span};

#[derive(Subcommand)]
pub enum HeldTokenCommand {
    /// List the live ones that are stored
    List { name: String },
    /// Revoke a stored one, or all, stored or not
    Revoke {
        name: String,
        /// A refresh token takes the tokens that came from it along
        #[arg(required_unless_present = "all")]
        id: Option<Id>,
        #[arg(long, conflicts_with = "id")]
        all: bool,
    },
}

#[derive(Subcommand)]
pub enum UserCommand {
    /// Stop a user from signing in, and revoke their tokens
    Lock { user: String },
    /// Let a user sign in again
    Unlock { user: String },
    /// Make a link with which a user sets a new password, and email it if that can be done
    ResetLink { user: String },
    /// The tokens that applications hold in a user's name
    #[command(subcommand)]
    Token(HeldTokenCommand),
}

#[derive(Subcommand)]
pub enum IssuerCommand {
    /// Refuse one of its tokens
    RevokeToken {
        issuer: String,
        #[arg(value_name = "JTI", allow_hyphen_values = true)]
        token_id: String,
        /// How long to refuse it: at least until it expires
        #[arg(long, default_value = "30d", value_name = "TIME")]
        keep: Span,
    },
}

#[derive(Subcommand)]
pub enum ExternalClientCommand {
    /// Register a client at an issuer, whose secret is shown this once, or claim one that exists there
    #[command(alias = "add")]
    Create {
        app: String,
        issuer: Name,
        /// The client to claim
        #[arg(long, allow_hyphen_values = true)]
        client_id: Option<String>,
        /// Reach the sandbox backend, and not the production one
        #[arg(long)]
        sandbox: bool,
    },
    /// List them
    List { app: String },
    /// Stop accepting a client's tokens, and delete it at its issuer if it was registered from here
    #[command(alias = "revoke")]
    Remove {
        app: String,
        /// Its id here, or its client id
        #[arg(allow_hyphen_values = true)]
        id: String,
    },
}

#[derive(Subcommand)]
pub enum SigningKeyCommand {
    /// List them
    List,
    /// Give each a successor; the old ones verify until their tokens have expired
    Rotate {
        /// Publish the new ones for this long before they sign, for those who cache the key set
        #[arg(long, value_name = "TIME")]
        after: Option<Span>,
    },
    /// Delete a retired one at once, which ends every token that it signed
    Revoke { id: Id },
}

#[derive(Subcommand)]
pub enum MasterKeyCommand {
    /// Print a new one, and change nothing
    Generate,
    /// Encrypt every stored secret under the first of the server's master keys
    Rotate,
}

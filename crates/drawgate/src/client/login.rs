//! Saved logins. Each token is kept under its server's URL and is sent to no other.

use std::collections::BTreeMap;
use std::path::PathBuf;

use drawgate_model::{HttpUrl, Secret, name_key};
use serde::{Deserialize, Serialize};

use super::variable;
use crate::failure::{Failure, Result};
use crate::files;

#[derive(Default, Serialize, Deserialize)]
pub struct Logins {
    /// The server of the last login.
    pub last: Option<String>,
    tokens: BTreeMap<String, Saved>,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub user: String,
    pub token: Secret,
}

fn folder() -> Option<PathBuf> {
    let config = variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".config")));
    Some(config?.join("drawgate"))
}

impl Logins {
    /// A missing or damaged file means only that one has to sign in again.
    pub fn load() -> Self {
        folder()
            .and_then(|folder| serde_json::from_slice(&std::fs::read(folder.join("logins.json")).ok()?).ok())
            .unwrap_or_default()
    }

    pub fn authorization_for(&self, url: &HttpUrl) -> Option<String> {
        self.tokens.get(&url.join("")).map(|saved| format!("Bearer {}", saved.token.expose()))
    }

    pub fn is_of(&self, url: &HttpUrl, user: &str) -> bool {
        self.tokens.get(&url.join("")).is_some_and(|saved| name_key(&saved.user) == name_key(user))
    }

    /// With no token, forgets the server.
    pub fn save(url: &HttpUrl, token: Option<Saved>) -> Result<()> {
        let (mut logins, url) = (Self::load(), url.join(""));
        logins.tokens.remove(&url);
        logins.last = if token.is_some() { Some(url.clone()) } else { logins.last.filter(|last| *last != url) };
        logins.tokens.extend(token.map(|token| (url, token)));
        let folder =
            folder().ok_or_else(|| Failure::new("cannot save the login: neither HOME nor XDG_CONFIG_HOME is set"))?;
        files::create_private_folder(&folder)?;
        files::write_private(&folder.join("logins.json"), &serde_json::to_vec_pretty(&logins)?)
    }
}

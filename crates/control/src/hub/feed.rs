//! Sends one node its snapshot, and then each change.

use std::time::Duration;

use drawgate_model::protocol::{Down, Hello, NodeRole, Update};
use drawgate_model::snapshot::{Entry, Purpose, vault_place};
use drawgate_storage::snapshot;
use drawgate_tokens::{CryptoError, SealingKey};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Hub;

/// For the changes that nobody has told this process of, such as a command's on the embedded database.
const POLL: Duration = Duration::from_millis(500);
/// A connection to a database that has vanished says nothing.
const PATIENCE: Duration = Duration::from_secs(120);

impl Hub {
    /// `key` wraps the secrets. A node in another process is sent away when the database fails, to try another.
    pub(super) async fn feed(
        &self,
        hello: &Hello,
        key: &SealingKey,
        is_remote: bool,
        send: &mpsc::Sender<Down>,
    ) -> Option<()> {
        let (mut held, mut committed) = (hello.resume.filter(|it| !it.lacks_secrets), self.database.committed());
        let (mut is_first, mut is_failing, mut lacks_secrets) = (true, false, false);
        let mut edition = self.master_key.edition();
        loop {
            committed.mark_unchanged();
            // New master keys may open what the old did not. A key manager opens its own secrets.
            let has_new_keys = std::mem::replace(&mut edition, self.master_key.edition()) != edition;
            held.take_if(|_| has_new_keys && (lacks_secrets || hello.role == NodeRole::Keys));
            let update = match timeout(PATIENCE, snapshot::update(&self.database, &hello.role, held)).await {
                Ok(update) => update.map_err(|error| error.to_string()),
                Err(_) => Err("the database does not answer".into()),
            };
            let was_failing = std::mem::replace(&mut is_failing, update.is_err());
            match update {
                Ok(update) => {
                    // One that lacks nothing still gets an update to confirm.
                    let empty = || held.filter(|_| is_first).map(|held| Update { held, ..Update::default() });
                    if let Some(mut update) = update.or_else(empty) {
                        let unopened = update.put.iter_mut().filter_map(|entry| self.wrap(entry, key).err()).count();
                        lacks_secrets = unopened > 0 || (lacks_secrets && !update.complete);
                        (held, is_first) = (Some(update.held), false);
                        update.held.lacks_secrets = lacks_secrets;
                        send.send(Down::Update(Update { issuer: self.issuer.clone(), ..update })).await.ok()?;
                    }
                    send.send(Down::Current(self.roster_last_seen().standing(&hello.role))).await.ok()?;
                }
                Err(_) if self.database.is_closed() => return None,
                Err(error) if is_first || is_remote => {
                    return send.send(Down::Refused(format!("cannot read the snapshot: {error}"))).await.ok();
                }
                Err(error) if !was_failing => {
                    tracing::error!(node = hello.name, error, "cannot read changes; the node serves what it has")
                }
                Err(_) => {}
            }
            timeout(POLL, committed.changed()).await.ok();
        }
    }

    /// An entry whose secret does not open goes without it, so that it holds up no revocation.
    fn wrap(&self, entry: &mut Entry, key: &SealingKey) -> Result<(), CryptoError> {
        let (place, secret) = match entry {
            Entry::Vault(entry) => (vault_place(entry.kind, &entry.name), &mut entry.sealed),
            Entry::Issuer(it) => {
                (drawgate_issuers::secret_place(&it.manifest.name, "introspection"), &mut it.sealed.introspection)
            }
            Entry::SigningKey(key) if key.purpose == Purpose::Assertions => (key.place(), &mut key.private),
            _ => return Ok(()),
        };
        self.wrap_secret(&place, secret, key)
    }

    /// Moves a secret from under the master key to under a node's key.
    pub(super) fn wrap_secret(
        &self,
        place: &str,
        secret: &mut Option<String>,
        key: &SealingKey,
    ) -> Result<(), CryptoError> {
        let wrapped = secret.take().map(|sealed| key.seal(place, &self.master_key.open(place, &sealed)?));
        *secret = wrapped.transpose().inspect_err(|error| tracing::error!(place, %error, "a secret cannot be used"))?;
        Ok(())
    }
}

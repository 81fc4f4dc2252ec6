//! Sends one node its snapshot, and then each change.

use std::time::Duration;

use drawgate_model::protocol::{Down, Hello, Standing, Update};
use drawgate_model::snapshot::{Entry, Purpose, vault_place};
use drawgate_storage::snapshot;
use drawgate_tokens::SealingKey;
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
        let (mut held, mut committed) = (hello.resume, self.database.committed());
        let (mut is_first, mut is_failing) = (true, false);
        loop {
            committed.mark_unchanged();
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
                        update.put.iter_mut().for_each(|entry| self.wrap(entry, key));
                        (held, is_first) = (Some(update.held), false);
                        send.send(Down::Update(Update { issuer: self.issuer.clone(), ..update })).await.ok()?;
                    }
                    let peers = self.roster_last_seen().count(&hello.role) as u64;
                    send.send(Down::Current(Standing { peers, age: Duration::ZERO })).await.ok()?;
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

    fn wrap(&self, entry: &mut Entry, key: &SealingKey) {
        let (place, secret) = match entry {
            Entry::Vault(entry) => (vault_place(entry.kind, &entry.name), &mut entry.sealed),
            Entry::Issuer(it) => {
                (drawgate_issuers::secret_place(&it.manifest.name, "introspection"), &mut it.sealed.introspection)
            }
            Entry::SigningKey(key) if key.purpose == Purpose::Assertions => (key.place(), &mut key.private),
            _ => return,
        };
        let wrapped = secret.take().map(|sealed| key.seal(&place, &self.master_key.open(&place, &sealed)?));
        *secret = wrapped.and_then(|wrapped| {
            wrapped.inspect_err(|error| tracing::error!(place, %error, "a secret cannot be used")).ok()
        });
    }
}

//! A node's copy of the snapshot, indexed for requests. Copies share their structure, so applying a change costs
//! only what it touches while requests go on reading the copy before.

use std::collections::BTreeSet;
use std::sync::Arc;

use drawgate_model::manifest::{KeyKind, Plan, Scope};
use drawgate_model::protocol::{Held, Update};
use drawgate_model::snapshot::{ApplicationEntry, Credential, CredentialType, Digest, Entry, Key, Reach, Topic};
use drawgate_model::{Id, Role, ScopeName, Timestamp};
use drawgate_tokens::{Rejected, Verifier};
use imbl::shared_ptr::DefaultSharedPtr;

pub type Map<K, V> = imbl::GenericHashMap<K, V, foldhash::fast::RandomState, DefaultSharedPtr>;

#[derive(Clone, Default)]
pub struct Mirror {
    pub held: Held,
    pub plans: Map<Id, Arc<Plan>>,
    pub verifiers: Map<Id, Arc<Verifier>>,
    applications: Map<Id, Arc<ApplicationEntry>>,
    clients: Map<String, (Id, KeyKind)>,
    /// With the type, because the digest of a certificate, which is public, must not pass for that of a key.
    credentials: Map<(CredentialType, Digest), Id>,
    owners: Map<Id, Arc<BTreeSet<Role>>>,
    declared_scopes: Map<Id, Arc<BTreeSet<ScopeName>>>,
    scope_names: Map<Id, ScopeName>,
    shared_scopes: Map<ScopeName, Arc<Scope>>,
    revocation_names: Map<Id, Arc<str>>,
    revoked: Map<Arc<str>, ()>,
}

/// A token whose signature is good. Everything else about it can change, and is checked at each use.
pub struct VerifiedToken {
    key: Id,
    epoch: Id,
    generation: i64,
    pub application: Id,
    pub id: Box<str>,
    pub subject: Box<str>,
    pub expires_at: Timestamp,
    pub reach: Reach,
}

/// An application, as far as one of its credentials goes.
#[derive(Clone, Copy)]
pub struct Holder<'m> {
    pub application: &'m ApplicationEntry,
    pub reach: &'m Reach,
}

impl Mirror {
    /// The mirror after `update`.
    pub fn updated(&self, update: &Update) -> Self {
        let mut next = if update.complete { Self::default() } else { self.clone() };
        next.held = update.held;
        // Everything leaves before anything enters, because a name may pass from one entry to another.
        update.touched().for_each(|key| next.remove(key));
        update.put.iter().for_each(|entry| next.put(entry));
        next
    }

    fn remove(&mut self, Key(topic, id): Key) {
        match topic {
            Topic::Api => drop(self.declared_scopes.remove(&id)),
            Topic::Vault => {}
            Topic::Owner => drop(self.owners.remove(&id)),
            Topic::Plan => drop(self.plans.remove(&id)),
            Topic::SigningKey => drop(self.verifiers.remove(&id)),
            Topic::Scope => drop(self.scope_names.remove(&id).and_then(|name| self.shared_scopes.remove(&name))),
            Topic::Revocation => {
                self.revocation_names.remove(&id).and_then(|name| self.revoked.remove(&name));
            }
            Topic::Application => {
                let Some(application) = self.applications.remove(&id) else { return };
                for (_, client_id) in &application.clients {
                    self.clients.remove(client_id);
                }
                for credential in &application.credentials {
                    self.credentials.remove(&(credential.of_type, credential.digest));
                }
            }
        }
    }

    fn put(&mut self, entry: &Entry) {
        match entry {
            Entry::Api(api) => drop(self.declared_scopes.insert(api.id, Arc::new(api.scopes.clone()))),
            // Only a gateway has a use for these, and keeps them itself.
            Entry::Vault(_) => {}
            Entry::Owner(id, roles) => drop(self.owners.insert(*id, Arc::new(roles.clone()))),
            Entry::Plan(id, plan) => drop(self.plans.insert(*id, Arc::new(plan.clone()))),
            Entry::SigningKey(key) => match Verifier::new(key) {
                Ok(verifier) => drop(self.verifiers.insert(key.id, Arc::new(verifier))),
                Err(error) => tracing::error!(key = %key.id, %error, "tokens signed with this key will be refused"),
            },
            Entry::Scope(id, scope) => {
                self.scope_names.insert(*id, scope.name.clone());
                self.shared_scopes.insert(scope.name.clone(), Arc::new(scope.clone()));
            }
            Entry::Revocation(revocation) if revocation.issuer.is_empty() => {
                let name: Arc<str> = revocation.token_id.as_str().into();
                self.revocation_names.insert(revocation.id, name.clone());
                self.revoked.insert(name, ());
            }
            // No other issuer's tokens are accepted, so there is nothing of theirs to refuse.
            Entry::Revocation(_) => {}
            Entry::Application(application) => {
                self.clients
                    .extend(application.clients.iter().map(|(kind, client)| (client.clone(), (application.id, *kind))));
                self.credentials
                    .extend(application.credentials.iter().map(|it| ((it.of_type, it.digest), application.id)));
                self.applications.insert(application.id, Arc::new(application.clone()));
            }
        }
    }

    pub fn application(&self, id: Id) -> Option<&ApplicationEntry> {
        self.applications.get(&id).map(|application| &**application)
    }

    pub fn client(&self, client_id: &str) -> Option<(&ApplicationEntry, KeyKind)> {
        let (application, kind) = self.clients.get(client_id)?;
        Some((self.applications.get(application)?, *kind))
    }

    /// The live credential with this digest.
    pub fn credential(
        &self,
        of_type: CredentialType,
        digest: &Digest,
        now: Timestamp,
    ) -> Option<(&ApplicationEntry, &Credential)> {
        let application = self.applications.get(self.credentials.get(&(of_type, *digest))?)?;
        Some((application, application.credentials.iter().find(|it| it.digest == *digest && it.is_live(now))?))
    }

    /// The costly half of checking a token, whose result may be kept.
    pub fn verify(&self, token: &[u8]) -> Result<VerifiedToken, Rejected> {
        let (key, claims) = drawgate_tokens::verify(token, |key| self.verifiers.get(&key).map(|verifier| &**verifier))?;
        Ok(VerifiedToken {
            key,
            epoch: claims.epoch,
            generation: claims.generation,
            application: claims.app,
            expires_at: Timestamp::from_seconds(claims.exp),
            reach: claims.reach(),
            id: claims.jti.into(),
            subject: claims.sub.into(),
        })
    }

    /// The half that is checked at every use.
    pub fn admit<'m>(&'m self, token: &'m VerifiedToken, now: Timestamp) -> Result<Holder<'m>, Rejected> {
        if now >= token.expires_at {
            return Err(Rejected::Expired);
        }
        let stands = token.epoch == self.held.cursor.epoch
            && self.verifiers.contains_key(&token.key)
            && !self.revoked.contains_key(&*token.id);
        match self.applications.get(&token.application) {
            Some(application) if stands && token.generation >= application.generation => {
                Ok(Holder { application, reach: &token.reach })
            }
            _ => Err(Rejected::Revoked),
        }
    }

    /// Whether the scope is declared for this application, and its owner's roles allow it.
    pub fn may_grant(&self, application: &ApplicationEntry, scope: &ScopeName) -> bool {
        let declared_by =
            |(api, _): &(Id, Id)| self.declared_scopes.get(api).is_some_and(|scopes| scopes.contains(scope));
        (self.shared_scopes.contains_key(scope) || application.subscriptions.iter().any(declared_by))
            && self.roles_allow(application, scope)
    }

    pub fn roles_allow(&self, application: &ApplicationEntry, scope: &ScopeName) -> bool {
        let Some(bound) = self.shared_scopes.get(scope).filter(|shared| !shared.roles.is_empty()) else { return true };
        self.owners.get(&application.owner).is_some_and(|roles| !roles.is_disjoint(&bound.roles))
    }
}

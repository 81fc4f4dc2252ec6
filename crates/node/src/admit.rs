//! The checks that are made at every use of a credential, so that no cache ever delays a revocation.

use drawgate_model::manifest::KeyKind;
use drawgate_model::snapshot::{ApplicationEntry, Constraints, OwnerEntry};
use drawgate_model::{Id, ScopeName, Timestamp};
use drawgate_tokens::Rejected;

use crate::{Replica, Source, Subject, VerifiedToken};

/// OpenID Connect Core, 5.4 and 11.
pub const IDENTITY_SCOPES: [&str; 6] = ["openid", "profile", "email", "address", "phone", "offline_access"];
const DEVICE_SCOPE: &str = "device_";

/// An application, as far as one of its credentials goes.
#[derive(Clone, Copy)]
pub struct Principal<'m> {
    pub application: &'m ApplicationEntry,
    pub kind: KeyKind,
    pub reach: &'m Constraints,
    pub subject: &'m Subject,
}

impl Replica {
    pub fn admit<'m>(&'m self, token: &'m VerifiedToken, now: Timestamp) -> Result<Principal<'m>, Rejected> {
        if now >= token.expires_at {
            return Err(Rejected::Expired);
        }
        let found = match &token.source {
            Source::Own { key, epoch, application, generation, family } => {
                let stands = *epoch == self.held.cursor.epoch
                    && key.is_none_or(|key| self.verifiers.contains_key(&key))
                    && !family.as_ref().is_some_and(|family| self.is_revoked(family));
                self.application(*application)
                    .filter(|it| stands && *generation >= it.generation)
                    .zip(Some(token.reach.kind))
            }
            Source::Outside { issuer, issued_at, .. } => {
                let (application, mapping) = self.mapped(*issuer, &token.client_id).ok_or(Rejected::Unmapped)?;
                mapping.admits(*issued_at).then_some((application, mapping.kind))
            }
        };
        let subject_stands = match &token.subject {
            Subject::Client => true,
            Subject::User { id, generation } => self.standing_user(*id, *generation).is_some(),
            Subject::Federated(guest) => self.issuers.contains_key(&guest.issuer),
        };
        let (application, kind) = found
            .filter(|(application, _)| !application.is_suspended && subject_stands && !self.is_revoked(&token.id))
            .ok_or(Rejected::Revoked)?;
        Ok(Principal { application, kind, reach: &token.reach, subject: &token.subject })
    }

    /// The user, unless what was issued to them in that generation has been revoked.
    pub fn standing_user(&self, id: Id, generation: i64) -> Option<&OwnerEntry> {
        self.owner(id).filter(|user| generation >= user.generation)
    }

    /// Whether the scope is declared for this application, or needs no declaring, and the subject's roles allow it.
    pub fn may_grant(&self, application: &ApplicationEntry, subject: &Subject, scope: &ScopeName) -> bool {
        let declared_by =
            |(api, _): &(Id, Id)| self.declared_scopes.get(api).is_some_and(|scopes| scopes.contains(scope));
        let is_known = IDENTITY_SCOPES.contains(&&**scope)
            || scope.starts_with(DEVICE_SCOPE)
            || self.shared_scopes.contains_key(scope)
            || application.subscriptions.iter().any(declared_by);
        is_known && self.roles_allow(application, subject, scope)
    }

    /// An application that acts for itself has its owner's roles.
    pub fn roles_allow(&self, application: &ApplicationEntry, subject: &Subject, scope: &ScopeName) -> bool {
        let Some(bound) = self.shared_scopes.get(scope).filter(|shared| !shared.roles.is_empty()) else { return true };
        let has_one = |owner: Id| self.owner(owner).is_some_and(|owner| !owner.roles.is_disjoint(&bound.roles));
        match subject {
            Subject::Client => has_one(application.owner),
            Subject::User { id, .. } => has_one(*id),
            Subject::Federated(guest) => {
                let checks_it =
                    |issuer: &drawgate_model::Name| bound.checked_by.iter().any(|it| it.key() == issuer.key());
                !guest.roles.is_disjoint(&bound.roles)
                    || (guest.is_client && has_one(application.owner))
                    || (guest.scopes.contains(scope) && self.issuers.get(&guest.issuer).is_some_and(checks_it))
            }
        }
    }
}

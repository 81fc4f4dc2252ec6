//! Works out from the audit trail which revisions each environment has served. Earlier releases kept no other record.

use drawgate_model::manifest::Environment;
use drawgate_model::{Id, Timestamp};
use drawgate_storage::history::{self, Entry, Release};
use drawgate_storage::revisions::Deployment;
use drawgate_storage::{Tx, audit, upgrade};
use serde_json::Value;

use crate::Result;

/// What the trail calls a deployed revision that is the same as the draft. It calls any other `revision N`.
const LATEST: &str = "latest";

pub(super) async fn rebuild(
    tx: &mut Tx,
    api: Id,
    deployments: &[Deployment],
    environments: &[(Id, Environment)],
) -> Result<()> {
    let filter = audit::Filter { resource: Some(api), ..audit::Filter::default() };
    let mut trail = audit::page(tx, filter, i64::MAX, i64::MAX).await?;
    trail.reverse();
    let revisions = upgrade::revision_times(tx, api).await?;
    for (id, environment) in environments {
        let mut entries = served(&trail, &revisions, *id, &format!("deployed.{}", environment.name));
        // The trail may have been cut short, and the deployment itself has the last word.
        if let Some(deployment) = deployments.iter().find(|it| it.environment == *id) {
            let actor = "(unknown)".into();
            let (revision, at) = (Some(deployment.revision), deployment.deployed_at);
            entries.push(Entry { environment: *id, revision, release: Release::Deploy, actor, at });
        }
        entries.dedup_by_key(|entry| entry.revision);
        for entry in &entries {
            history::append(tx, api, entry).await?;
        }
    }
    Ok(())
}

fn number_in(value: &Value) -> Option<i64> {
    value.as_str()?.strip_prefix("revision ")?.parse().ok()
}

/// The revisions that the trail shows in one environment's `field`, in order and with repeats.
fn served(trail: &[audit::Entry], revisions: &[(i64, Timestamp)], environment: Id, field: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut is_latest = false;
    for event in trail {
        let release = match &*event.action {
            "promote" => Release::Promote,
            "rollback" => Release::Rollback,
            _ => Release::Deploy,
        };
        let entry =
            |revision, release| Entry { environment, revision, release, actor: event.actor.clone(), at: event.at };
        let newest = revisions.iter().rfind(|(_, made_at)| *made_at <= event.at);
        let change = event.changes.as_array().into_iter().flatten().find(|change| change["field"] == field);
        let Some(change) = change else {
            // An environment that stays at the draft's latest has been given the revision that this event made.
            let made_now = newest.filter(|(_, made_at)| is_latest && *made_at == event.at);
            entries.extend(made_now.map(|(number, _)| entry(Some(*number), release)));
            continue;
        };
        let was_latest = std::mem::replace(&mut is_latest, change["after"] == LATEST);
        match (number_in(&change["after"]), entries.last_mut()) {
            // The draft has moved on, which names the revision that was the latest.
            (Some(number), Some(last)) if was_latest && release == Release::Deploy => last.revision = Some(number),
            (Some(number), _) => entries.push(entry(Some(number), release)),
            (None, _) if is_latest => entries.extend(newest.map(|(number, _)| entry(Some(*number), release))),
            (None, _) => entries.push(entry(None, Release::Undeploy)),
        }
    }
    entries
}

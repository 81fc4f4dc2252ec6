//! Sequences of policies, and the checking of the policies of APIs.
//!
//! A sequence stands outside revisions: a change reaches every API that uses it at once, and so is checked against each.

use std::collections::BTreeSet;

use drawgate_mediation::{Program, check_sequence};
use drawgate_model::manifest::{Api, Manifest, Policy, Sequence};
use drawgate_model::snapshot::Topic;
use drawgate_model::{Id, Name, Role};
use drawgate_storage::sequences::{self, Stored};
use drawgate_storage::{Tx, apis, catalog, owners, shares, uses};
use drawgate_tokens::SealingKey;

use super::typed_values::{self, Destination};
use super::{Loaded, references, sharing, unless_used};
use crate::edit::Edit;
use crate::resource::{Facts, Resource};
use crate::{Caller, Error, Result, off_thread};

pub(super) async fn load(tx: &mut Tx, id: Id) -> Result<Loaded> {
    let Some(Stored { manifest, team: holder, .. }) = sequences::get(tx, id).await? else { return Ok(None) };
    let team = owners::get(tx, holder).await?.map(|team| team.name);
    let shared_with = sharing::load(tx, id).await?;
    Ok(Some((Manifest::Sequence(Sequence { team, shared_with, ..manifest }), holder, Facts::default())))
}

pub(super) async fn write(
    edit: &mut Edit<'_>,
    id: Id,
    mut sequence: Sequence,
    master_key: Option<&SealingKey>,
) -> Result<()> {
    let before = sequences::get(&mut edit.change, id).await?;
    if before.as_ref().is_some_and(|before| before.manifest.name.key() != sequence.name.key()) {
        return Err(Error::invalid("name", "revisions refer to a Sequence by its name, so it cannot be renamed"));
    }
    let team = sharing::team_for(edit, sequence.team.take(), before.as_ref().map(|before| before.team)).await?;
    let sharers = sharers_that_use(&mut edit.change, id).await?;
    let is_withdrawn = sharing::write(&mut edit.change, id, sequence.shared_with.take()).await?;
    // A sequence of `default` stays with the teams that use it, so no later check would refuse this.
    if is_withdrawn
        && team == edit.caller.default_team
        && !sharers.difference(&sharers_that_use(&mut edit.change, id).await?).all(|it| *it == team)
    {
        return Err(Error::invalid("shared_with", "a team that would lose its share has APIs that use it"));
    }
    typed_values::move_to(edit, id, team).await?;
    let stored = before.as_ref().map(|before| before.manifest.clone());
    typed_values::save(edit, Destination { holder: id, team, master_key }, stored, &mut sequence).await?;
    let is_same = before.is_some_and(|it| {
        (it.team, &it.manifest.parameters, &it.manifest.policies) == (team, &sequence.parameters, &sequence.policies)
    });
    if is_withdrawn || !is_same {
        edit.sequences.insert(id, edit.document);
    }
    catalog::put(&mut edit.change, id, &sequence.name, &sequence).await?;
    Ok(sequences::set_team(&mut edit.change, id, team).await?)
}

/// The teams whose APIs use a sequence, and with which it is shared.
async fn sharers_that_use(tx: &mut Tx, id: Id) -> Result<BTreeSet<Id>> {
    let mut sharers = BTreeSet::new();
    for team in uses::teams_using(tx, id).await? {
        sharers.extend(shares::is_shared_with(tx, id, team).await?.then_some(team));
    }
    Ok(sharers)
}

pub(super) async fn release(tx: &mut Tx, sequence: &Resource) -> Result<()> {
    unless_used(sequence, &[(uses::users(tx, sequence.id()).await?.len() as i64, "APIs that use it")])
}

/// At the end of an edit, when the sequences that it names and the APIs that use it are as they will be.
pub(crate) async fn check(edit: &mut Edit<'_>, id: Id) -> Result<()> {
    let Some(mut stored) = sequences::get(&mut edit.change, id).await? else { return Ok(()) };
    record_secrets(edit, &mut stored).await?;
    let Stored { manifest, team, .. } = stored;
    let named = reachable(&mut edit.change, edit.caller, manifest.policies.iter().collect(), team).await?;
    let check = move || Ok(check_sequence(&manifest, &named.into_iter().map(|it| it.manifest).collect::<Vec<_>>())?);
    edit.change.stay_open_for(off_thread(check)).await??;
    for api in uses::users(&mut edit.change, id).await? {
        let Some(draft) = apis::get(&mut edit.change, api).await? else { continue };
        if draft.state.is_served() {
            edit.caller.require(Role::PUBLISHER, "change a Sequence that a served API uses")?;
        }
        if !edit.caller.manages_apis_of(draft.team) {
            edit.caller.require(Role::ADMIN, "change a Sequence that another team's API uses")?;
        }
        let breaks = |error: Error| match error.code {
            crate::error::Code::InvalidRequest => Error::invalid(
                "policies",
                format!("this breaks {} {}: {error}", draft.design.name, draft.design.version),
            ),
            _ => error,
        };
        references::record(edit, api).await.map_err(breaks)?;
        edit.change.touch(Topic::Api, api);
    }
    Ok(())
}

/// Checks and records the secrets that a sequence's own policies name.
pub(super) async fn record_secrets(edit: &mut Edit<'_>, sequence: &mut Stored) -> Result<()> {
    let mut used = BTreeSet::new();
    for reference in references::of_holder(&mut sequence.manifest).collect::<Vec<_>>() {
        used.insert(references::resolve(&mut edit.change, edit.caller, sequence.team, reference).await?);
    }
    Ok(uses::set(&mut edit.change, sequence.id, &used).await?)
}

/// Compiles the policies of an API's designs, and gives the sequences that they use.
pub(super) async fn used_by(
    tx: &mut Tx,
    caller: &Caller,
    designs: &[Api],
    team: Id,
) -> Result<(Vec<Id>, Vec<Sequence>)> {
    let designs: Vec<_> = designs.iter().filter(|design| design.all_policies().next().is_some()).cloned().collect();
    if designs.is_empty() {
        return Ok(Default::default());
    }
    let found = reachable(tx, caller, designs.iter().flat_map(Api::all_policies).collect(), team).await?;
    let (ids, used): (Vec<_>, Vec<_>) = found.into_iter().map(|it| (it.id, it.manifest)).unzip();
    let compile = move || {
        designs.iter().try_for_each(|design| Program::compile(design, &used).map(drop))?;
        Ok((ids, used))
    };
    tx.stay_open_for(off_thread(compile)).await?
}

/// Those that `team` may not use are left out, and so are refused as unknown.
async fn reachable(tx: &mut Tx, caller: &Caller, policies: Vec<&Policy>, team: Id) -> Result<Vec<Stored>> {
    let mut wanted: Vec<Name> = policies.into_iter().flat_map(Policy::sequences).cloned().collect();
    let mut found: Vec<Stored> = Vec::new();
    while let Some(name) = wanted.pop() {
        if found.iter().all(|it| it.manifest.name.key() != name.key())
            && let Some(stored) = sequences::find(tx, &name).await?
            && may_use(tx, caller, team, &stored).await?
        {
            wanted.extend(stored.manifest.policies.iter().flat_map(Policy::sequences).cloned());
            found.push(stored);
        }
    }
    Ok(found)
}

/// A member of `default` may also put one of its sequences into another team's API. That team may then use it for as
/// long as one of its APIs does.
async fn may_use(tx: &mut Tx, caller: &Caller, team: Id, sequence: &Stored) -> Result<bool> {
    if sharing::serves(tx, sequence.id, sequence.team, team).await? {
        return Ok(true);
    }
    Ok(sequence.team == caller.default_team
        && (caller.manages_apis_of(sequence.team) || uses::teams_using(tx, sequence.id).await?.contains(&team)))
}

/// The sequences that a design's policies run, directly or through others.
pub(super) fn reached_by<'s>(design: &Api, sequences: &'s [Sequence]) -> Vec<&'s Sequence> {
    let mut wanted: Vec<&Name> = design.all_policies().flat_map(Policy::sequences).collect();
    let mut found: Vec<&Sequence> = Vec::new();
    while let Some(name) = wanted.pop() {
        let is_it = |sequence: &&Sequence| sequence.name.key() == name.key();
        if let Some(sequence) = sequences.iter().find(is_it).filter(|_| !found.iter().any(is_it)) {
            wanted.extend(sequence.policies.iter().flat_map(Policy::sequences));
            found.push(sequence);
        }
    }
    found
}

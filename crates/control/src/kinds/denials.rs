//! Deny rules. They hold on to what they name by id, and show it by its present name.

use drawgate_model::Id;
use drawgate_model::manifest::{DenyRule, Manifest};
use drawgate_model::snapshot::{Denial, Denied};
use drawgate_storage::{Tx, apis, applications, catalog, denials, issuers, owners};

use super::Loaded;
use crate::resource::Facts;
use crate::{Error, Result};

pub(super) async fn load(tx: &mut Tx, id: Id) -> Result<Loaded> {
    let Some(Denial { mut manifest, targets, .. }) = denials::get(tx, id).await? else { return Ok(None) };
    if let Some(user) = owners::get(tx, targets.user.unwrap_or_default()).await? {
        manifest.user = Some(user.name.to_string());
    }
    if let Some(label) = super::applications::find_label(tx, targets.application.unwrap_or_default()).await? {
        manifest.application = Some(label);
    }
    if let Some(draft) = apis::get(tx, targets.api.unwrap_or_default()).await? {
        (manifest.api, manifest.version) = (Some(draft.design.name), Some(draft.design.version));
    }
    Ok(Some((Manifest::DenyRule(manifest), id, Facts::default())))
}

/// What a rule named may have been renamed or deleted since. The same text then goes on meaning the same thing.
pub(super) async fn write(tx: &mut Tx, id: Id, mut rule: DenyRule) -> Result<()> {
    let (stored, mut targets) = (denials::get(tx, id).await?, Denied::default());
    let earlier = |is_same: &dyn Fn(&DenyRule) -> bool| {
        stored.as_ref().filter(|it| is_same(&it.manifest)).map(|it| it.targets).unwrap_or_default()
    };
    if let Some(name) = rule.user.clone() {
        let found = owners::find(tx, &name).await?.map(|owner| owner.id);
        match (name.split_once('|'), found.or(earlier(&|it| it.user == rule.user).user)) {
            (_, Some(user)) => targets.user = Some(user),
            (Some((issuer, subject)), None) if let Some(it) = issuers::find(tx, issuer).await? => {
                rule.user = Some(format!("{}|{subject}", it.manifest.name))
            }
            _ => return Err(Error::unknown("user", "user", &name, [])),
        }
    }
    if let Some(name) = &rule.application {
        let found = match name.split_once('/') {
            None => applications::named(tx, name).await?,
            Some((owner, name)) => {
                let owner = owners::find(tx, owner).await?.map(|owner| owner.id).unwrap_or_default();
                applications::find(tx, owner, name).await?.into_iter().collect()
            }
        };
        let advice = "several applications have this name; write OWNER/NAME";
        targets.application = Some(only(
            &found,
            earlier(&|it| it.application == rule.application).application,
            ("application", name),
            advice,
        )?);
    }
    if let Some(name) = &rule.api {
        let found = match &rule.version {
            None => apis::versions(tx, name).await?,
            Some(version) => apis::find(tx, name, version).await?.into_iter().collect(),
        };
        let earlier = earlier(&|it| (&it.api, &it.version) == (&rule.api, &rule.version)).api;
        targets.api = Some(only(&found, earlier, ("api", name), "it has several versions; give `version`")?);
    }
    catalog::put(tx, id, &rule.name, &rule).await?;
    Ok(denials::set_targets(tx, id, &targets).await?)
}

fn only(found: &[Id], earlier: Option<Id>, (field, name): (&str, &str), if_several: &str) -> Result<Id> {
    match (found, earlier) {
        ([only], _) => Ok(*only),
        (_, Some(earlier)) => Ok(earlier),
        ([], None) => Err(Error::unknown(field, field, name, [])),
        (_, None) => Err(Error::invalid(field, if_several)),
    }
}

//! Products and their members. A revision of a product holds its members' drafts as they were when it was made.

use drawgate_model::Id;
use drawgate_model::manifest::{Api, DEFAULT};
use drawgate_storage::apis::{self, Draft};
use drawgate_storage::{Tx, owners, uses};

use crate::error::{Code, Error, Result};

/// The draft as a revision would have it, and the ids of its members.
pub(crate) async fn composed(tx: &mut Tx, draft: &Draft) -> Result<(Api, Vec<Id>)> {
    if !draft.design.is_product() {
        return Ok((draft.design.clone(), Vec::new()));
    }
    let everyone = owners::find(tx, DEFAULT).await?.map(|team| team.id);
    let (mut members, mut ids) = (Vec::new(), Vec::new());
    for member in draft.design.members() {
        let id = apis::find(tx, &member.api, &member.version).await?.unwrap_or_default();
        if let Some(found) = apis::get(tx, id).await?.filter(|it| it.team == draft.team || Some(it.team) == everyone) {
            members.push(found.design);
            ids.push(id);
        }
    }
    Ok((draft.design.clone().composed(&members)?, ids))
}

/// A change to a member must leave its products whole.
pub(super) async fn check_users(tx: &mut Tx, member: Id) -> Result<()> {
    for product in uses::users(tx, member).await? {
        let Some(draft) = apis::get(tx, product).await? else { continue };
        let Api { name, version, .. } = &draft.design;
        composed(tx, &draft).await.map_err(|error: Error| match error.code {
            Code::InvalidRequest => {
                Code::Conflict.because(format!("this breaks the product {name} {version}: {error}"))
            }
            _ => error,
        })?;
    }
    Ok(())
}

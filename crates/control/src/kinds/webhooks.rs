//! Webhooks.

use drawgate_model::Id;
use drawgate_model::manifest::{Manifest, Webhook};
use drawgate_storage::{Tx, catalog, webhooks};

use super::Loaded;
use crate::resource::Facts;
use crate::{Error, Result, diff};

/// The same for all, so that a webhook can be renamed.
pub(crate) const SECRET_PLACE: &str = "Webhook/secret";

pub(super) async fn load(tx: &mut Tx, id: Id) -> Result<Loaded> {
    let fingerprints =
        webhooks::secret(tx, id).await?.iter().map(|sealed| ("secret", diff::fingerprint(sealed))).collect();
    Ok(catalog::get(tx, id).await?.map(|it| (Manifest::Webhook(it), id, Facts { fingerprints, ..Facts::default() })))
}

pub(super) async fn write(tx: &mut Tx, id: Id, webhook: Webhook, sealed: Option<String>) -> Result<()> {
    let sealed = sealed.or(webhooks::secret(tx, id).await?);
    let sealed =
        sealed.ok_or_else(|| Error::invalid("secret", "a new webhook needs a secret to sign its calls with"))?;
    catalog::put(tx, id, &webhook.name, &webhook).await?;
    Ok(webhooks::set_secret(tx, id, &sealed).await?)
}

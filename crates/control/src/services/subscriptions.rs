//! Subscribing to APIs outside `apply`, and finding APIs to subscribe to.

use drawgate_model::manifest::{Kind, Subscription};
use drawgate_model::{Id, Name, Timestamp, Version};
use drawgate_storage::{Tx, apis, subscriptions};
use serde::Serialize;
use utoipa::ToSchema;

use super::{List, Paging};
use crate::edit::{Edit, Manner};
use crate::{Caller, Control, Error, Result, kinds};

#[derive(Serialize, ToSchema)]
pub struct ShownSubscription {
    pub id: Id,
    #[serde(flatten)]
    pub subscription: Subscription,
    pub created_at: Timestamp,
}

/// A published API, as anyone who is signed in may see it.
#[derive(Serialize, ToSchema)]
pub struct Offer {
    pub id: Id,
    pub name: Name,
    pub version: Version,
    pub plans: Vec<Name>,
}

async fn show(tx: &mut Tx, stored: &subscriptions::Stored) -> Result<ShownSubscription> {
    Ok(ShownSubscription {
        id: stored.id,
        subscription: kinds::applications::describe(tx, stored).await?,
        created_at: stored.created_at,
    })
}

impl Control {
    pub(crate) async fn subscriptions(
        &self,
        caller: &Caller,
        application: Id,
        paging: &Paging,
    ) -> Result<List<ShownSubscription>> {
        let mut tx = self.database.read().await?;
        kinds::visible(&mut tx, caller, Kind::Application, application).await?;
        let List { items: stored, next } =
            paging.slice(subscriptions::of_application(&mut tx, application).await?, |it| it.id)?;
        let mut items = Vec::new();
        for subscription in &stored {
            items.push(show(&mut tx, subscription).await?);
        }
        Ok(List { items, next })
    }

    pub(crate) async fn subscribe(
        &self,
        caller: &Caller,
        application: Id,
        wanted: Subscription,
    ) -> Result<ShownSubscription> {
        let mut edit = Edit::begin(&self.database, caller, Manner::Replace).await?;
        let before = edit.open(Kind::Application, application, None).await?;
        let stored = kinds::applications::subscribe(&mut edit, application, &wanted).await?;
        let shown = show(&mut edit.change, &stored).await?;
        edit.record(application, Some(&before), "subscribe").await?;
        edit.commit().await.map(|()| shown)
    }

    pub(crate) async fn unsubscribe(&self, caller: &Caller, application: Id, id: Id) -> Result<()> {
        let mut edit = Edit::begin(&self.database, caller, Manner::Replace).await?;
        let before = edit.open(Kind::Application, application, None).await?;
        if !subscriptions::of_application(&mut edit.change, application).await?.iter().any(|it| it.id == id) {
            return Err(Error::not_found("subscription"));
        }
        subscriptions::delete(&mut edit.change, id).await?;
        edit.record(application, Some(&before), "unsubscribe").await?;
        edit.commit().await
    }

    pub(crate) async fn offers(&self, _: &Caller, paging: &Paging) -> Result<List<Offer>> {
        let (mut tx, mut offers) = (self.database.read().await?, Vec::new());
        for id in apis::page_published(&mut tx, paging.page()?).await? {
            let api = kinds::apis::draft(&mut tx, id).await?.design;
            let plans = apis::plans(&mut tx, id).await?.into_iter().map(|(_, name)| name).collect();
            offers.push(Offer { id, name: api.name, version: api.version, plans });
        }
        Ok(paging.list(offers, |offer| offer.id))
    }
}

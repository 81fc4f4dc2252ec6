//! What is left of the limits on an application's subscriptions.

use std::net::Ipv4Addr;

use drawgate_limits::{Bill, Party};
use drawgate_model::Id;
use drawgate_model::explain::Quota;

use crate::shared::Shared;

pub(super) async fn of(shared: &Shared, id: Id) -> Vec<Quota> {
    let (snapshot, now) = (shared.snapshot.load_full(), shared.config.clock.now());
    let Some(application) = snapshot.mirror.application(id) else { return Vec::new() };
    let (mut quotas, mut bills) = (Vec::new(), Vec::new());
    for (api, plan_id) in &application.subscriptions {
        let Some((api, plan)) = snapshot.apis.get(api).zip(snapshot.mirror.plans.get(plan_id)) else { continue };
        for &sandbox in if api.has_sandbox() { &[false, true][..] } else { &[false] } {
            let address = Ipv4Addr::UNSPECIFIED.into();
            let party =
                Party { api: api.id, application: Some(id), user: None, guest: None, address, is_sandbox: sandbox };
            let mut bill = Bill::new(party, snapshot.serial);
            let all = [plan_id, &id].into_iter().filter_map(|holder| snapshot.limits.get(holder));
            let limits = all.flat_map(|rules| bill.add_plain(rules)).map(|rule| rule.state(None, now)).collect();
            quotas.push(Quota { api_id: api.id, api: api.label.clone(), plan: plan.name.to_string(), sandbox, limits });
            bills.push(bill);
        }
    }
    let is_read = shared.counters.inspect(&mut bills, now, shared).await.is_some();
    for (quota, bill) in quotas.iter_mut().zip(&bills) {
        let read = bill.charges.iter().map(|charge| charge.rule.state(is_read.then_some(charge.remaining), now));
        quota.limits.splice(..0, read);
    }
    quotas
}

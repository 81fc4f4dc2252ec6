//! Holds a call to every limit that applies to it, and to the deny rules.

use std::sync::Arc;

use drawgate_expr::{Context, View};
use drawgate_limits::{Bill, Charge, Counters, Lender, Level, Party, Renewal, Rules, Suspect};
use drawgate_model::Id;
use drawgate_model::manifest::KeyKind;
use drawgate_model::protocol::{Lease, LeaseRequest};
use drawgate_node::{Holder, Subject};
use http::{HeaderMap, HeaderValue};

use crate::errand::Inquiry;
use crate::refusal::{Refusal, Throttled};
use crate::scene::Scene;
use crate::shared::Shared;
use crate::snapshot::Snapshot;

/// In steps, for all the conditions and keys of one list of limits.
const FUEL: usize = 50_000;
const LONGEST_KEY: usize = 64 << 10;

/// Renews in a task of its own, so that a caller who hangs up does not take a granted block along.
struct Detached<'s>(&'s Arc<Shared>);

impl Lender for Detached<'_> {
    async fn lease(&self, requests: Vec<LeaseRequest>) -> Option<Vec<Lease>> {
        self.0.lease(requests).await
    }

    fn sharers(&self, level: Level) -> Option<u64> {
        self.0.sharers(level)
    }

    async fn carry_out(&self, renewal: Renewal, _: &Counters) -> Option<()> {
        let shared = self.0.clone();
        tokio::spawn(async move { renewal.complete(&shared.counters, &*shared).await }).await.ok()?
    }
}

/// One of our users, or else an outside issuer's.
fn person<'h>(holder: Option<Holder<'h>>) -> (Option<Id>, Option<&'h str>) {
    match holder.map(|holder| holder.subject) {
        Some(Subject::User { id, .. }) => (Some(*id), None),
        Some(Subject::Guest(guest)) => (None, Some(&guest.id)),
        _ => (None, None),
    }
}

/// Before the caller is known, only the rules that name no caller can refuse.
pub(crate) fn deny(
    snapshot: &Snapshot,
    address: std::net::IpAddr,
    api: Id,
    holder: Option<Holder<'_>>,
) -> Result<(), Refusal> {
    if snapshot.denials.is_empty() {
        return Ok(());
    }
    let ((user, guest), application) = (person(holder), holder.map(|holder| holder.application));
    let is_own_call = holder.is_some_and(|it| {
        matches!(it.subject, Subject::Client) || matches!(it.subject, Subject::Guest(guest) if guest.is_client)
    });
    let user = user.or(application.filter(|_| is_own_call).map(|it| it.owner));
    let suspect = Suspect { address, api, application: application.map(|it| it.id), user, guest };
    snapshot.denials.find(suspect).map_or(Ok(()), |rule| Err(Refusal::DeniedByRule(rule.into())))
}

/// The lists of limits on a call, without those that are empty.
pub(crate) fn limits<'s>(scene: &Scene<'s>) -> [Option<&'s Rules>; 5] {
    let (own, of) = (scene.api.limits.as_deref(), |id: &Id| scene.call.snapshot.limits.get(id).map(|rules| &**rules));
    let application =
        scene.admitted.map(|admitted| admitted.holder.application).filter(|application| application.has_limits());
    let all = [
        scene.admitted.map_or(own.map(|own| &own.anonymous), |admitted| of(&admitted.plan_id)),
        application.and_then(|application| of(&application.id)),
        own.map(|own| &own.api),
        own.zip(scene.route).map(|(own, route)| &own.operations[route]),
        own.map(|own| &own.backends[scene.kind() as usize]),
    ];
    all.map(|rules| rules.filter(|rules| !rules.is_empty()))
}

/// `fields` gets `RateLimit-Policy` and `RateLimit`, also on a refusal.
pub(crate) async fn throttle(
    scene: &Scene<'_>,
    limits: &[Option<&Rules>],
    headers: &HeaderMap,
    fields: &mut Option<[HeaderValue; 2]>,
) -> Result<(), Refusal> {
    let (call, holder) = (scene.call, scene.admitted.map(|admitted| admitted.holder));
    let (shared, (user, guest)) = (&call.worker().shared, person(holder));
    let party = Party {
        api: scene.api.id,
        application: holder.map(|it| it.application.id),
        user,
        guest,
        address: call.address.site(),
        is_sandbox: scene.kind() == KeyKind::Sandbox,
    };
    let mut bill = Bill::new(party, call.snapshot.serial);
    for rules in limits.iter().flatten() {
        let added = if rules.has_expressions {
            let (facts, view) = (
                scene.facts(),
                View::of_request(call.method.as_str(), scene.rest, call.uri.query().unwrap_or_default(), headers),
            );
            let mut context = Context::new(&facts, view, FUEL, LONGEST_KEY);
            context.refuses_repeated_headers = true;
            bill.add(rules, Some(&context))
        } else {
            bill.add(rules, None)
        };
        added.map_err(|error| match error {
            drawgate_expr::Error::Evaluation(why) => {
                Refusal::InvalidRequest(format!("a limit cannot be applied: {why}").into())
            }
            _ => Refusal::InvalidRequest("a limit cannot be applied: it takes too much work".into()),
        })?;
    }
    let verdict = match call.inquiry() {
        None => shared.counters.admit(&mut bill, call.now, &Detached(shared)).await,
        Some(inquiry) => return Box::pin(inspect(scene, bill, inquiry)).await,
    };
    match verdict {
        Ok(()) => {
            *fields = bill.fields(call.now);
            call.flight.ticket.replace(bill.ticket());
            Ok(())
        }
        Err(drawgate_limits::Refusal::Over(index)) => {
            *fields = bill.fields(call.now);
            Err(throttled(scene, &bill.charges[index]))
        }
        Err(drawgate_limits::Refusal::Unreachable) => Err(UNREACHABLE),
    }
}

const UNREACHABLE: Refusal = Refusal::DependencyUnavailable("the quota cannot be checked");

fn throttled(scene: &Scene<'_>, charge: &Charge<'_>) -> Refusal {
    let plan = scene.admitted.map(|admitted| admitted.plan.name.to_string());
    Refusal::Throttled(Box::new(Throttled { rule: charge.rule.clone(), plan, wait: charge.wait }))
}

/// The same verdict, with nothing taken.
async fn inspect(scene: &Scene<'_>, bill: Bill<'_>, inquiry: &Inquiry) -> Result<(), Refusal> {
    let (shared, now, mut bills) = (&*scene.call.worker().shared, scene.call.now, [bill]);
    let is_read = shared.counters.inspect(&mut bills, now, shared).await.is_some();
    let charges = bills[0].charges.iter();
    inquiry.found.borrow_mut().limits =
        charges.clone().map(|charge| charge.rule.state(is_read.then_some(charge.remaining), now)).collect();
    let over = charges.filter(|charge| charge.is_over && !charge.rule.is_soft).max_by_key(|charge| charge.wait);
    over.map_or(is_read.then_some(()).ok_or(UNREACHABLE), |charge| Err(throttled(scene, charge)))
}

//! The last phase: what is noted of a call, and where that goes when the call is over.

mod access_log;
mod failures;
mod grpc;
mod metrics;
mod otlp;
mod statistics;
mod trace;
mod unsaved;

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use drawgate_model::Id;
use drawgate_node::{Holder, Mirror};
use drawgate_stats::{Cause, Sample};
use http::{HeaderMap, StatusCode};

pub use access_log::AccessLog;
pub(crate) use failures::Failures;
pub use metrics::Monitor;
pub(crate) use otlp::Exporter;
pub(crate) use statistics::Statistics;
pub(crate) use trace::Trace;

use crate::flight::{Flight, Side};
use crate::worker::Worker;

/// What is known of a call so far.
pub(crate) struct Record {
    /// Nothing if nobody would read the times.
    began: Option<Instant>,
    pub sample: RefCell<Sample>,
    waited_for_caller: Cell<Duration>,
    /// Why it went wrong.
    pub cause: RefCell<Option<String>>,
    pub trace: Option<Box<Trace>>,
}

/// Times a wait for as long as it is held, so also one that is cancelled.
pub(crate) struct Wait<'r>(&'r Record, Side, Option<Instant>);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let Self(record, side, Some(since)) = *self else { return };
        match side {
            Side::Upload => record.waited_for_caller.update(|before| before + since.elapsed()),
            Side::Reply => *record.sample.borrow_mut().backend.get_or_insert_default() += since.elapsed(),
        }
    }
}

impl Record {
    pub(crate) fn begin(worker: &Worker, headers: &HeaderMap) -> Self {
        let (shared, observing) = (&worker.shared, &worker.shared.config.observing);
        let is_timed = shared.statistics.is_some() || shared.exporter.is_some() || observing.access_log.is_some();
        Self {
            began: is_timed.then(Instant::now),
            sample: RefCell::default(),
            waited_for_caller: Cell::default(),
            cause: RefCell::default(),
            trace: observing.tracing.as_ref().map(|tracing| Trace::begin(tracing, &worker.request_ids, headers)),
        }
    }

    /// For the caller's body, or for a backend's reply.
    pub(crate) fn wait(&self, side: Side) -> Wait<'_> {
        Wait(self, side, self.began.map(|_| Instant::now()))
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.began.map_or(Duration::ZERO, |began| began.elapsed())
    }

    pub(crate) fn identify(&self, holder: Holder<'_>) {
        let sample = &mut *self.sample.borrow_mut();
        sample.application = holder.application.id;
        sample.is_sandbox = holder.kind == drawgate_model::manifest::KeyKind::Sandbox;
    }

    pub(crate) fn refused(&self, status: StatusCode, code: Cause, cause: &str) {
        let sample = &mut *self.sample.borrow_mut();
        (sample.status, sample.refusal) = (Some(status.as_u16()), Some(code));
        self.cause.replace(Some(format!("{cause:.400}")));
    }

    /// A gRPC error comes in a 200, and counts as the HTTP status that it stands for.
    pub(crate) fn note_grpc_status(&self, fields: &HeaderMap) {
        if let Some((name, status)) = grpc::error_in(fields) {
            self.sample.borrow_mut().status = Some(status);
            self.cause.replace(Some(format!("the backend answered with the gRPC status {name}")));
        }
    }

    /// With no status, the caller has left.
    pub(crate) fn stop(&self, status: Option<StatusCode>) {
        let sample = &mut *self.sample.borrow_mut();
        (sample.status, sample.total) = (status.map(|status| status.as_u16()).or(sample.status), self.elapsed());
        sample.gateway = sample.total.saturating_sub(sample.backend.unwrap_or_default() + self.waited_for_caller.get());
    }
}

/// A call that is over, with the names that people know it by.
struct Ended<'e> {
    flight: &'e Flight,
    sample: &'e Sample,
    cause: Option<&'e str>,
    /// To its last byte.
    duration: Duration,
    operation: Option<&'e str>,
    application: Option<String>,
}

/// `OWNER/NAME`.
pub(crate) fn application_label(mirror: &Mirror, id: Id) -> Option<String> {
    let application = mirror.application(id)?;
    Some(format!("{}/{}", mirror.owner(application.owner)?.name, application.name))
}

pub(crate) fn finish(flight: &Flight) {
    let (record, worker, api) = (&flight.record, &*flight.peer.worker, flight.api());
    if flight.peer.inquiry.is_some() || api.is_some_and(|api| api.is_draft) {
        return;
    }
    if record.sample.borrow().total.is_zero() {
        record.stop(None);
    }
    let (shared, sample) = (&worker.shared, &*record.sample.borrow());
    if let Some((statistics, began)) = shared.statistics.as_ref().zip(record.began) {
        // A stream counts when it ends, and the worker's clock is good enough to say in which minute.
        let at = flight.head.now + sample.total.max(worker.now.get().saturating_duration_since(began));
        let meter = api.map_or(0, |api| api.first_meter + flight.route().map_or(0, |route| route as u64 + 1));
        let names = || (api.map(|api| api.id).unwrap_or_default(), flight.operation().unwrap_or_default().to_owned());
        statistics.recorders[worker.index].record(at, meter, names, sample);
    }
    let has_failed =
        sample.status.is_none_or(|status| status >= 400) || flight.cut().is_some() || record.cause.borrow().is_some();
    let trace = record.trace.as_deref().filter(|trace| trace.is_sampled);
    if has_failed || trace.is_some() || shared.config.observing.access_log.is_some() {
        tell(flight, sample, has_failed, trace);
    }
}

#[inline(never)]
fn tell(flight: &Flight, sample: &Sample, has_failed: bool, trace: Option<&Trace>) {
    let (record, worker) = (&flight.record, &*flight.peer.worker);
    let cause = record.cause.take().or_else(|| flight.cut().map(|cut| cut.to_string()));
    let (shared, wall) = (&worker.shared, || worker.shared.config.clock.now().since(flight.head.now));
    let ended = Ended {
        flight,
        sample,
        cause: cause.as_deref(),
        duration: record.began.map_or_else(wall, |began| began.elapsed()),
        operation: flight.operation(),
        application: application_label(&shared.snapshot.load().mirror, sample.application),
    };
    shared.config.observing.access_log.iter().for_each(|log| log.write(worker.index, &ended));
    shared.exporter.as_ref().zip(trace).into_iter().for_each(|(exporter, trace)| exporter.queue(trace.spans(&ended)));
    if has_failed {
        shared.failures[worker.index].note(&ended);
    }
}

/// To the microsecond.
fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

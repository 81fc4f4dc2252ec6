//! The report of a request that is only being explained.

use std::cell::{Cell, RefCell};

use drawgate_model::explain::{ExplainedOutcome, Explanation, Fate};
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct DryRun {
    pub explanation: RefCell<Explanation>,
    /// Whether a policy's call-out was left out, so that what followed may differ from a real call.
    pub has_skipped_call_out: Cell<bool>,
    stopped: Notify,
}

impl DryRun {
    /// Notes the outcome, and never returns. Whoever waits in [`DryRun::stopped`] then drops the request where it stands.
    pub(crate) async fn stop<T>(&self, result: Fate, detail: &str) -> T {
        self.explanation.borrow_mut().outcome =
            ExplainedOutcome { result, detail: detail.into(), ..Default::default() };
        self.stopped.notify_one();
        std::future::pending().await
    }

    pub(crate) async fn stopped(&self) {
        self.stopped.notified().await;
    }
}

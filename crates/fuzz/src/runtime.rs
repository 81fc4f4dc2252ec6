//! Runs the code that is asynchronous.

/// Each input gets a runtime of its own, so that no task outlives it.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build_local(Default::default());
    runtime.expect("a runtime").block_on(work)
}

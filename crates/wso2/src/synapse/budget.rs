//! Bounds the work of translating one API, since a small project can name a large part many times.

use drawgate_document::Fault;
use serde_json::Value;

const MOST_MIB: usize = 32;

/// The bytes that have been read and written.
#[derive(Clone, Copy, Default)]
pub(crate) struct Budget(usize);

impl Budget {
    /// Whether the work may go on.
    pub(crate) fn spend(&mut self, bytes: usize) -> bool {
        self.0 = self.0.saturating_add(bytes);
        self.0 <= MOST_MIB << 20
    }

    pub(super) fn spend_on(&mut self, policies: &[Value]) {
        self.spend(policies.iter().map(|policy| policy.to_string().len()).sum());
    }

    pub(crate) fn fault() -> Fault {
        Fault::new(format!("its mediation, written out for each operation, passes the limit of {MOST_MIB} MiB"))
    }
}

//! The files in which counts outlast a stop or a crash while control has not stored them.
//!
//! A report counts once however often it is sent, so a file may hold reports that have been stored since.

use std::io;
use std::path::{Path, PathBuf};

use drawgate_model::protocol::UsageReport;

pub(super) struct UnsavedFiles {
    /// The spool, which can be large and changes seldom.
    spool: PathBuf,
    /// The counts that are in no report yet, which are few and change all the time.
    newest: PathBuf,
}

impl UnsavedFiles {
    pub(super) fn at(spool: &Path) -> Self {
        Self { spool: spool.to_owned(), newest: spool.with_extension("newest.json") }
    }

    /// What the last run left, oldest first.
    pub(super) fn read(&self) -> Vec<UsageReport> {
        let read = |file: &PathBuf| -> Vec<UsageReport> {
            let Ok(bytes) = std::fs::read(file) else { return Vec::new() };
            let warn =
                |error: &_| tracing::error!(file = %file.display(), %error, "the last run's statistics are lost");
            serde_json::from_slice(&bytes).inspect_err(warn).unwrap_or_default()
        };
        [&self.spool, &self.newest].into_iter().flat_map(read).collect()
    }

    pub(super) fn write_spool(&self, reports: &[UsageReport]) -> io::Result<()> {
        write(&self.spool, reports)
    }

    pub(super) fn write_newest(&self, reports: &[UsageReport]) -> io::Result<()> {
        write(&self.newest, reports)
    }
}

/// Writes reports to a file, or removes the file if there are none.
fn write(file: &Path, reports: &[UsageReport]) -> io::Result<()> {
    if !reports.is_empty() {
        return drawgate_node::write_private(file, &serde_json::to_vec(reports)?);
    }
    match std::fs::remove_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

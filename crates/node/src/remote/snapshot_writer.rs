//! The thread that writes a gateway's copy, so that a slow disk delays confirmations and not changes.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;
use std::time::{Duration, Instant};

use drawgate_model::protocol::{Down, Standing, Update};
use drawgate_model::{Clock, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::Error;
use super::journal::Journal;
use super::outbox::Outbox;
use crate::secret::Derived;
use crate::wire;

const COPY: &str = "snapshot";
/// When control last vouched for the copy, and how many gateways there were.
const CONTACT: &str = "snapshot.contact";
const NOTE_EVERY: Duration = Duration::from_secs(1);
/// A new copy takes a whole snapshot, so a disk that stays full is tried ever less often.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(600);

type Loaded = (Update, Arc<Derived>, Standing);

enum Job {
    Load(Vec<Arc<Derived>>, oneshot::Sender<Loaded>),
    /// An update's number, its frames, and for a snapshot the secret.
    Keep(u64, Vec<Utf8Bytes>, Option<Arc<Derived>>),
    Note(Timestamp, Standing),
    /// Dropped once all before it is done.
    Marker(oneshot::Sender<()>),
}

pub(super) struct SnapshotWriter {
    jobs: mpsc::Sender<Job>,
    retry_at: Arc<Mutex<Option<Instant>>>,
    /// An update found the queue full. None after it may be kept or vouched for, until a snapshot.
    has_gap: bool,
}

impl SnapshotWriter {
    pub(super) fn start(folder: PathBuf, environment: String, outbox: Arc<Outbox>) -> Self {
        let ((jobs, mut queue), retry_at) = (mpsc::channel(1024), Arc::<Mutex<_>>::default());
        let mut disk = Disk {
            folder,
            environment,
            journal: None,
            retry_at: retry_at.clone(),
            pause: FIRST_RETRY,
            noted: Timestamp::default(),
        };
        tokio::task::spawn_blocking(move || {
            let (mut batch, mut owed) = (Vec::new(), None);
            while queue.blocking_recv_many(&mut batch, 64) > 0 {
                let markers: Vec<_> = batch.extract_if(.., |job| matches!(job, Job::Marker(_))).collect();
                batch.drain(..).for_each(|job| owed = disk.work(job).or(owed));
                owed.take_if(|_| disk.settle()).into_iter().for_each(|update| outbox.kept(update));
                drop(markers);
                disk.compact();
            }
        });
        Self { jobs, retry_at, has_gap: false }
    }

    pub(super) async fn load(&self, secrets: Vec<Arc<Derived>>) -> Option<Loaded> {
        let (asker, answer) = oneshot::channel();
        self.jobs.send(Job::Load(secrets, asker)).await.ok()?;
        answer.await.ok()
    }

    /// Never waits, so that a disk that hangs holds up no revocation.
    pub(super) fn keep(&mut self, number: u64, frames: Vec<Utf8Bytes>, snapshot: Option<Arc<Derived>>) {
        self.retry_at.lock().take_if(|_| snapshot.is_some());
        if snapshot.is_some() || !self.has_gap {
            self.has_gap = self.jobs.try_send(Job::Keep(number, frames, snapshot)).is_err();
        }
    }

    /// Notes leave half of the queue to updates.
    pub(super) fn note(&self, standing: Standing) {
        if !self.has_gap && self.jobs.capacity() > self.jobs.max_capacity() / 2 {
            self.jobs.try_send(Job::Note(Clock::system().now(), standing)).ok();
        }
    }

    /// Waits a few seconds at most for what it has been given to be on disk.
    pub(super) async fn catch_up(&self) {
        let (marker, done) = oneshot::channel();
        self.jobs.try_send(Job::Marker(marker)).ok();
        tokio::time::timeout(Duration::from_secs(3), done).await.ok();
    }

    /// Whether the copy has been lost or has a gap, and it is time to try again.
    pub(super) fn wants_snapshot(&self) -> bool {
        let is_idle = self.jobs.capacity() == self.jobs.max_capacity();
        (self.has_gap && is_idle) || self.retry_at.lock().is_some_and(|at| at <= Instant::now())
    }
}

/// Deletes the copy in a folder, which would be out of date by the time that it is next read.
pub fn forget_copy(folder: &Path) -> io::Result<()> {
    let mut present = [COPY, CONTACT]
        .into_iter()
        .map(|name| folder.join(name))
        .filter(|path| !matches!(path.try_exists(), Ok(false)));
    present.try_for_each(|path| std::fs::remove_file(path).and_then(|()| std::fs::File::open(folder)?.sync_all()))
}

struct Disk {
    folder: PathBuf,
    environment: String,
    journal: Option<Journal>,
    retry_at: Arc<Mutex<Option<Instant>>>,
    pause: Duration,
    noted: Timestamp,
}

impl Disk {
    fn path(&self) -> PathBuf {
        self.folder.join(COPY)
    }

    /// Gives the number of the update, if the job was one.
    fn work(&mut self, job: Job) -> Option<u64> {
        match job {
            Job::Load(secrets, asker) => {
                if let Some(loaded) = self.load(&secrets) {
                    asker.send(loaded).ok();
                }
            }
            Job::Note(at, standing) => self.note(at, standing),
            Job::Marker(waiting) => drop(waiting),
            Job::Keep(number, frames, snapshot) => {
                match (snapshot, &mut self.journal) {
                    (Some(secret), _) => {
                        let made = Journal::create(&self.path(), &self.environment, secret, frames.into_iter().map(Ok));
                        self.take_up(made);
                    }
                    (None, Some(journal)) => {
                        let written = frames.iter().try_for_each(|frame| journal.append(frame.as_bytes()));
                        written.unwrap_or_else(|error| self.fail(error));
                    }
                    (None, None) => {}
                }
                return Some(number);
            }
        }
        None
    }

    fn take_up(&mut self, made: Result<Journal, Error>) {
        match made {
            Ok(journal) => (self.journal, self.pause, self.noted) = (Some(journal), FIRST_RETRY, Timestamp::default()),
            Err(error) => self.fail(error),
        }
    }

    fn fail(&mut self, error: Error) {
        tracing::error!(file = %self.path().display(), %error, "cannot keep a copy; the next start needs a control node");
        *self.retry_at.lock() = Some(Instant::now() + self.pause);
        (self.journal, self.pause) = (None, LAST_RETRY.min(self.pause * 2));
    }

    /// Says whether a start can no longer find an older state: the copy is either up to date or gone.
    fn settle(&mut self) -> bool {
        if let Some(Err(error)) = self.journal.as_mut().map(Journal::sync) {
            self.fail(error);
        }
        self.journal.is_some() || forget_copy(&self.folder).is_ok()
    }

    fn compact(&mut self) {
        let Some(Journal { secret, .. }) = self.journal.take_if(|journal| journal.is_due_to_be_rewritten()) else {
            return;
        };
        let (path, environment) = (self.path(), &self.environment);
        let made = Journal::open(&path, environment, &[secret]).and_then(|(Journal { secret, .. }, update)| {
            Journal::create(&path, environment, secret, wire::frames(Down::Update(update)).map(|frame| Ok(frame?)))
        });
        self.take_up(made);
    }

    fn load(&mut self, secrets: &[Arc<Derived>]) -> Option<Loaded> {
        let path = Some(self.path()).filter(|path| path.exists())?;
        let unused = |error: &Error| tracing::warn!(file = %path.display(), %error, "the copy on disk cannot be used");
        // The copy is written only while control is in touch, so it was current then.
        let written =
            path.metadata().and_then(|about| about.modified()).ok()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let (journal, update) = Journal::open(&path, &self.environment, secrets).inspect_err(unused).ok()?;
        let note = std::fs::read_to_string(self.folder.join(CONTACT)).ok();
        let note = note.and_then(|sealed| serde_json::from_slice(&journal.secret.open_line(CONTACT, &sealed)?).ok());
        let (at, standing): (Timestamp, Standing) =
            note.unwrap_or((Timestamp::default() + written, Standing::default()));
        let secret = self.journal.insert(journal).secret.clone();
        Some((update, secret, Standing { age: Clock::system().now().since(at), ..standing }))
    }

    /// The note is not flushed: without it, the copy only counts as old as its last change.
    fn note(&mut self, at: Timestamp, standing: Standing) {
        let Some(journal) =
            self.journal.as_ref().filter(|_| at.0.abs_diff(self.noted.0) >= NOTE_EVERY.as_millis() as u64)
        else {
            return;
        };
        let write = || {
            let (sealed, draft) = (
                journal.secret.disk.seal(CONTACT, &serde_json::to_vec(&(at, standing))?)?,
                self.folder.join("snapshot.contact.new"),
            );
            std::fs::write(&draft, sealed)?;
            Ok::<_, Error>(std::fs::rename(draft, self.folder.join(CONTACT))?)
        };
        write().ok();
        self.noted = at;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ClusterSecret;

    #[test]
    fn updates_that_a_hung_disk_has_no_room_for_are_made_up_for_by_a_snapshot() {
        let (jobs, mut queue) = mpsc::channel(4);
        let mut snapshot_writer = SnapshotWriter { jobs, retry_at: Arc::default(), has_gap: false };
        let mut work = || {
            let number = |job| if let Job::Keep(number, ..) = job { Some(number) } else { None };
            std::iter::from_fn(|| queue.try_recv().ok()).map(number).collect::<Vec<_>>()
        };
        (0..9).for_each(|_| snapshot_writer.note(Standing::default()));
        (1..=4).for_each(|number| snapshot_writer.keep(number, Vec::new(), None));
        assert!(!snapshot_writer.wants_snapshot());
        assert_eq!(work(), [None, None, Some(1), Some(2)]);

        snapshot_writer.keep(5, Vec::new(), None);
        snapshot_writer.note(Standing::default());
        assert!(work().is_empty() && snapshot_writer.wants_snapshot());

        snapshot_writer.keep(6, Vec::new(), Some(ClusterSecret::parse(&"ab".repeat(16)).expect("a secret").first()));
        snapshot_writer.keep(7, Vec::new(), None);
        assert_eq!((work(), snapshot_writer.wants_snapshot()), (vec![Some(6), Some(7)], false));
    }
}

//! The conversation with control. A node sees only two channels, whatever carries them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use drawgate_model::health::Unserved;
use drawgate_model::protocol::{
    self, Answer, CommandError, CommandResult, Down, Hello, NodeCommand, NodeRole, Question, Standing, Up, Update,
};
use drawgate_model::{Clock, Id, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::{CommandHandler, Usage, process};

const QUEUED_MESSAGES: usize = 256;
const HEARTBEAT: Duration = Duration::from_secs(2);
const PARTING_PATIENCE: Duration = Duration::from_secs(5);

/// One end of a link: it sends `Out` and receives `In`.
pub struct Link<Out, In> {
    pub send: mpsc::Sender<Out>,
    pub receive: mpsc::Receiver<In>,
}

/// A link within one process: the node's end, and control's.
pub fn link() -> (Link<Up, Down>, Link<Down, Up>) {
    let ((up, from_node), (down, from_control)) = (mpsc::channel(QUEUED_MESSAGES), mpsc::channel(QUEUED_MESSAGES));
    (Link { send: up, receive: from_control }, Link { send: down, receive: from_node })
}

#[derive(Debug, thiserror::Error)]
#[error("control did not answer: {0}")]
pub struct Unreachable(String);

type Waiting = Mutex<HashMap<u64, oneshot::Sender<Result<Answer, String>>>>;

pub struct Uplink {
    send: mpsc::Sender<Up>,
    waiting: Waiting,
    questions: AtomicU64,
    handler: OnceLock<Weak<dyn CommandHandler>>,
    vouched_at: AtomicI64,
    /// What control last said, and when it said so.
    standing: Mutex<(Standing, Instant)>,
    unserved: Mutex<Vec<Unserved>>,
}

impl Uplink {
    /// Joins control and returns once `apply` has taken the first snapshot. After that a task hands it each update,
    /// and confirms the update when `apply` has returned. That gives all that the node cannot serve.
    pub async fn join(
        link: Link<Up, Down>,
        name: String,
        role: NodeRole,
        mut apply: impl FnMut(Update) -> Vec<Unserved> + Send + 'static,
    ) -> Result<Arc<Self>, Unreachable> {
        let Link { send, mut receive } = link;
        let (waiting, questions, handler, vouched_at, unserved) = Default::default();
        let standing = Mutex::new((Standing::default(), Instant::now()));
        let uplink = Arc::new(Self { send, waiting, questions, handler, vouched_at, standing, unserved });
        let (version, id) = (protocol::VERSION, Id::generate());
        uplink.tell(Up::Hello(Hello { version, id, attempt: 0, name, role, resume: None })).await?;
        let (ready, first) = oneshot::channel();
        let (follower, mut ready) = (uplink.clone(), Some(ready));
        tokio::spawn(async move {
            while let Some(message) = receive.recv().await {
                let progress = match message {
                    Down::Update(update) => {
                        let cursor = update.held.cursor;
                        // Control hears of a failure first, so that it never takes the confirmation for a success.
                        let unserved = apply(update);
                        if std::mem::replace(&mut *follower.unserved.lock(), unserved.clone()) != unserved {
                            follower.report_health().await.ok();
                        }
                        follower.tell(Up::Confirm(cursor)).await.ok();
                        continue;
                    }
                    Down::Current(standing) => {
                        *follower.standing.lock() = (standing, Instant::now());
                        follower.date_standing();
                        Ok(())
                    }
                    Down::Answer(number, answer) => {
                        follower.waiting.lock().remove(&number).map(|asker| asker.send(answer));
                        continue;
                    }
                    Down::Command(number, command) => {
                        tokio::spawn(follower.clone().run(number, command));
                        continue;
                    }
                    Down::Refused(reason) => Err(Unreachable(reason)),
                };
                ready.take().map(|ready| ready.send(progress));
            }
        });
        first.await.map_err(|_| closed())?.map(|()| uplink)
    }

    /// When the node was last known to have every change.
    pub fn vouched_at(&self) -> Timestamp {
        Timestamp(self.vouched_at.load(Ordering::Relaxed))
    }

    /// What control said then.
    pub fn standing(&self) -> Standing {
        self.standing.lock().0
    }

    /// Works out when control last vouched from the time that has really passed, so that setting the clock hides none.
    fn date_standing(&self) {
        let (standing, heard) = &*self.standing.lock();
        self.vouched_at.store((Clock::system().now() - standing.age - heard.elapsed()).0, Ordering::Relaxed);
    }

    /// From now on the node runs control's commands, and reports its health. Without a handler it only does the latter.
    pub fn start_reporting(self: &Arc<Self>, handler: Option<Weak<dyn CommandHandler>>) {
        handler.map(|handler| self.handler.set(handler));
        let uplink = self.clone();
        tokio::spawn(async move {
            while uplink.report_health().await.is_ok() {
                tokio::time::sleep(HEARTBEAT).await;
                uplink.date_standing();
            }
        });
    }

    fn handler(&self) -> Option<Arc<dyn CommandHandler>> {
        self.handler.get()?.upgrade()
    }

    async fn report_health(&self) -> Result<(), Unreachable> {
        let (gateway, seat) = (self.handler().and_then(|handler| handler.gateway_health()), self.send.reserve().await);
        // The list is read as the report is queued, so that an older report cannot overtake a newer one.
        let unserved = self.unserved.lock();
        seat.map(|seat| seat.send(Up::Health(process::health(gateway, unserved.clone())))).map_err(|_| closed())
    }

    async fn run(self: Arc<Self>, number: u64, command: NodeCommand) -> Result<(), Unreachable> {
        let found = match (command, self.handler()) {
            (NodeCommand::SetLogLevel { level, duration, by }, _) => {
                process::set_log_level(level, duration, &by);
                self.report_health().await.map(|()| Ok(CommandResult::Done))?
            }
            (NodeCommand::Unreadable, _) => {
                Err(CommandError::Failed("the node is of an earlier release, and cannot do this".into()))
            }
            (command, Some(handler)) => handler.run(command).await,
            (_, None) => Err(CommandError::Failed("the node is starting or stopping".into())),
        };
        self.tell(Up::Found(number, found)).await
    }

    pub async fn ask(&self, question: Question, patience: Duration) -> Result<Answer, Unreachable> {
        let number = self.questions.fetch_add(1, Ordering::Relaxed);
        let (asker, answer) = oneshot::channel();
        self.waiting.lock().insert(number, asker);
        let _forget = Forget(&self.waiting, number);
        let exchange = async {
            self.tell(Up::Ask(number, question)).await?;
            answer.await.map_err(|_| closed())?.map_err(Unreachable)
        };
        tokio::time::timeout(patience, exchange).await.map_err(|_| Unreachable("it took too long".into()))?
    }

    /// Tells control which credentials were used.
    pub async fn report(&self, usage: &Usage, now: Timestamp) {
        if let Some(statistics) = usage.take(now)
            && let Err(error) = self.tell(Up::Statistics(statistics)).await
        {
            tracing::warn!(%error, "cannot report which credentials were used");
        }
    }

    /// To be called after the last request. It waits for the reports, since control may stop right after this node.
    pub async fn leave(&self) {
        if let Err(error) = self.ask(Question::Leave, PARTING_PATIENCE).await {
            tracing::warn!(%error, "the last statistics may be lost");
        }
    }

    pub async fn tell(&self, message: Up) -> Result<(), Unreachable> {
        self.send.send(message).await.map_err(|_| closed())
    }
}

fn closed() -> Unreachable {
    Unreachable("the link is closed".into())
}

/// Drops a question whose asker has gone.
struct Forget<'w>(&'w Waiting, u64);

impl Drop for Forget<'_> {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

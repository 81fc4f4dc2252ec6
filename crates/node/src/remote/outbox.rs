//! What a gateway has to tell control. It outlasts a link, so that a change of control nodes loses no question.

use std::collections::{BTreeMap, VecDeque};

use drawgate_model::protocol::{Cursor, Down, Up};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio_tungstenite::tungstenite::Utf8Bytes;

const MOST_QUESTIONS: usize = 16_384;
const MOST_REPORTS: usize = 1024;

pub(super) struct Outbox {
    state: Mutex<State>,
    news: Notify,
    node: mpsc::Sender<Down>,
    has_copy: bool,
}

#[derive(Default)]
struct State {
    /// For the present link.
    ready: Vec<Utf8Bytes>,
    /// Until they are answered. Each may be asked twice: a repeated lease forfeits a block at worst.
    questions: BTreeMap<u64, Utf8Bytes>,
    reports: VecDeque<Utf8Bytes>,
    /// The newest word on its health and its targets, which each control node is told again.
    latest: [Option<Utf8Bytes>; 2],
    /// By the number that the gateway knows, the one that the present link uses.
    errands: BTreeMap<u64, u64>,
    last_errand: u64,
    /// Updates are numbered. These came on the present link, and are not confirmed yet.
    unconfirmed: VecDeque<(u64, Cursor)>,
    received: u64,
    applied: u64,
    kept: u64,
    /// Whether the present link has proved itself.
    is_open: bool,
    /// Every control node has been tried, so a question would wait in vain.
    is_cut_off: bool,
}

fn encode(message: &Up) -> Option<Utf8Bytes> {
    let text = serde_json::to_string(message);
    text.inspect_err(|error| tracing::error!(%error, "cannot write a message for control")).ok().map(Into::into)
}

impl Outbox {
    pub(super) fn new(node: mpsc::Sender<Down>, has_copy: bool) -> Self {
        Self { state: Mutex::default(), news: Notify::new(), node, has_copy }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.state.lock());
        self.news.notify_one();
        outcome
    }

    pub(super) fn add(&self, message: Up) {
        self.change(|it| match message {
            Up::Hello(_) => {}
            Up::Confirm(_) => it.applied += 1,
            Up::Health(_) => it.set_latest(0, encode(&message)),
            Up::TargetsDown(_) => it.set_latest(1, encode(&message)),
            Up::Statistics(_) => {
                it.reports.extend(encode(&message));
                it.reports.drain(..it.reports.len().saturating_sub(MOST_REPORTS));
            }
            Up::Found(number, found) => {
                let theirs = it.errands.remove(&number);
                it.ready.extend(theirs.and_then(|number| encode(&Up::Found(number, found))));
            }
            Up::Ask(number, _) => match encode(&message) {
                Some(text) if !it.is_cut_off && it.questions.len() < MOST_QUESTIONS => {
                    it.ready.extend(it.is_open.then(|| text.clone()));
                    it.questions.insert(number, text);
                }
                _ => self.refuse(number),
            },
        });
    }

    fn refuse(&self, question: u64) {
        let node = self.node.clone();
        tokio::spawn(async move {
            node.send(Down::Answer(question, Err("no control node can be reached".into()))).await.ok()
        });
    }

    /// A new link, which knows nothing of the last one's updates and commands.
    pub(super) fn begin(&self) {
        self.change(|it| (it.ready, it.errands, it.unconfirmed, it.is_open) = Default::default());
    }

    /// The link has proved itself, by bringing an update.
    pub(super) fn resume(&self) {
        self.change(|it| {
            if !it.is_open {
                it.ready.extend(it.latest.iter().flatten().chain(it.questions.values()).cloned());
            }
            (it.is_open, it.is_cut_off) = (true, false);
        });
    }

    pub(super) fn give_up(&self) {
        let questions = self.change(|it| {
            (it.is_open, it.is_cut_off) = (false, true);
            std::mem::take(&mut it.questions)
        });
        questions.into_keys().for_each(|number| self.refuse(number));
    }

    pub(super) fn answered(&self, question: u64) {
        self.state.lock().questions.remove(&question);
    }

    /// The number that the gateway is to know a command by.
    pub(super) fn command(&self, theirs: u64) -> u64 {
        let it = &mut *self.state.lock();
        it.last_errand += 1;
        it.errands.insert(it.last_errand, theirs);
        it.last_errand
    }

    /// Gives the number of an update that is about to be handed to the gateway.
    pub(super) fn expect(&self, cursor: Cursor) -> u64 {
        let it = &mut *self.state.lock();
        it.received += 1;
        it.unconfirmed.push_back((it.received, cursor));
        it.received
    }

    /// No start can bring back what was before this update.
    pub(super) fn kept(&self, update: u64) {
        self.change(|it| it.kept = update);
    }

    /// Waits until there is something to send.
    pub(super) async fn take(&self) -> Vec<Utf8Bytes> {
        loop {
            let texts = self.state.lock().take(self.has_copy);
            if !texts.is_empty() {
                return texts;
            }
            self.news.notified().await;
        }
    }
}

impl State {
    fn set_latest(&mut self, index: usize, text: Option<Utf8Bytes>) {
        self.ready.extend(text.clone().filter(|_| self.is_open));
        self.latest[index] = text;
    }

    /// An update is confirmed once it is both served and on disk, so that a crash takes back no confirmation.
    fn take(&mut self, has_copy: bool) -> Vec<Utf8Bytes> {
        let done = if has_copy { self.applied.min(self.kept) } else { self.applied };
        let count = self.unconfirmed.partition_point(|(number, _)| *number <= done);
        let confirmation =
            self.unconfirmed.drain(..count).next_back().and_then(|(_, cursor)| encode(&Up::Confirm(cursor)));
        let reports = if self.is_open { std::mem::take(&mut self.reports) } else { VecDeque::new() };
        // The confirmation goes last, behind the word on what could not be served.
        reports.into_iter().chain(std::mem::take(&mut self.ready)).chain(confirmation).collect()
    }
}

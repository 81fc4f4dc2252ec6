use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use drawgate_limits::{Ledger, Lender, Quota, Quotas, Refusal};
use drawgate_model::manifest::Limit;
use drawgate_model::protocol::{Counter, Lease, LeaseRequest};
use drawgate_model::{Clock, Id, Period, Timestamp};
use parking_lot::Mutex;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

struct Shared {
    clock: Clock,
    ledgers: Mutex<HashMap<Counter, Ledger>>,
    /// The ledger counts the request, and its answer is lost.
    lose_answers: AtomicBool,
}

impl Lender for Shared {
    async fn lease(&self, requests: Vec<LeaseRequest>) -> Option<Vec<Lease>> {
        let mut ledgers = self.ledgers.lock();
        let leases = requests.iter().map(|it| ledgers.entry(it.counter).or_default().lease(it, self.clock.now()));
        Some(leases.collect()).filter(|_| !self.lose_answers.load(Relaxed))
    }
}

impl Shared {
    fn new() -> Self {
        Self { clock: Clock::manual(Timestamp(86_400_000)), ledgers: Mutex::default(), lose_answers: false.into() }
    }

    fn node(&self) -> Quotas {
        Quotas::new(self.clock.clone())
    }

    async fn call(&self, node: &Quotas, limits: &[Limit]) -> Result<(), Refusal> {
        let quota = Quota { application: Id::default(), api: Id::default(), limits, as_of: 0 };
        node.admit(&quota, self.clock.now(), self).await
    }

    async fn passed(&self, node: &Quotas, limits: &[Limit], calls: u64) -> u64 {
        let mut passed = 0;
        for _ in 0..calls {
            passed += u64::from(self.call(node, limits).await.is_ok());
        }
        passed
    }
}

fn limit(requests: u64, seconds: u32) -> Limit {
    Limit { requests, per: Period::Seconds(seconds) }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().expect("a runtime").block_on(work)
}

#[test]
fn exactly_the_limit_passes_with_many_threads() {
    let (shared, passed) = (Shared::new(), AtomicU64::new(0));
    let node = shared.node();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| passed.fetch_add(block_on(shared.passed(&node, &[limit(10_000, 3600)], 2000)), Relaxed));
        }
    });
    assert_eq!(passed.into_inner(), 10_000);
}

#[tokio::test]
async fn twelve_pass_on_three_nodes_however_calls_are_spread() {
    for nodes_called in [1, 3] {
        let shared = Shared::new();
        let nodes = [shared.node(), shared.node(), shared.node()];
        let mut passed = 0;
        for call in 0..60 {
            passed += shared.passed(&nodes[call % nodes_called], &[limit(12, 60)], 1).await;
        }
        assert_eq!(passed, 12);
    }
}

#[tokio::test]
async fn a_refusal_names_the_limit_that_lasts_longest() {
    let (shared, limits) = (Shared::new(), [limit(2, 1), limit(3, 60)]);
    let node = shared.node();
    assert_eq!(shared.passed(&node, &limits, 9).await, 2);
    shared.clock.advance(Duration::from_secs(1));
    assert_eq!(shared.passed(&node, &limits, 9).await, 1);
    assert_eq!(
        shared.call(&node, &limits).await,
        Err(Refusal::Spent { limit: limits[1], retry_after: Duration::from_secs(59) })
    );
}

#[tokio::test]
async fn a_new_limit_counts_what_the_window_has_used() {
    let shared = Shared::new();
    let node = shared.node();
    assert_eq!(shared.passed(&node, &[limit(1000, 60)], 3).await, 3);
    assert_eq!(shared.passed(&node, &[limit(5, 60)], 9).await, 2);
    assert_eq!(shared.passed(&node, &[limit(7, 60)], 9).await, 2);
}

#[tokio::test]
async fn an_idle_block_is_handed_back_once_though_the_answer_is_lost() {
    let (shared, limits) = (Shared::new(), [limit(100, 3600)]);
    let (idle, busy) = (shared.node(), shared.node());
    assert_eq!(shared.passed(&idle, &limits, 20).await, 20);
    shared.clock.advance(Duration::from_secs(2));
    for lose in [true, true, false] {
        shared.lose_answers.store(lose, Relaxed);
        idle.hand_back(false, &shared).await;
    }
    assert_eq!(shared.passed(&busy, &limits, 200).await, 80);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn one_node_agrees_with_a_plain_count(
        short in 1u64..20, long in 1u64..90, steps in prop::collection::vec((0u64..2500, 0u64..25, any::<bool>()), 1..40),
    ) {
        let (shared, limits) = (Shared::new(), [limit(short, 1), limit(long, 10)]);
        let (node, mut counts) = (shared.node(), HashMap::<_, u64>::new());
        for (pause, calls, sweep) in steps {
            shared.clock.advance(Duration::from_millis(pause));
            if sweep {
                block_on(node.hand_back(false, &shared));
            }
            let windows = limits.map(|limit| (limit.per, limit.per.window(shared.clock.now()).start));
            let room = limits.iter().zip(windows).map(|(limit, window)| limit.requests - *counts.entry(window).or_default());
            let expected = room.fold(calls, u64::min);
            prop_assert_eq!(block_on(shared.passed(&node, &limits, calls)), expected);
            windows.into_iter().for_each(|window| *counts.entry(window).or_default() += expected);
        }
    }

    #[test]
    fn crashes_and_lost_answers_never_let_more_pass(steps in prop::collection::vec((0usize..3, 0u8..5, 0u64..30), 1..60)) {
        let (shared, limits) = (Shared::new(), [limit(150, 86_400)]);
        let (mut nodes, mut passed) = ([shared.node(), shared.node(), shared.node()], 0);
        for (node, action, amount) in steps {
            shared.lose_answers.store(amount % 5 == 0, Relaxed);
            match action {
                0 => nodes[node] = shared.node(),
                1 => block_on(nodes[node].hand_back(true, &shared)),
                _ => passed += block_on(shared.passed(&nodes[node], &limits, amount)),
            }
        }
        prop_assert!(passed <= 150, "{passed}");
    }
}

//! Hands the change feed and the queue to the handlers, as Lambda's event source mappings do on AWS.

use std::mem;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, poll};
use hookwell_delivery::Worker;
use hookwell_shared::App;
use hookwell_shared::ports::{Item, Lane, Received, Unavailable};
use hookwell_stream::Streams;
use tokio::sync::Notify;
use tokio::task::{JoinSet, yield_now};
use tokio::time::timeout;

use crate::stopping::Stopping;
use crate::store::{FeedReceipt, Receipt, Store};

/// How many messages each lane may start before other tasks get a turn.
const ROUND: [(Lane, usize); 3] = [(Lane::First, 12), (Lane::Retry, 4), (Lane::Stream, 4)];
/// The writer may be up to twice this many messages behind the dispatcher.
const STRIDE: usize = 64;
/// A batch that waits for a write must not hold up the next.
const FAN_OUTS_AT_ONCE: usize = 4;
/// The longest sleep, so that a clock that was set, or a disk with room again, is noticed.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
const HEARTBEAT_EVERY: Duration = Duration::from_secs(60);
const SWEEP_EVERY: Duration = Duration::from_secs(2);

pub struct Dispatcher {
    app: Arc<App>,
    store: Store,
    worker: Worker,
    streams: Arc<Streams>,
}

impl Dispatcher {
    pub fn new(app: Arc<App>, store: Store, worker: Worker, streams: Arc<Streams>) -> Arc<Self> {
        Arc::new(Self { app, store, worker, streams })
    }

    /// Runs until `stopping`, then until the work under way has ended. Any number may run side by side.
    ///
    /// Only the store's writer holds it back. What waits for a receiver is bounded by the worker's limits.
    pub async fn run_queue(self: Arc<Self>, stopping: Stopping) {
        let queue = &self.store.queue;
        let mut running = JoinSet::new();
        let (mut last_stride, mut in_stride) = (self.store.catch_up(), 0);
        while !stopping.has_begun() {
            while running.try_join_next().is_some() {}
            let (started, more) = self.start_round(&mut running).await;
            in_stride += started;
            if in_stride >= STRIDE {
                in_stride = 0;
                mem::replace(&mut last_stride, self.store.catch_up()).await;
            }
            if more {
                queue.changed.notify_one();
                yield_now().await;
            } else {
                wait(&queue.changed, queue.next_timer().filter(|_| self.store.is_writable()), &stopping)
                    .await;
            }
        }
        running.join_all().await;
    }

    /// Says how many messages it started, and whether more may be due.
    async fn start_round(self: &Arc<Self>, running: &mut JoinSet<()>) -> (usize, bool) {
        let (mut in_all, mut more) = (0, false);
        // An attempt that cannot be recorded would only be made again.
        for (lane, turns) in ROUND.into_iter().filter(|_| self.store.is_writable()) {
            let mut started = 0;
            while started < turns
                && let Some((receipt, received)) = self.or_report(self.store.queue.take(lane))
            {
                // Reads never wait, so the first poll gets as far as the first write, which `catch_up` follows.
                let mut work = Box::pin(self.clone().handle(receipt, received));
                if lane == Lane::Stream || poll!(&mut work).is_pending() {
                    running.spawn(work);
                }
                started += 1;
            }
            in_all += started;
            more |= started == turns;
        }
        (in_all, more)
    }

    /// One message a call, so that none waits for another's receiver.
    async fn handle(self: Arc<Self>, receipt: Receipt, received: Received) {
        let handler = match received.lane {
            Lane::First | Lane::Retry => self.worker.handle(vec![received]).boxed(),
            Lane::Stream => self.streams.handle(vec![received]).boxed(),
        };
        let outcome = AssertUnwindSafe(handler).catch_unwind().await;
        let failed = outcome.unwrap_or_else(|_| self.panicked());
        self.store.queue.finish(receipt, failed.is_empty());
    }

    /// Runs until `stopping`, then until the work under way has ended.
    pub async fn run_feed(self: Arc<Self>, stopping: Stopping) {
        let feed = &self.store.feed;
        let mut running = JoinSet::new();
        while !stopping.has_begun() {
            if running.len() == FAN_OUTS_AT_ONCE {
                running.join_next().await;
            }
            let batch = if self.store.is_writable() { self.or_report(feed.take()) } else { Vec::new() };
            if batch.is_empty() {
                wait(&feed.changed, None, &stopping).await;
            } else {
                running.spawn(self.clone().fan_out(batch));
            }
        }
        running.join_all().await;
    }

    /// The handler stops at the first item that fails. Only that one has to wait, so it gets the rest again.
    async fn fan_out(self: Arc<Self>, batch: Vec<(FeedReceipt, Item)>) {
        let (mut receipts, mut items): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        while !items.is_empty() {
            let outcome =
                AssertUnwindSafe(hookwell_fanout::handle(&self.app, items.clone())).catch_unwind().await;
            let failed = outcome.unwrap_or_else(|_| self.panicked()).into_iter().min();
            let handled = failed.map_or(items.len(), |index| index + 1);
            items.drain(..handled);
            for (index, receipt) in receipts.drain(..handled).enumerate() {
                self.store.feed.finish(receipt, Some(index) != failed);
            }
        }
    }

    pub async fn run_sweeps(self: Arc<Self>, stopping: Stopping) {
        let sweeps = async {
            // The last process may have died before its newest messages were saved.
            while self.worker.wake_all().await.inspect_err(|error| self.app.report(error)).is_err() {
                tokio::time::sleep(SWEEP_EVERY).await;
            }
            loop {
                tokio::time::sleep(SWEEP_EVERY).await;
                if self.store.is_writable() {
                    self.or_report(self.store.sweep().await);
                    self.worker.sweep().await.unwrap_or_else(|error| self.app.report(&error));
                }
            }
        };
        let heartbeats = async {
            loop {
                tokio::time::sleep(HEARTBEAT_EVERY).await;
                self.worker.send_heartbeat().await.unwrap_or_else(|error| self.app.report(&error));
            }
        };
        tokio::select! {
            () = sweeps => {}
            () = heartbeats => {}
            () = stopping.begun() => {}
        }
    }

    /// A panic fails the first of its batch, which comes again like any other failure.
    fn panicked(&self) -> Vec<usize> {
        self.app.metrics.errors.add(1);
        tracing::error!("a handler panicked; its work will come again");
        vec![0]
    }

    fn or_report<T: Default>(&self, result: Result<T, Unavailable>) -> T {
        result.unwrap_or_else(|error| {
            self.app.metrics.errors.add(1);
            tracing::error!(cause = %error.cause, "{error}");
            T::default()
        })
    }
}

async fn wait(changed: &Notify, timer: Option<Duration>, stopping: &Stopping) {
    let longest = timer.unwrap_or(LOOK_AGAIN).min(LOOK_AGAIN);
    tokio::select! {
        biased;
        _ = timeout(longest, changed.notified()) => {}
        () = stopping.begun() => {}
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

    use async_trait::async_trait;
    use axum::body::Body;
    use axum::http::Request;
    use hookwell_shared::Settings;
    use hookwell_shared::domain::task::Task;
    use hookwell_shared::domain::tenant::TenantRef;
    use hookwell_shared::ports::{Answer, Clock, NoAnswer, Post, System, Table, Transport, Write};
    use hookwell_shared::store::outbox;
    use hookwell_shared::time::Timestamp;
    use tempfile::{TempDir, tempdir};
    use tower::ServiceExt;

    use super::*;
    use crate::http::OpenSockets;
    use crate::keys::{self, FixedAdminKey, MasterKey};

    #[derive(Default)]
    struct PanicsOnce(AtomicBool);

    #[async_trait]
    impl Transport for PanicsOnce {
        async fn post(&self, _: Post) -> Result<Answer, NoAnswer> {
            assert!(self.0.swap(true, SeqCst), "the first request panics");
            Ok(Answer { status: 200, retry_after: None, location: None, body: Vec::new() })
        }
    }

    /// The system's, plus so many milliseconds.
    #[derive(Default)]
    struct Ahead(AtomicU64);

    #[async_trait]
    impl Clock for Ahead {
        fn now(&self) -> Timestamp {
            System.now() + Duration::from_millis(self.0.load(SeqCst))
        }

        async fn sleep(&self, duration: Duration) {
            System.sleep(duration).await;
        }
    }

    /// With one event for one webhook in its feed.
    async fn dispatcher(
        folder: &TempDir,
        transport: Arc<PanicsOnce>,
        clock: Arc<dyn Clock>,
    ) -> Arc<Dispatcher> {
        let store = Store::open(&folder.path().join("hookwell.db"), clock).unwrap();
        let ports = store
            .ports(MasterKey::new(&keys::generate()).unwrap(), Arc::new(FixedAdminKey::new("key").unwrap()));
        let app = App::new(ports, Settings::default());
        for (path, body) in
            [("webhooks", r#"{"url":"https://example.com/"}"#), ("events", r#"{"event":"a","data":1}"#)]
        {
            let request =
                Request::post(format!("/v1/tenants/acme/{path}")).header("authorization", "Bearer key");
            let response = hookwell_api::router(app.clone()).oneshot(request.body(Body::from(body)).unwrap());
            assert!(response.await.unwrap().status().is_success());
        }
        let streams = Arc::new(Streams::new(app.clone(), Arc::new(OpenSockets::new(1))));
        Dispatcher::new(app.clone(), store, Worker::new(app, transport), streams)
    }

    #[tokio::test]
    async fn work_that_panics_comes_again() {
        let (folder, clock) = (tempdir().unwrap(), Arc::new(Ahead::default()));
        let dispatcher = dispatcher(&folder, Arc::default(), clock.clone()).await;
        let (metrics, (_stop, stopping)) = (dispatcher.app.metrics.clone(), Stopping::new());
        tokio::spawn(dispatcher.clone().run_feed(stopping.clone()));
        tokio::spawn(dispatcher.run_queue(stopping));
        let counted = async |sample| {
            while !metrics.prometheus().contains(sample) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(Duration::from_secs(60), counted("errors_total 1")).await.unwrap();
        // The claim of the request that panicked has to run out.
        clock.0.store(120_000, SeqCst);
        timeout(Duration::from_secs(60), counted("attempts_succeeded_total 1")).await.unwrap();
        assert!(metrics.prometheus().contains("errors_total 1"));
    }

    #[tokio::test]
    async fn an_item_that_fails_in_fan_out_holds_up_no_other() {
        let folder = tempdir().unwrap();
        let dispatcher = dispatcher(&folder, Arc::default(), Arc::new(System)).await;
        let Store { table, feed, queue, .. } = &dispatcher.store;
        let _event = feed.take().unwrap();
        let push = Task::push("c", false);
        let mut writes = vec![push; 3]
            .into_iter()
            .map(|task| outbox::task(&dispatcher.app, &TenantRef::none(), task))
            .collect::<Vec<_>>();
        let Write::Put(spoilt, _) = &mut writes[1] else { unreachable!() };
        spoilt.body = "unreadable".into();
        assert!(table.write(writes).await.unwrap());

        let batch = feed.take().unwrap();
        assert_eq!(batch.len(), 3);
        dispatcher.clone().fan_out(batch).await;
        assert_eq!((queue.waiting_and_running(Lane::Stream).0, feed.unfinished()), (2, 2));
    }

    #[tokio::test]
    async fn a_message_that_was_taken_before_a_stop_makes_no_request_and_is_kept() {
        let (folder, transport) = (tempdir().unwrap(), Arc::new(PanicsOnce::default()));
        let dispatcher = dispatcher(&folder, transport.clone(), Arc::new(System)).await;
        let Store { feed, queue, .. } = &dispatcher.store;
        dispatcher.clone().fan_out(feed.take().unwrap()).await;
        let (receipt, received) = queue.take(Lane::First).unwrap().unwrap();
        dispatcher.worker.stop();
        dispatcher.clone().handle(receipt, received).await;
        assert!(!transport.0.load(SeqCst), "a request started");
        assert_eq!(queue.waiting_and_running(Lane::First), (1, 0));
        assert!(dispatcher.app.metrics.prometheus().contains("errors_total 0"));
    }
}

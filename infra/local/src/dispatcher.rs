//! Hands the change feed and the queue to the handlers, as Lambda's event source mappings do on AWS.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{FutureExt, poll};
use hookwell_delivery::Worker;
use hookwell_shared::App;
use hookwell_shared::ports::{Answer, Item, Lane, NoAnswer, Post, Received, Transport, Unavailable};
use hookwell_stream::Streams;
use tokio::sync::Notify;
use tokio::task::{JoinSet, yield_now};
use tokio::time::timeout;

use crate::server::Stopping;
use crate::store::{FeedReceipt, Receipt, Share, Store};

/// How many messages each lane may start before other tasks get a turn.
const ROUND: [(Lane, usize); 3] = [(Lane::First, 12), (Lane::Retry, 4), (Lane::Stream, 4)];
/// A batch that waits for a write must not hold up the next.
const FAN_OUTS_AT_ONCE: usize = 4;
/// The longest sleep, so that a clock that was set, or a disk with room again, is noticed.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
const SWEEP_EVERY: Duration = Duration::from_secs(2);

tokio::task_local! {
    /// Of the message that this task handles.
    static SHARE: Share;
}

/// Counts each request against its webhook's share, since a small message can stand for a large payload.
struct Metered<T>(T);

#[async_trait]
impl<T: Transport> Transport for Metered<T> {
    async fn post(&self, post: Post) -> Result<Answer, NoAnswer> {
        // The worker holds the payload, and the body that was made from it.
        let _held = SHARE.try_with(|share| share.clone().hold(2 * post.body.len()));
        self.0.post(post).await
    }
}

pub struct Dispatcher {
    app: Arc<App>,
    store: Store,
    worker: Worker,
    streams: Arc<Streams>,
}

impl Dispatcher {
    pub fn new(
        app: Arc<App>,
        store: Store,
        transport: impl Transport + 'static,
        streams: Arc<Streams>,
    ) -> Arc<Self> {
        let worker = Worker::new(app.clone(), Arc::new(Metered(transport)));
        Arc::new(Self { app, store, worker, streams })
    }

    /// Runs until `stopping`, then until the work under way has ended. Any number may run side by side.
    pub async fn run_queue(self: Arc<Self>, stopping: Stopping) {
        let queue = &self.store.queue;
        let mut running = JoinSet::new();
        while !stopping.has_begun() {
            while running.try_join_next().is_some() {}
            if self.start_round(&mut running).await {
                queue.changed.notify_one();
                yield_now().await;
            } else {
                wait(&queue.changed, queue.next_timer().filter(|_| self.store.is_writable()), &stopping)
                    .await;
            }
        }
        self.worker.stop();
        running.join_all().await;
    }

    /// Says whether more may be due.
    async fn start_round(self: &Arc<Self>, running: &mut JoinSet<()>) -> bool {
        // An attempt that cannot be recorded would only be made again.
        if !self.store.is_writable() {
            return false;
        }
        let mut more = false;
        for (lane, turns) in ROUND {
            let mut started = 0;
            while started < turns
                && let Some((receipt, received)) = self.or_report(self.store.queue.take(lane))
            {
                // Reads never wait, so a delivery's first poll gets as far as its request. The next `take` then
                // knows what this message weighs.
                let mut work = Box::pin(self.clone().handle(receipt, received));
                if lane == Lane::Stream || poll!(&mut work).is_pending() {
                    running.spawn(work);
                }
                started += 1;
            }
            more |= started == turns;
        }
        more
    }

    /// One message a call, so that none waits for another's receiver.
    async fn handle(self: Arc<Self>, receipt: Receipt, received: Received) {
        let handler = match received.lane {
            Lane::First | Lane::Retry => self.worker.handle(vec![received]).boxed(),
            Lane::Stream => self.streams.handle(vec![received]).boxed(),
        };
        let outcome = AssertUnwindSafe(SHARE.scope(receipt.share(), handler)).catch_unwind().await;
        let failed = outcome.unwrap_or_else(|_| self.panicked(1));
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

    async fn fan_out(self: Arc<Self>, batch: Vec<(FeedReceipt, Item)>) {
        let (receipts, items): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let outcome = AssertUnwindSafe(hookwell_fanout::handle(&self.app, items)).catch_unwind().await;
        let failed = outcome.unwrap_or_else(|_| self.panicked(receipts.len()));
        for (index, receipt) in receipts.into_iter().enumerate() {
            self.store.feed.finish(receipt, !failed.contains(&index));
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
        tokio::select! {
            () = sweeps => {}
            () = stopping.begun() => {}
        }
    }

    /// A panic fails its whole batch, which comes again like any other failure.
    fn panicked(&self, batch: usize) -> Vec<usize> {
        self.app.metrics.errors.add(1);
        tracing::error!("a handler panicked; its work will come again");
        (0..batch).collect()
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
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use axum::body::Body;
    use axum::http::Request;
    use hookwell_shared::Settings;
    use hookwell_shared::ports::System;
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

    #[tokio::test]
    async fn work_that_panics_comes_again() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("hookwell.db"), Arc::new(System)).unwrap();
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
        let dispatcher = Dispatcher::new(app.clone(), store, PanicsOnce::default(), streams);
        let (_stop, stopping) = Stopping::new();
        tokio::spawn(dispatcher.clone().run_feed(stopping.clone()));
        tokio::spawn(dispatcher.run_queue(stopping));
        let delivered = async {
            while !app.metrics.prometheus().contains("attempts_succeeded_total 1") {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(Duration::from_secs(60), delivered).await.unwrap();
        assert!(app.metrics.prometheus().contains("errors_total 1"));
    }
}

//! Slow receivers, backlogs and neighbours, against the clock.
//!
//! By default the sizes are small and the bounds loose, for a debug build on a busy machine.
//! `HOOKWELL_TEST_FULL=1` chooses the full sizes and the strict bounds, which need a release build.

mod filters;
mod keeping_up;
mod neighbours;
mod timed;

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use tempfile::{TempDir, tempdir};
use tokio::sync::{Mutex, MutexGuard};

use crate::server::{Api, Server, serve_after};

const MOST_MEGABYTES: usize = 250;

fn sized<T>(small: T, full: T) -> T {
    if std::env::var_os("HOOKWELL_TEST_FULL").is_some_and(|value| value == "1") { full } else { small }
}

/// The loose bound is still less than a wait behind a request that hangs.
fn assert_on_time(what: &str, lateness: impl IntoIterator<Item = Duration>) {
    let worst = lateness.into_iter().max().expect("nothing was timed");
    println!("{what}: at most {} ms late", worst.as_millis());
    assert!(worst < Duration::from_secs(sized(20, 1)), "{what}: {worst:?} late");
}

/// A server that no other of these tests runs beside.
struct Rig {
    server: Server,
    folder: TempDir,
    _alone: MutexGuard<'static, ()>,
}

impl Rig {
    async fn start() -> Self {
        static ALONE: Mutex<()> = Mutex::const_new(());
        let (_alone, folder) = (ALONE.lock().await, tempdir().unwrap());
        Self { server: Self::serve(&folder).await, folder, _alone }
    }

    /// The small sizes get a tenth of the room for requests, so that they fill it too.
    async fn serve(folder: &TempDir) -> Server {
        Server::start(&mut serve_after(sized("ulimit -n 1000", "true"), folder.path())).await
    }

    async fn restart(self) -> Self {
        self.server.stop().await;
        Self { server: Self::serve(&self.folder).await, ..self }
    }

    async fn check_health(&self) {
        assert_eq!(self.server.api.metric("errors_total").await, 0);
        #[cfg(target_os = "linux")]
        {
            let peak = self.server.peak_megabytes();
            println!("at most {peak} MB");
            assert!(peak < MOST_MEGABYTES, "it took {peak} MB");
        }
    }
}

/// Publishes so many events a second, however long each takes, while `goes_on` holds of their number so far.
/// Returns when each was offered. Their ids are their numbers.
async fn publish_steadily(
    api: &Api,
    tenant: &str,
    rate: u32,
    mut goes_on: impl FnMut(usize) -> bool,
) -> Vec<Instant> {
    let mut ticks = tokio::time::interval(Duration::from_secs(1) / rate);
    let (mut offered, mut calls) = (Vec::new(), Vec::new());
    while goes_on(offered.len()) {
        ticks.tick().await;
        calls.push(tokio::spawn(api.publishing(tenant, &offered.len().to_string(), "").send()));
        offered.push(Instant::now());
    }
    for answer in join_all(calls).await {
        assert_eq!(answer.unwrap().unwrap().status(), 202);
    }
    offered
}

async fn publish_batch(api: &Api, tenant: &str, count: usize) {
    let events = vec![json!({ "event": "order.paid", "data": 1 }); count];
    api.post(&format!("/v1/tenants/{tenant}/events/batch"), json!({ "events": events })).await;
}

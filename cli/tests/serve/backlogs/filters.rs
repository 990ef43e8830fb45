//! What filters cost on a large payload.
#![cfg(target_os = "linux")]

use std::time::Duration;

use serde_json::json;

use super::timed::Timed;
use super::{Rig, sized};
use crate::eventually;

const WEBHOOKS: usize = 100;

/// The server's CPU time for a large event that no filter passes, and a small one that all do.
async fn cost(ordered: bool, restarts_between: bool) -> Duration {
    let (mut rig, receiver) = (Rig::start().await, Timed::start(|_, _| (Duration::ZERO, 200)).await);
    for _ in 0..WEBHOOKS {
        let webhook = json!({ "url": receiver.url, "ordered": ordered, "filter": { "/0": 1 } });
        rig.server.api.add_webhook("acme", webhook).await;
    }
    let mut before = rig.server.cpu_time();
    let event = |data| json!({ "event": "order.paid", "data": data });
    rig.server.api.post("/v1/tenants/acme/events", event(vec![0; 500_000])).await;
    eventually("it is fanned out", async || rig.server.api.metric("fanout_backlog").await == 0).await;
    if restarts_between {
        (rig, before) = (rig.restart().await, Duration::ZERO);
    }
    rig.server.api.post("/v1/tenants/acme/events", event(vec![1])).await;
    eventually("the small one arrives", async || receiver.requests() >= WEBHOOKS).await;
    let cost = rig.server.cpu_time() - before;
    assert_eq!(receiver.requests(), WEBHOOKS);
    rig.check_health().await;
    cost
}

#[tokio::test]
async fn a_hundred_ordered_webhooks_parse_a_large_array_once() {
    let unordered = cost(false, false).await;
    for restarts_between in [false, true] {
        let ordered = cost(true, restarts_between).await;
        println!("{ordered:?} of CPU, and {unordered:?} unordered");
        assert!(ordered < sized(10 * unordered, Duration::from_secs(1)), "{ordered:?}");
    }
}

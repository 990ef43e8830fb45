//! A webhook gets the concurrency that its own receiver needs.

use std::time::Duration;

use serde_json::json;

use super::timed::{NEVER, Timed};
use super::{Rig, assert_on_time, publish_steadily, sized};
use crate::eventually;

#[tokio::test]
async fn a_receiver_that_takes_six_seconds_keeps_up_with_twenty_events_a_second() {
    let (rig, slow) = (Rig::start().await, Timed::start(|_, _| (Duration::from_secs(6), 200)).await);
    let (api, events) = (&rig.server.api, sized(150, 600));
    api.add_webhook("acme", json!({ "url": slow.url, "timeoutSeconds": 30 })).await;
    let offered = publish_steadily(api, "acme", 20, |count| count < events).await;
    let pending = async || api.get("/v1/tenants/acme/deliveries?status=pending").await["items"] != json!([]);
    assert!(pending().await, "requests are under way, and nothing is listed");

    assert_on_time("first attempts", slow.first_lateness(&offered).await);
    eventually("all have succeeded", async || !pending().await).await;
    assert_eq!(slow.requests(), events);
    rig.check_health().await;
}

#[tokio::test]
async fn a_request_that_hangs_holds_up_no_other_of_a_rate_limited_webhook() {
    let one_in_100 =
        |id: &str, _| (if id.parse::<usize>().unwrap() % 100 == 0 { NEVER } else { Duration::ZERO }, 200);
    let (rig, receiver) = (Rig::start().await, Timed::start(one_in_100).await);
    let (api, events) = (&rig.server.api, sized(110, 900));
    api.add_webhook("acme", json!({ "url": receiver.url, "rateLimit": 1000, "timeoutSeconds": 30 })).await;
    let offered = publish_steadily(api, "acme", 20, |count| count < events).await;
    assert_on_time("first attempts", receiver.first_lateness(&offered).await);
    rig.check_health().await;
}

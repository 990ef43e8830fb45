//! Whatever others' receivers and backlogs do, a healthy webhook's first attempts and retries are on time.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::join;

use super::timed::Timed;
use super::{Rig, assert_on_time, publish_batch, publish_steadily, sized};
use crate::server::Api;
use crate::{eventually, noise};

/// Long enough that a healthy webhook needs several requests at once.
const ANSWER_TIME: Duration = Duration::from_millis(200);
const RETRY_DELAY: Duration = Duration::from_secs(1);
const FAILS_ONE_IN: usize = 5;

/// Gives the tenant a healthy webhook, and times its events for as long as `goes_on`.
async fn witness(api: &Api, tenant: &str, goes_on: impl Fn() -> bool) {
    let reply = |id: &str, before| {
        let fails = before == 0 && id.parse().is_ok_and(|number: usize| number.is_multiple_of(FAILS_ONE_IN));
        (ANSWER_TIME, if fails { 500 } else { 200 })
    };
    let receiver = Timed::start(reply).await;
    let retry = json!({ "delaysSeconds": [RETRY_DELAY.as_secs()] });
    api.add_webhook(tenant, json!({ "url": receiver.url, "retry": retry })).await;
    let offered = publish_steadily(api, tenant, sized(5, 20), |count| count < 10 || goes_on()).await;

    let mut retries = Vec::new();
    for number in (0..offered.len()).step_by(FAILS_ONE_IN) {
        let times = receiver.arrivals(number, 2).await;
        retries.push((times[1] - times[0]).saturating_sub(ANSWER_TIME + RETRY_DELAY));
    }
    assert_on_time(&format!("{tenant}'s first attempts"), receiver.first_lateness(&offered).await);
    assert_on_time(&format!("{tenant}'s retries"), retries);
}

/// Times one tenant from before the load, and one that comes after it. At full size, that goes on until
/// requests have timed out and been retried.
async fn beside(rig: &Rig, load: impl Future) {
    let (api, is_over) = (&rig.server.api, &Cell::new(false));
    let load_then_newcomer = async {
        tokio::time::sleep(2 * ANSWER_TIME).await;
        load.await;
        let wait = async {
            tokio::time::sleep(Duration::from_secs(sized(1, 18))).await;
            is_over.set(true);
        };
        join!(wait, witness(api, "newcomer", || !is_over.get()));
    };
    join!(witness(api, "regular", || !is_over.get()), load_then_newcomer);
    rig.check_health().await;
}

/// Makes tenants with so many of this webhook each, and returns their ids.
async fn tenants(api: &Api, count: usize, webhooks: usize, webhook: Value) -> Vec<String> {
    let tenants: Vec<_> = (0..count).map(|number| format!("tenant-{number}")).collect();
    for_each(&tenants, async |tenant| {
        for _ in 0..webhooks {
            api.add_webhook(tenant, webhook.clone()).await;
        }
    })
    .await;
    tenants
}

async fn for_each(tenants: &[String], call: impl AsyncFn(&str)) {
    stream::iter(tenants).for_each_concurrent(4, |tenant| call(tenant)).await;
}

async fn publish_large(api: &Api, tenants: &[String], events: usize) {
    // Made once, since the witnesses run on this thread too.
    let event = bytes::Bytes::from(json!({ "event": "order.paid", "data": noise(1_000_000) }).to_string());
    for_each(tenants, async |tenant| {
        for _ in 0..events {
            let request = api.request(reqwest::Method::POST, &format!("/v1/tenants/{tenant}/events"));
            assert_eq!(request.body(event.clone()).send().await.unwrap().status(), 202);
        }
    })
    .await;
}

fn hanging_at(receiver: &Timed) -> Value {
    json!({ "url": receiver.url, "timeoutSeconds": sized(30, 10) })
}

#[tokio::test]
async fn rate_limited_webhooks_that_take_large_events_slowly() {
    for webhooks in [3, 20] {
        let (rig, slow) = (Rig::start().await, Timed::start(|_, _| (Duration::from_secs(4), 200)).await);
        let api = &rig.server.api;
        let tenants = tenants(api, 1, webhooks, json!({ "url": slow.url, "rateLimit": 100 })).await;
        beside(&rig, publish_large(api, &tenants, sized(20 / webhooks, 60))).await;
        assert!(slow.requests() >= webhooks);
    }
}

#[tokio::test]
async fn tenants_that_hang_on_large_events() {
    let (rig, hanging) = (Rig::start().await, Timed::hanging().await);
    let tenants = tenants(&rig.server.api, sized(7, 70), 1, hanging_at(&hanging)).await;
    beside(&rig, publish_large(&rig.server.api, &tenants, sized(2, 5))).await;
    assert!(hanging.requests() >= tenants.len());
}

#[tokio::test]
async fn many_tenants_that_hang_on_small_events() {
    let (rig, hanging) = (Rig::start().await, Timed::hanging().await);
    let api = &rig.server.api;
    let tenants = tenants(api, sized(120, 1200), 1, hanging_at(&hanging)).await;
    beside(&rig, for_each(&tenants, async |tenant| publish_batch(api, tenant, sized(5, 10)).await)).await;
    eventually("each has had a request", async || hanging.requests() >= tenants.len()).await;
}

#[tokio::test]
async fn ninety_nine_webhooks_of_the_same_tenant_that_hang() {
    let (rig, hanging) = (Rig::start().await, Timed::hanging().await);
    let api = &rig.server.api;
    let tenants = tenants(api, 1, 99, hanging_at(&hanging)).await;
    let end = std::time::Instant::now() + Duration::from_secs(sized(0, 18));
    witness(api, &tenants[0], || std::time::Instant::now() < end).await;
    assert!(hanging.requests() >= 99);
    rig.check_health().await;
}

#[tokio::test]
async fn a_tenant_with_a_hundred_webhooks_that_publishes_in_batches() {
    let (rig, quick) = (Rig::start().await, Timed::start(|_, _| (Duration::ZERO, 200)).await);
    let api = &rig.server.api;
    let tenants = tenants(api, 1, 100, json!({ "url": quick.url })).await;
    let load = async {
        let batches = vec![tenants[0].clone(); sized(1, 300)];
        for_each(&batches, async |tenant| publish_batch(api, tenant, 100).await).await;
    };
    beside(&rig, load).await;
    assert!(quick.requests() >= 100);
}

#[tokio::test]
async fn tenants_whose_receivers_refuse_everything_and_are_retried_each_second() {
    let (rig, failing) = (Rig::start().await, Timed::start(|_, _| (Duration::ZERO, 503)).await);
    let api = &rig.server.api;
    let webhook = json!({ "url": failing.url, "retry": { "delaysSeconds": vec![1; 50] } });
    let tenants = tenants(api, sized(10, 200), 1, webhook).await;
    beside(&rig, for_each(&tenants, async |tenant| publish_batch(api, tenant, sized(20, 100)).await)).await;
    assert!(failing.requests() >= tenants.len());
}

#[tokio::test]
async fn a_hundred_ordered_webhooks_with_a_backlog() {
    let (rig, quick) = (Rig::start().await, Timed::start(|_, _| (Duration::ZERO, 200)).await);
    let api = &rig.server.api;
    let tenants = tenants(api, 1, sized(20, 100), json!({ "url": quick.url, "ordered": true })).await;
    let batches = vec![tenants[0].clone(); sized(1, 20)];
    beside(&rig, for_each(&batches, async |tenant| publish_batch(api, tenant, sized(30, 100)).await)).await;
    assert!(quick.requests() >= 1);
}

#[tokio::test]
async fn tenants_that_all_resume_at_once_and_are_owed_many_events() {
    let (rig, quick) = (Rig::start().await, Timed::start(|_, _| (Duration::ZERO, 200)).await);
    let api = &rig.server.api;
    let webhook = json!({ "url": quick.url, "active": false });
    let tenants = tenants(api, sized(10, 200), 1, webhook).await;
    for _ in 0..sized(1, 5) {
        for_each(&tenants, async |tenant| publish_batch(api, tenant, sized(20, 100)).await).await;
    }
    let resume = async |tenant: &str| {
        let webhooks = format!("/v1/tenants/{tenant}/webhooks");
        let id = api.get(&webhooks).await["items"][0]["id"].take();
        api.post(&format!("{webhooks}/{}/resume", id.as_str().unwrap()), json!({})).await;
    };
    beside(&rig, join_all(tenants.iter().map(|tenant| resume(tenant)))).await;
    assert!(quick.requests() >= tenants.len());
}

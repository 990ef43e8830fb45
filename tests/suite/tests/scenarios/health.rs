//! Disabling webhooks, and the news in `_ops`.

use crate::prelude::*;

async fn news_names(w: &World) -> Value {
    column(&w.api.tenant("_ops").log().await, "event")
}

async fn fifty_410s_at_once_disable_the_webhook_once(w: &mut World) {
    w.add_workers(3);
    w.hook("h", json!({})).await;
    w.receiver.always("/h", status(410));
    w.api.publish_many(50).await;
    w.drain().await;

    let webhook = w.api.get("webhooks/h").await.is(200);
    assert!(webhook["active"] == false && text(&webhook["disabledReason"]).contains("410"), "{webhook}");
    let [disabled] = w.news("webhook.disabled").await.try_into().unwrap();
    assert_has(&disabled, json!({ "tenant": "acme", "webhookId": "h" }));
    let deliveries = w.api.deliveries("h").await;
    assert_eq!(column(&deliveries, "status"), json!(vec!["failed"; 50]));
    assert!(deliveries.iter().all(|delivery| delivery["attempts"].as_u64() <= Some(1)));

    let enabled = w.api.patch("webhooks/h", json!({ "active": true })).await.is(200);
    assert_has(&enabled, json!({ "active": true, "disabledReason": null }));
}

async fn the_compatible_profiles_never_disable(w: &mut World) {
    for profile in ["weave", "haystack", "weaveos", "polpo"] {
        let hook =
            w.hook(profile, merged(no_retries(), json!({ "profile": profile, "events": ["*"] }))).await;
        w.receiver.always(&hook.path, status(410));
    }
    for _ in 0..2 {
        w.api.publish_one().await;
        w.run_for(6 * DAY).await;
    }
    assert_eq!(column(&w.api.list("webhooks").await, "active"), json!(vec![true; 4]));
    assert_eq!(w.api.list("deliveries?status=failed").await.len(), 8);
}

/// Waits, sends one event that gets this status, and says whether the webhook is still active.
async fn active_after(w: &World, wait: u64, code: u16) -> bool {
    w.clock.advance(wait);
    w.receiver.always("/h", status(code));
    w.api.publish_one().await;
    w.settle().await;
    w.api.get("webhooks/h").await.is(200)["active"] == true
}

async fn five_days_of_failure_disable_a_standard_webhook(w: &mut World) {
    w.hook("h", no_retries()).await;
    assert!(active_after(w, DAY, 500).await);
    assert!(active_after(w, 5 * DAY - MINUTE, 500).await);
    assert!(!active_after(w, 2 * MINUTE, 500).await);
    assert_eq!(w.news("webhook.disabled").await.len(), 1);

    w.api.patch("webhooks/h", json!({ "active": true })).await.is(200);
    assert!(active_after(w, MINUTE, 500).await, "enabling starts the count again");
}

async fn a_success_starts_the_count_again_and_null_means_never(w: &mut World) {
    w.hook("h", merged(no_retries(), json!({ "disableAfterSeconds": 100 }))).await;
    for (wait, code) in [(0, 500), (90, 200), (90, 500), (90, 500)] {
        assert!(active_after(w, wait * SECOND, code).await);
    }
    w.api.patch("webhooks/h", json!({ "disableAfterSeconds": null })).await.is(200);
    assert!(active_after(w, 10 * DAY, 500).await);
    w.api.patch("webhooks/h", json!({ "disableAfterSeconds": 100 })).await.is(200);
    assert!(!active_after(w, 0, 500).await);
}

async fn failing_and_recovered_are_told_once_a_change(w: &mut World) {
    w.add_workers(2);
    w.hook("h", json!({})).await;
    for _ in 0..2 {
        w.receiver.always("/h", status(500));
        w.api.publish_many(12).await;
        w.run_for(10 * MINUTE).await;
        w.receiver.always("/h", status(200));
        w.drain().await;
    }
    let round = ["webhook.failing", "webhook.recovered"];
    assert_eq!(news_names(w).await, json!([round, round].concat()));
    assert_has(&w.news("webhook.recovered").await[0], json!({ "tenant": "acme", "webhookId": "h" }));
}

async fn news_is_published_once_when_its_work_repeats(w: &mut World) {
    w.hook("h", no_retries()).await;
    w.receiver.always("/h", status(500));
    w.api.publish_one().await;
    for _ in 0..6 {
        let records = w.take_records();
        w.fan_out(&[records.clone(), records].concat()).await;
        for message in w.take_messages() {
            w.work(std::slice::from_ref(&message)).await;
            w.work(&[message]).await;
        }
    }
    w.drain().await;
    assert_eq!(w.news("webhook.failing").await.len(), 1);
    let [failed] = w.news("delivery.failed").await.try_into().unwrap();
    let delivery = w.api.only_delivery("h").await;
    assert_has(&failed, json!({ "tenant": "acme", "webhookId": "h", "deliveryId": delivery["id"] }));
}

async fn operators_subscribe_to_ops_and_its_failures_publish_nothing(w: &mut World) {
    let ops = w.api.tenant("_ops");
    let pager = w.hook_of(&ops, "pager", json!({ "events": ["delivery.failed"] })).await;
    w.hook_of(&ops, "broken", no_retries()).await;
    w.receiver.script("/broken", &[status(500), status(410)]);
    w.hook("h", no_retries()).await;
    assert!(active_after(w, 0, 500).await);
    w.drain().await;

    let request = w.receiver.only("/pager");
    assert_signed(&request, &[&pager.secret]);
    assert_has(&request.json()["data"], json!({ "tenant": "acme", "webhookId": "h" }));
    assert_eq!(array(&news_names(w).await).len(), 2);
    ops.post("events", order_paid()).await.refused(400, "_ops");
}

async fn a_failed_test_leaves_the_webhook_as_it_is(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.always("/h", status(410));
    w.api.post("webhooks/h/test", json!({})).await.is(202);
    w.drain().await;
    assert_has(&w.api.get("webhooks/h").await.is(200), json!({ "active": true, "failingSince": null }));
    assert_eq!(news_names(w).await, json!([]));
}

async fn a_flaky_receiver_causes_no_alert(w: &mut World) {
    w.hook("h", json!({})).await;
    let mut requests = 0;
    let fails_one_in_four = move |_: &Request| {
        requests += 1;
        status(if requests % 4 == 0 { 500 } else { 200 })
    };
    w.receiver.decide("/h", Box::new(fails_one_in_four));
    for _ in 0..40 {
        w.api.publish_many(3).await;
        w.run_for(3 * SECOND).await;
    }
    w.drain().await;
    assert!(w.receiver.count("/h") > 150);
    assert_eq!(news_names(w).await, json!([]));
}

async fn an_alert_is_followed_up_whatever_is_edited_meanwhile(w: &mut World) {
    for id in ["mended", "deleted"] {
        let hook = w.hook(id, retries(&[30, 40, 3600])).await;
        w.receiver.always(&hook.path, status(500));
    }
    w.api.publish_one().await;
    w.run_for(50 * SECOND).await;
    assert_eq!(
        (news_names(w).await, &w.api.get("webhooks/mended").await.is(200)["state"]),
        (json!([]), &json!("healthy"))
    );
    w.run_for(MINUTE).await;
    assert_eq!(w.news("webhook.failing").await.len(), 2);

    let mended = w.api.patch("webhooks/mended", json!({ "url": w.receiver.url("/new") })).await.is(200);
    assert_eq!(mended["state"], "failing");
    w.api.delete("webhooks/deleted").await.is(204);
    w.drain().await;
    assert_eq!(column(&w.news("webhook.recovered").await, "webhookId"), json!(["mended"]));
    assert_eq!(column(&w.news("webhook.deleted").await, "webhookId"), json!(["deleted"]));
    assert_eq!(w.api.get("webhooks/mended").await.is(200)["state"], "healthy");
}

on_both_back_ends!(
    fifty_410s_at_once_disable_the_webhook_once,
    the_compatible_profiles_never_disable,
    five_days_of_failure_disable_a_standard_webhook,
    a_success_starts_the_count_again_and_null_means_never,
    failing_and_recovered_are_told_once_a_change,
    news_is_published_once_when_its_work_repeats,
    operators_subscribe_to_ops_and_its_failures_publish_nothing,
    a_failed_test_leaves_the_webhook_as_it_is,
    a_flaky_receiver_causes_no_alert,
    an_alert_is_followed_up_whatever_is_edited_meanwhile,
);

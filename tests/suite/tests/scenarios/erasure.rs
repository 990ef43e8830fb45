//! Erasing a payload, and erasing a tenant.

use crate::prelude::*;

/// Whether any item now in the table holds this text.
async fn stores(w: &World, text: &str) -> bool {
    w.table.contents().await.iter().any(|item| readable(item).contains(text))
}

async fn an_erased_payload_reads_as_null_and_leaves_the_store(w: &mut World) {
    w.hook("done", json!({})).await;
    w.hook("retrying", json!({})).await;
    w.hook("line", json!({ "ordered": true })).await;
    w.receiver.always("/done", status(200).body(b"echo: personal"));
    for path in ["/retrying", "/line"] {
        w.receiver.script(path, &[status(500).body(b"echo: personal")]);
    }
    w.api.publish(json!({ "event": "e", "data": "personal", "eventId": "one" })).await;
    w.settle().await;
    let done = w.api.only_delivery("done").await;
    w.api.act_on(&done, "redeliver").await.is(202);
    w.settle().await;
    assert!(stores(w, "personal").await);

    for _ in 0..2 {
        w.another_api().delete("events/1/data").await.is(204);
    }
    assert_has(&w.api.get("events/1").await.is(200), json!({ "eventId": "one", "data": null }));
    assert_eq!(column(&w.api.log().await, "data"), json!([null]));
    w.api.act_on(&done, "redeliver").await.refused(409, "erased");
    w.drain().await;

    assert!(!stores(w, "personal").await);
    assert_eq!(w.api.delivery(&done["id"]).await["status"], "delivered");
    for id in ["retrying", "line"] {
        assert_has(&w.api.only_delivery(id).await, json!({ "status": "failed", "attempts": 1 }));
    }
    w.api.publish_one().await;
    w.settle().await;
    assert_eq!(w.receiver.seqs("/line"), [1, 2]);
    w.api.delete("events/9/data").await.refused(404, "");
}

async fn a_large_payload_erased_before_fan_out_is_never_sent(w: &mut World) {
    w.hook("h", json!({})).await;
    w.api.publish(json!({ "event": "e", "data": noise(900_000) })).await;
    w.api.delete("events/1/data").await.is(204);
    w.drain().await;
    assert_eq!(w.receiver.count("/h"), 0);
    assert_eq!(w.api.only_delivery("h").await["status"], "failed");
    assert!(w.table.contents().await.iter().map(|item| item.body.len()).sum::<usize>() < 10_000);
}

async fn an_answer_that_comes_after_the_erasure_is_erased_too(w: &mut World) {
    w.hook("h", json!({})).await;
    let gate = Gate::default();
    w.receiver.script("/h", &[Reply::Held(gate.clone(), Box::new(status(200).body(b"echo: personal")))]);
    w.api.publish(json!({ "event": "e", "data": "personal" })).await;
    let erase = async { drop(w.api.delete("events/1/data").await.is(204)) };
    gate.interrupt(w.settle().boxed_local(), erase.boxed_local()).await;
    w.drain().await;
    assert!(!stores(w, "personal").await);
}

async fn an_erased_tenant_leaves_nothing_and_harms_no_neighbour(w: &mut World) {
    let neighbour = w.api.tenant("acme2");
    w.hook_of(&neighbour, "neighbour", json!({})).await;
    neighbour.publish_one().await;
    w.drain().await;
    let before: Vec<_> = w.table.contents().await.into_iter().map(|item| item.key).collect();

    w.hook("h", json!({ "ordered": true })).await;
    w.hook("deleted", json!({ "events": ["large"] })).await;
    w.api.token(json!({ "scopes": ["read"] })).await;
    w.api.publish(json!({ "event": "large", "data": noise(50_000), "eventId": "e", "tags": ["t"] })).await;
    w.api.publish_many(110).await;
    w.api.post("webhooks/h/test", json!({})).await.is(202);
    w.drain().await;
    w.api.act_on(&w.api.only_delivery("deleted").await, "redeliver").await.is(202);
    w.drain().await;
    w.api.delete("webhooks/deleted").await.is(204);

    let job = w.api.delete("").await.is(202);
    w.drain().await;
    assert_has(&w.api.job(&job).await, json!({ "kind": "erase", "status": "done", "found": 111 }));
    w.api.get("").await.refused(404, "");
    assert_eq!(column(&w.api.list("/v1/tenants").await, "id"), json!(["acme2"]));
    // The catalog's note of an event name belongs to no tenant, and the job holds only an id and a count.
    let left = w.table.contents().await.into_iter().filter(|item| !before.contains(&item.key));
    let left = left.filter(|item| !item.key.sort.ends_with("large")).map(|item| readable(&item));
    let left: Vec<_> = left.filter(|text| !text.contains(r#""status":"done","found":111"#)).collect();
    assert_eq!(left, [""; 0]);
    assert_eq!((neighbour.log().await.len(), neighbour.deliveries("neighbour").await.len()), (1, 1));
}

async fn nothing_of_an_erased_tenant_reaches_a_new_one_of_the_same_id(w: &mut World) {
    let old = json!({ "event": "old", "data": 0, "eventId": "same", "tags": ["t"] });
    w.api.put("", json!({ "name": "Old", "profile": "weaveos" })).await.is(200);
    w.hook("h", json!({})).await;
    let token = w.api.token(json!({ "scopes": ["admin", "publish"] })).await;
    w.subscribe("old", &token, 0).await;
    w.receiver.script("/h", &[status(500)]);
    w.api.bearer(&token).publish(old.clone()).await;
    w.settle().await;
    let delivery = w.api.only_delivery("h").await;
    w.api.publish(json!({ "event": "old", "data": "not fanned out yet" })).await;

    // Another instance erases it, so this one's caches still know the old tenant.
    w.another_api().delete("").await.is(202);
    w.api.bearer(&token).get("events").await.refused(401, "");
    w.api.bearer(&token).post("events", order_paid()).await.refused(401, "");
    assert_eq!(w.api.publish(merged(old, json!({ "event": "new" }))).await, 1);
    w.hook("h", json!({})).await;
    w.api.publish_one().await;
    w.drain().await;

    assert_eq!(column(&w.api.log().await, "event"), json!(["new", "order.paid"]));
    assert_eq!(array(&w.api.get("events?tag=t").await.is(200)["events"]).len(), 1);
    assert_eq!((w.receiver.count("/h"), w.receiver.last("/h").json()["seq"].as_u64()), (2, Some(2)));
    assert_eq!((w.api.list("deliveries").await.len(), w.api.list("tokens").await.len()), (1, 0));
    w.api.get(&format!("deliveries/{}", text(&delivery["id"]))).await.refused(404, "");
    w.api.bearer(&token).get("events").await.refused(401, "");
    assert!(
        w.gateway.is_closed("old") && w.gateway.events("old").iter().all(|entry| entry["event"] == "old")
    );
}

async fn a_draining_tenant_is_erased_after_its_deliveries_end(w: &mut World) {
    w.hook("h", retries(&[600])).await;
    w.hook("line", json!({ "ordered": true })).await;
    w.receiver.fail_seq("/h", 1, 1);
    w.api.publish_one().await;
    w.settle().await;
    w.api.publish_one().await;
    w.api.delete("?drain=true").await.is(202);
    w.api.post("events", order_paid()).await.refused(409, "erased");

    w.run_for(5 * MINUTE).await;
    assert_eq!(w.api.list("deliveries?status=pending").await.len(), 1);
    w.drain().await;
    assert_eq!((w.receiver.seqs("/h"), w.receiver.seqs("/line")), (vec![1, 2, 1], vec![1, 2]));
    w.api.get("").await.refused(404, "");
    assert_eq!(w.api.publish_one().await, 1);
}

async fn draining_waits_for_an_event_whose_record_is_late(w: &mut World) {
    w.hook("h", json!({})).await;
    w.api.publish_one().await;
    let late = w.take_records();
    w.api.delete("?drain=true").await.is(202);
    w.run_for(20 * MINUTE).await;
    w.fan_out(&late).await;
    w.drain().await;
    assert_eq!(w.receiver.count("/h"), 1);
    w.api.get("").await.refused(404, "");
}

async fn work_that_was_under_way_leaves_nothing_of_an_erased_tenant(w: &mut World) {
    w.hook("under-way", json!({})).await;
    let attempt = w.receiver.hold_next("/under-way");
    w.api.publish_one().await;
    let erase = async {
        w.api.delete("").await.is(202);
        w.run_for(10 * SECOND).await;
    };
    let erase_during_a_publish = async {
        let publish = w.api.post("events", json!({ "event": "order.paid", "data": "personal" }));
        assert!(w.table.stall_next_event().interrupt(publish, erase.boxed_local()).await.status < 500);
    };
    attempt.interrupt(w.settle().boxed_local(), erase_during_a_publish.boxed_local()).await;
    w.drain().await;
    assert!(!stores(w, "personal").await && !stores(w, "under-way").await);
}

async fn repeating_an_event_does_not_bring_its_erased_payload_back(w: &mut World) {
    let event = json!({ "event": "e", "data": "personal", "eventId": "one" });
    let first = w.api.post("events", event.clone()).await.is(202);
    w.api.delete("events/1/data").await.is(204);
    assert_eq!(w.api.post("events", event).await.is(200), first);
    w.drain().await;
    assert!(!stores(w, "personal").await);
}

async fn a_large_publish_from_a_stale_instance_leaves_nothing_under_the_erased_tenant(w: &mut World) {
    w.api.publish_one().await;
    w.api.publish_one().await;
    w.another_api().delete("").await.is(202);
    w.drain().await;
    w.api.publish(json!({ "event": "e", "data": noise(200_000) })).await;
    w.api.delete("").await.is(202);
    w.drain().await;
    assert!(w.table.contents().await.iter().map(|item| item.body.len()).sum::<usize>() < 10_000);
}

async fn draining_sends_all_that_is_still_queued_however_long_that_takes(w: &mut World) {
    w.hook("h", json!({ "maxConcurrency": 1 })).await;
    w.receiver.take_time("/h", 40 * SECOND);
    let seqs = w.api.publish_many(120).await;
    w.fan_out_all().await;
    let still_queued = w.take_messages();
    let job = w.api.delete("?drain=true").await.is(202);
    w.drain().await;
    assert!(w.receiver.last("/h").at > START + HOUR);
    w.work(&still_queued).await;
    assert_eq!(w.receiver.sorted_seqs("/h"), seqs);
    assert_eq!(w.api.job(&job).await["status"], "done");
    w.api.get("").await.refused(404, "");
}

async fn a_paused_webhook_and_a_drain_exclude_each_other(w: &mut World) {
    w.hook("h", json!({ "paused": true })).await;
    assert_eq!(w.api.delete("?drain=true").await.refused(409, "paused")["code"], "webhook_paused");
    w.api.patch("webhooks/h", json!({ "paused": false })).await.is(200);
    w.api.delete("?drain=true").await.is(202);
    w.api.patch("webhooks/h", json!({ "paused": true })).await.refused(409, "erased");
}

async fn a_publish_that_stalls_through_a_whole_drain_is_refused(w: &mut World) {
    w.hook("h", json!({})).await;
    let draining = async {
        w.api.delete("?drain=true").await.is(202);
        // As if the drain had read the log's counter just before the publisher took its number.
        w.table.hide_once(|key| key.partition.starts_with("n/"));
        w.run_for(25 * SECOND).await;
        w.api.get("").await.refused(404, "");
    };
    let publishing = Box::pin(w.api.post("events", order_paid()));
    w.table.stall_next_event().interrupt(publishing, Box::pin(draining)).await.refused(409, "erased");
}

on_both_back_ends!(
    a_publish_that_stalls_through_a_whole_drain_is_refused,
    an_erased_payload_reads_as_null_and_leaves_the_store,
    a_large_payload_erased_before_fan_out_is_never_sent,
    an_answer_that_comes_after_the_erasure_is_erased_too,
    an_erased_tenant_leaves_nothing_and_harms_no_neighbour,
    nothing_of_an_erased_tenant_reaches_a_new_one_of_the_same_id,
    a_draining_tenant_is_erased_after_its_deliveries_end,
    draining_waits_for_an_event_whose_record_is_late,
    work_that_was_under_way_leaves_nothing_of_an_erased_tenant,
    repeating_an_event_does_not_bring_its_erased_payload_back,
    a_large_publish_from_a_stale_instance_leaves_nothing_under_the_erased_tenant,
    draining_sends_all_that_is_still_queued_however_long_that_takes,
    a_paused_webhook_and_a_drain_exclude_each_other,
);

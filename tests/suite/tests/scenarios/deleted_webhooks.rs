//! The deliveries of deleted webhooks stay in the tenant's lists, and do not slow them down.

use hookwell_shared::store::layout;

use crate::prelude::*;

const REUSED_ID: &str = "webhookId=passing3";

/// The rows allowed do not depend on it. `DELETED_WEBHOOKS=5000` takes minutes in a debug build.
fn many() -> usize {
    std::env::var("DELETED_WEBHOOKS").map_or(500, |count| count.parse().unwrap())
}

/// Creates and deletes webhooks, ten at a time. Each ten get an event if `with_deliveries`.
async fn churn(w: &World, count: usize, with_deliveries: bool) {
    let ids: Vec<_> = (0..10).map(|n| format!("passing{n}")).collect();
    for _ in 0..count / ids.len() {
        for id in &ids {
            w.hook(id, json!({ "events": ["passing"] })).await;
        }
        if with_deliveries {
            w.api.publish(json!({ "event": "passing", "data": {} })).await;
            w.settle().await;
        }
        for id in &ids {
            w.api.delete(&format!("webhooks/{id}")).await.is(204);
        }
        w.settle().await;
    }
}

async fn rows_for(w: &World, work: impl Future<Output = ()>) -> usize {
    let before = w.table.rows_read();
    work.await;
    w.table.rows_read() - before
}

/// The rows that each kind of list, an erasure and a repair read.
async fn costs(w: &World, old_cursor: &str) -> Vec<(String, usize)> {
    let mut costs = Vec::new();
    let from_old = format!("before={old_cursor}");
    for query in
        ["", "status=delivered", "status=failed", "webhookId=kept", REUSED_ID, "eventId=old", &from_old]
    {
        let list = async { drop(w.api.get(&format!("deliveries?limit=5&{query}")).await.is(200)) };
        costs.push((query.to_owned(), rows_for(w, list).await));
    }

    let seq = w.api.publish_one().await;
    w.drain().await;
    let erase = async {
        w.api.delete(&format!("events/{seq}/data")).await.is(204);
        w.drain().await;
    };
    costs.push(("erasing a payload".into(), rows_for(w, erase).await));
    w.clock.advance(HOUR);
    let repair = async {
        w.api.post("/v1/repair", json!({ "since": rfc3339(w.clock.millis()) })).await.is(202);
        w.drain().await;
    };
    costs.push(("repair".into(), rows_for(w, repair).await));
    costs
}

async fn many_deletions_slow_nothing(w: &mut World, count: usize, with_deliveries: bool) {
    w.hook("kept", json!({ "events": ["order.paid"] })).await;
    w.api.publish_many(10).await;
    w.api.publish(merged(order_paid(), json!({ "eventId": "old" }))).await;
    w.drain().await;
    let old_cursor = text(&w.api.deliveries("kept").await[0]["id"]).to_owned();
    let before = costs(w, &old_cursor).await;

    churn(w, count, with_deliveries).await;
    for ((what, before), (_, after)) in before.into_iter().zip(costs(w, &old_cursor).await) {
        // An orphan takes two rows, its index's and its own, and the longer log a few more to search.
        // Those of one id are picked out of a hundred.
        let allowance = if what == REUSED_ID { 350 } else { 40 };
        assert!(after <= before + allowance, "{what}: {before} rows before, and {after} after");
    }
    let orphans = if with_deliveries { count } else { 0 };
    assert_eq!(w.api.list("deliveries?limit=100").await.len(), 13 + orphans);
    assert_eq!(w.api.list(&format!("deliveries?limit=100&{REUSED_ID}")).await.len(), orphans / 10);
}

#[test]
fn many_deleted_webhooks_without_deliveries_slow_nothing() {
    run(Kind::Embedded, |w| many_deletions_slow_nothing(w, many(), false).boxed_local());
}

#[test]
fn many_deleted_webhooks_with_deliveries_slow_nothing() {
    run(Kind::Embedded, |w| many_deletions_slow_nothing(w, many(), true).boxed_local());
}

/// The stand-in for DynamoDB slows down with every write that it has seen.
#[test]
fn sixty_deleted_webhooks_slow_nothing_on_dynamodb() {
    run(Kind::DynamoDb, |w| many_deletions_slow_nothing(w, 60, true).boxed_local());
}

async fn all_lists(w: &World) -> Vec<Value> {
    let mut lists = Vec::new();
    for filter in ["", "webhookId=h", "webhookId=other", "eventId=e2", "eventId=e2&webhookId=h"] {
        for status in ["", "delivered", "failed", "pending"] {
            lists.push(w.api.list(&format!("deliveries?limit=2&{filter}&status={status}")).await.into());
        }
    }
    lists
}

async fn a_deletion_changes_no_list(w: &mut World) {
    w.hook("other", json!({})).await;
    w.hook("h", no_retries()).await;
    w.receiver.fail_seq("/h", 2, 1);
    for id in ["e1", "e2", "e3", "e4", "e5"] {
        w.api.publish(merged(order_paid(), json!({ "eventId": id }))).await;
    }
    w.drain().await;
    w.api.act_on(&w.api.list("deliveries?status=failed").await[0], "redeliver").await.is(202);
    w.drain().await;
    let lists = all_lists(w).await;
    assert_eq!(array(&lists[0]).len(), 11);

    w.api.delete("webhooks/h").await.is(204);
    w.hook("h", json!({})).await;
    assert_eq!(all_lists(w).await, lists, "before its deliveries are indexed");
    w.settle().await;
    assert_eq!(all_lists(w).await, lists, "once they are");
    w.drain().await;
    assert_eq!(all_lists(w).await, lists, "once the job has ended");
    assert_eq!(w.api.deliveries("h").await.len(), 0);
    assert_eq!(w.api.list("deliveries?webhookId=no%0Asuch").await.len(), 0);
}

async fn a_message_that_comes_long_after_the_deletion_leaves_a_listed_failure(w: &mut World) {
    w.hook("h", json!({})).await;
    w.api.publish_one().await;
    w.fan_out_all().await;
    let late = w.take_messages();
    // So old an event is not one that the deletion looks for in the log.
    w.clock.advance(2 * DAY);
    w.api.delete("webhooks/h").await.is(204);
    w.drain().await;
    w.work(&late).await;
    let listed = w.api.list("deliveries").await;
    assert_eq!(
        (column(&listed, "status"), column(&listed, "url")),
        (json!(["failed"]), json!([w.receiver.url("/h")]))
    );
}

async fn a_delivery_that_was_being_created_at_the_deletion_is_erased_and_listed(w: &mut World) {
    use hookwell_shared::ports::{Condition, Table, Write};

    w.hook("h", json!({})).await;
    w.receiver.always("/h", status(200).body(b"an echo"));
    let seq = w.api.publish_one().await;
    w.drain().await;
    w.clock.advance(2 * DAY);
    // Takes its record away until the job's first pass is over.
    let mut records = w.table.contents().await;
    let record = records.extract_if(.., |item| layout::delivery_at(&item.key).is_some()).next().unwrap();
    assert!(readable(&record).contains("an echo"));
    w.table.write(vec![Write::Delete(record.key.clone(), Condition::Always)]).await.unwrap();
    w.api.delete("webhooks/h").await.is(204);
    w.settle().await;
    w.table.write(vec![Write::Put(record, Condition::Absent)]).await.unwrap();

    w.api.delete(&format!("events/{seq}/data")).await.is(204);
    assert!(w.table.contents().await.iter().all(|item| !readable(item).contains("an echo")));
    w.drain().await;
    assert_eq!(seqs_of(&w.api.list("deliveries").await), [seq]);
}

async fn erasing_a_payload_reaches_a_webhook_that_was_deleted_long_ago(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.always("/h", status(200).body(b"an echo"));
    let seq = w.api.publish_one().await;
    w.drain().await;
    w.api.delete("webhooks/h").await.is(204);
    w.drain().await;
    let echoes =
        async || w.table.contents().await.iter().filter(|it| readable(it).contains("an echo")).count();
    assert_eq!(echoes().await, 1);
    w.api.delete(&format!("events/{seq}/data")).await.is(204);
    assert_eq!(echoes().await, 0);
    w.drain().await;
}

on_both_back_ends!(
    a_deletion_changes_no_list,
    a_message_that_comes_long_after_the_deletion_leaves_a_listed_failure,
    a_delivery_that_was_being_created_at_the_deletion_is_erased_and_listed,
    erasing_a_payload_reaches_a_webhook_that_was_deleted_long_ago,
);

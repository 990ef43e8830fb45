//! A bad day: a lost stream, a purged queue, a restored backup, an outage and dead letters.

use hookwell_shared::ports::{Condition, Item, Key, Received, Table, Write};

use crate::prelude::*;

const KINDS: [&str; 3] = ["/plain", "/ordered", "/limited"];

async fn one_webhook_of_each_kind(w: &World) {
    w.hook("plain", json!({})).await;
    w.hook("ordered", json!({ "ordered": true })).await;
    w.hook("limited", json!({ "rateLimit": 5 })).await;
}

async fn repair(w: &World, since: u64) {
    w.api.post("/v1/repair", json!({ "since": rfc3339(since) })).await.is(202);
    w.drain().await;
}

async fn assert_all_delivered(w: &World, requests: &[u64]) {
    for path in KINDS {
        assert_eq!(w.receiver.sorted_seqs(path), requests, "{path}");
    }
    assert!(w.receiver.seqs("/ordered").is_sorted());
    assert_eq!(distinct(&column(&w.api.list("deliveries").await, "status")), 1);
}

async fn repair_cures_a_lost_stream(w: &mut World) {
    one_webhook_of_each_kind(w).await;
    let other = w.api.tenant("other");
    w.hook_of(&other, "other", json!({})).await;
    w.api.publish_one().await;
    w.drain().await;

    w.clock.advance(HOUR);
    let outage = w.clock.millis();
    w.api.publish_many(3).await;
    other.publish_one().await;
    w.take_records();
    w.run_for(2 * DAY).await;
    assert_eq!(w.receiver.count("/plain"), 1);

    for _ in 0..2 {
        repair(w, outage - SECOND).await;
        assert_all_delivered(w, &[1, 2, 3, 4]).await;
        assert_eq!(w.receiver.count("/other"), 1);
    }
}

async fn repair_cures_a_purged_queue(w: &mut World) {
    one_webhook_of_each_kind(w).await;
    KINDS.iter().for_each(|path| w.receiver.fail_seq(path, 1, 1));
    w.api.publish_one().await;
    w.settle().await;
    w.api.publish_many(2).await;
    w.fan_out_all().await;
    w.purge_queue();
    w.run_for(HOUR).await;
    assert_eq!(w.receiver.count("/plain"), 1);

    repair(w, START - SECOND).await;
    assert_all_delivered(w, &[1, 1, 2, 3]).await;
}

async fn repair_cures_a_restored_backup(w: &mut World) {
    one_webhook_of_each_kind(w).await;
    w.api.publish_one().await;
    w.drain().await;
    KINDS.iter().for_each(|path| w.receiver.fail_seq(path, 2, 1));
    w.api.publish_one().await;
    w.run_for(2 * SECOND).await;
    w.api.publish_one().await;
    let backup = w.table.contents().await;
    w.take_records();
    w.api.publish_one().await;

    // A restored table comes with an empty stream and empty queues.
    let emptying =
        w.table.contents().await.into_iter().map(|item| Write::Delete(item.key, Condition::Always));
    for write in emptying.chain(backup.into_iter().map(|item| Write::Put(item, Condition::Always))) {
        w.table.write(vec![write]).await.unwrap();
    }
    w.take_records();
    w.purge_queue();
    w.clock.advance(HOUR);
    w.restart(|_| ());

    repair(w, START - SECOND).await;
    assert_all_delivered(w, &[1, 2, 2, 3]).await;
    assert_eq!(w.api.publish_one().await, 4);
    w.drain().await;
    assert_all_delivered(w, &[1, 2, 2, 3, 4]).await;
}

async fn repair_leaves_a_healthy_system_alone(w: &mut World) {
    w.hook("dead", no_retries()).await;
    w.hook("retrying", retries(&[3600, 3600])).await;
    w.hook("paused", json!({ "active": false })).await;
    w.hook("widened", json!({ "events": [] })).await;
    w.receiver.always("/dead", status(500));
    w.receiver.always("/retrying", status(500));
    w.api.publish_one().await;
    w.run_for(10 * MINUTE).await;
    w.api.patch("webhooks/paused", json!({ "active": true })).await.is(200);
    w.api.patch("webhooks/widened", json!({ "events": ["*"] })).await.is(200);

    repair(w, START - SECOND).await;
    assert_eq!(
        ["/dead", "/retrying", "/paused", "/widened"].map(|path| w.receiver.count(path)),
        [1, 3, 0, 0]
    );
    assert!(w.receiver.requests("/retrying")[1].at >= START + 54 * MINUTE);
}

async fn work_that_meets_an_outage_fails_and_succeeds_when_it_comes_again(w: &mut World) {
    w.errors_expected = true;
    one_webhook_of_each_kind(w).await;
    w.api.publish_many(2).await;
    let records = w.take_records();
    w.table.set_down(true);
    assert_eq!(w.try_fan_out(&records).await.len(), records.len());
    w.table.set_down(false);
    w.fan_out(&records).await;

    let messages = w.take_messages();
    w.table.set_down(true);
    assert_eq!(w.try_work(&messages).await.len(), messages.len());
    w.table.set_down(false);
    w.work(&messages).await;
    w.drain().await;
    assert_all_delivered(w, &[1, 2]).await;
}

fn dead(messages: Vec<Received>) -> Vec<Received> {
    messages.into_iter().map(|message| Received { dead_letter: true, ..message }).collect()
}

async fn a_dead_letter_is_driven_again(w: &mut World) {
    w.errors_expected = true;
    one_webhook_of_each_kind(w).await;
    w.api.publish_one().await;
    w.fan_out_all().await;
    w.work(&dead(w.take_messages())).await;
    w.drain().await;
    assert_all_delivered(w, &[1]).await;
}

async fn a_message_that_keeps_dying_fails_its_delivery(w: &mut World) {
    w.errors_expected = true;
    one_webhook_of_each_kind(w).await;
    w.api.publish_one().await;
    w.restart_with_master_key("a master key under which no secret can be read");
    for _ in 0..200 {
        w.fan_out_all().await;
        w.skip_to_next_message();
        for message in w.take_messages().chunks(1) {
            if !w.try_work(message).await.is_empty() {
                w.work(&dead(message.to_vec())).await;
            }
        }
    }
    assert!(!w.skip_to_next_message(), "it is driven for ever");
    assert_eq!(column(&w.api.list("deliveries").await, "status"), json!(vec!["failed"; 3]));
    w.drain().await;
}

async fn repair_finds_events_from_before_an_edit_of_the_patterns(w: &mut World) {
    one_webhook_of_each_kind(w).await;
    w.api.publish_many(2).await;
    w.take_records();
    w.clock.advance(HOUR);
    for path in KINDS {
        w.api.patch(&format!("webhooks{path}"), json!({ "events": ["order.*", "user.*"] })).await.is(200);
    }
    repair(w, START - SECOND).await;
    assert_all_delivered(w, &[1, 2]).await;
}

async fn repair_finishes_an_erasure_whose_message_was_lost(w: &mut World) {
    let stored = async || w.table.contents().await.iter().any(|item| readable(item).contains("personal"));
    w.api.publish(json!({ "event": "e", "data": "personal" })).await;
    w.api.delete("").await.is(202);
    w.fan_out_all().await;
    w.purge_queue();
    w.run_for(HOUR).await;
    assert!(stored().await);
    repair(w, START).await;
    assert!(!stored().await);
}

async fn repair_on_a_busy_system_sends_nothing_twice(w: &mut World) {
    one_webhook_of_each_kind(w).await;
    let gate = w.receiver.hold_next("/plain");
    w.api.publish_one().await;
    w.fan_out_all().await;
    let (first, repair_meanwhile) = (w.take_messages(), async {
        w.api.publish_many(3).await;
        w.fan_out_all().await;
        let queued = w.take_messages();
        w.api.post("/v1/repair", json!({ "since": rfc3339(START) })).await.is(202);
        w.settle().await;
        w.work(&queued).await;
    });
    gate.interrupt(w.work(&first).boxed_local(), repair_meanwhile.boxed_local()).await;
    w.drain().await;
    assert_all_delivered(w, &[1, 2, 3, 4]).await;
}

async fn the_sweep_finds_backlogs_and_jobs_whose_messages_were_lost(w: &mut World) {
    one_webhook_of_each_kind(w).await;
    KINDS.iter().for_each(|path| w.receiver.fail_seq(path, 1, 1));
    w.api.publish_one().await;
    w.settle().await;
    let job = w.api.post("webhooks/plain/recover", json!({ "dryRun": true })).await.is(202);
    w.take_records();
    w.purge_queue();
    w.run_for(MINUTE).await;
    w.wake_overdue().await;
    w.settle().await;
    assert_all_delivered(w, &[1, 1]).await;
    assert_eq!(w.api.job(&job).await["status"], "done");
}

async fn a_job_that_keeps_failing_shows_as_failed_and_repair_runs_it_again(w: &mut World) {
    w.errors_expected = true;
    w.hook("h", json!({ "ordered": true, "active": false })).await;
    w.api.publish_one().await;
    w.drain().await;
    let event = w.table.contents().await.into_iter().find(|item| item.announce).unwrap();
    let put = async |item| assert!(w.table.write(vec![Write::Put(item, Condition::Always)]).await.unwrap());
    put(Item { body: "damaged".into(), ..event.clone() }).await;

    let job = w.api.post("webhooks/h/resume", json!({})).await.is(202);
    w.run_for(HOUR).await;
    assert_eq!(w.api.job(&job).await["status"], "running");
    w.run_for(2 * HOUR).await;
    assert_eq!(w.api.job(&job).await["status"], "failed");
    assert_eq!(column(&w.api.list("/v1/jobs/failed").await, "id"), json!([job["job"]["id"]]));

    put(event).await;
    repair(w, START).await;
    assert_has(&w.api.job(&job).await, json!({ "status": "done", "found": 1 }));
    assert_eq!((w.receiver.seqs("/h"), w.api.list("/v1/jobs/failed").await), (vec![1], vec![]));
}

async fn an_entry_that_is_seen_before_its_record_is_not_lost(w: &mut World) {
    w.hook("h", json!({ "rateLimit": 5 })).await;
    w.api.publish_one().await;
    w.fan_out_all().await;
    w.work(&w.take_messages()).await;
    w.table.hide_once(|key| key.partition.starts_with("d/"));
    w.drain().await;
    assert_eq!((w.receiver.count("/h"), w.table.is_hiding()), (1, false));
}

async fn repair_mends_a_backup_that_holds_half_a_transaction(w: &mut World) {
    for id in ["no-entry", "no-record"] {
        w.hook(id, json!({ "ordered": true, "paused": true })).await;
    }
    w.api.publish_one().await;
    w.settle().await;
    let is_lost =
        |key: &Key| match key.partition.split('/').nth(2).is_some_and(|number| number.ends_with('1')) {
            true => key.sort.starts_with("b/"),
            false => key.partition.starts_with("d/"),
        };
    let lost: Vec<_> = w.table.contents().await.into_iter().map(|item| item.key).filter(is_lost).collect();
    assert_eq!(lost.len(), 2);
    for key in lost {
        w.table.write(vec![Write::Delete(key, Condition::Always)]).await.unwrap();
    }
    for id in ["no-entry", "no-record"] {
        w.api.patch(&format!("webhooks/{id}"), json!({ "paused": false })).await.is(200);
    }
    w.drain().await;
    repair(w, START).await;
    assert_eq!((w.receiver.count("/no-entry"), w.receiver.count("/no-record")), (1, 1));
}

on_both_back_ends!(
    repair_cures_a_lost_stream,
    repair_cures_a_purged_queue,
    repair_cures_a_restored_backup,
    repair_leaves_a_healthy_system_alone,
    work_that_meets_an_outage_fails_and_succeeds_when_it_comes_again,
    a_dead_letter_is_driven_again,
    a_message_that_keeps_dying_fails_its_delivery,
    repair_finds_events_from_before_an_edit_of_the_patterns,
    repair_finishes_an_erasure_whose_message_was_lost,
    repair_on_a_busy_system_sends_nothing_twice,
    the_sweep_finds_backlogs_and_jobs_whose_messages_were_lost,
    a_job_that_keeps_failing_shows_as_failed_and_repair_runs_it_again,
    an_entry_that_is_seen_before_its_record_is_not_lost,
    repair_mends_a_backup_that_holds_half_a_transaction,
);

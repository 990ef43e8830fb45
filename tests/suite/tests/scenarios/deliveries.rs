//! Delivery lists and attempt logs; redelivering, cancelling and testing.

use crate::prelude::*;

async fn a_delivery_tells_its_story(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.script("/h", &[status(503).body(b"<b>busy</b>")]);
    w.api.publish(merged(order_paid(), json!({ "eventId": "e1" }))).await;
    w.settle().await;

    let pending = w.api.only_delivery("h").await;
    assert_uuid(&pending["id"]);
    let url = w.receiver.url("/h");
    assert_has(
        &pending,
        json!({ "webhookId": "h", "url": url, "eventId": "e1", "event": "order.paid", "seq": 1 }),
    );
    assert_has(
        &pending,
        json!({ "status": "pending", "attempts": 1, "lastStatusCode": 503, "deliveredAt": null }),
    );
    assert_eq!(millis_of(&pending["createdAt"]), START);
    let failure = &pending["attemptLog"][0];
    assert_has(
        failure,
        json!({ "attempt": 1, "status": "failed", "statusCode": 503, "responseBody": "<b>busy</b>" }),
    );
    assert_has(failure, json!({ "nextAttemptAt": pending["nextAttemptAt"], "error": pending["lastError"] }));
    assert_eq!(failure["requestHeaders"]["webhook-id"], "e1");

    w.receiver.take_time("/h", 120);
    w.drain().await;
    let delivered = w.api.only_delivery("h").await;
    assert_has(
        &delivered,
        json!({ "id": pending["id"], "status": "delivered", "attempts": 2, "lastStatusCode": 200 }),
    );
    assert_eq!(delivered.get("nextAttemptAt"), Some(&Value::Null));
    let sent = w.receiver.last("/h").at;
    assert!((sent..=sent + 120).contains(&millis_of(&delivered["deliveredAt"])));
    assert_eq!(delivered["attemptLog"][0], *failure);
    let success = json!({ "attempt": 2, "status": "delivered", "durationMs": 120, "requestHeaders": null });
    assert_has(&delivered["attemptLog"][1], success);
}

async fn lists_filter_by_status_webhook_and_event(w: &mut World) {
    for (id, fields, code) in
        [("good", json!({}), 200), ("dead", no_retries(), 500), ("late", json!({}), 500)]
    {
        w.receiver.always(&w.hook(id, fields).await.path, status(code));
    }
    for id in ["e1", "e2"] {
        w.api.publish(merged(order_paid(), json!({ "eventId": id }))).await;
        w.clock.advance(10);
    }
    w.settle().await;

    for (list, expected) in [
        ("deliveries?status=delivered", "good e2, good e1"),
        ("deliveries?status=failed", "dead e2, dead e1"),
        ("deliveries?status=pending&limit=1", "late e2, late e1"),
        ("deliveries?webhookId=dead", "dead e2, dead e1"),
        ("deliveries?webhookId=dead&status=pending", ""),
        ("deliveries?eventId=e1&status=failed", "dead e1"),
        ("deliveries?eventId=e2&webhookId=good", "good e2"),
        ("deliveries?eventId=e3", ""),
        ("webhooks/late/deliveries?status=pending", "late e2, late e1"),
        ("webhooks/late/deliveries?status=delivered", ""),
    ] {
        let row = |row: &Value| format!("{} {}", text(&row["webhookId"]), text(&row["eventId"]));
        assert_eq!(w.api.list(list).await.iter().map(row).collect::<Vec<_>>().join(", "), expected, "{list}");
    }
    let all = w.api.list("deliveries?limit=4").await;
    assert_eq!(column(&all, "eventId"), json!(["e2", "e2", "e2", "e1", "e1", "e1"]));
    assert_eq!(distinct(&column(&w.api.list("deliveries?eventId=e1&limit=2").await, "webhookId")), 3);
    w.api.get("deliveries?status=dead").await.refused(400, "status");

    w.receiver.always("/late", status(200));
    w.drain().await;
    assert_eq!(w.api.list("deliveries?status=pending").await.len(), 0);
    assert_eq!(w.api.list("deliveries?status=delivered").await.len(), 4);
}

async fn seven_deliveries_in_one_millisecond_are_seven_rows(w: &mut World) {
    w.hook("h", no_retries()).await;
    w.receiver.always("/h", status(500));
    w.api.publish_many(7).await;
    w.drain().await;
    for list in ["deliveries?limit=2", "deliveries?limit=2&status=failed", "webhooks/h/deliveries?limit=2"] {
        assert_eq!(seqs_of(&w.api.list(list).await), [7, 6, 5, 4, 3, 2, 1], "{list}");
    }
}

async fn paging_holds_while_rows_are_added_and_failures_are_found_without_a_scan(w: &mut World) {
    w.hook("h", no_retries()).await;
    w.receiver.fail_seq("/h", 1, 1);
    w.api.publish_many(55).await;
    w.drain().await;
    let page = w.api.get("deliveries").await.is(200);
    assert_eq!(seqs_of(array(&page["items"])), (6..=55).rev().collect::<Vec<_>>());

    w.api.publish_one().await;
    w.drain().await;
    let rest = w.api.get(&format!("deliveries?before={}", text(&page["next"]))).await.is(200);
    assert_eq!((seqs_of(array(&rest["items"])), &rest["next"]), (vec![5, 4, 3, 2, 1], &Value::Null));

    let event_id = w.api.get("events/1").await.is(200)["eventId"].clone();
    for query in ["status=failed", "status=failed&webhookId=h", &format!("eventId={}", text(&event_id))] {
        let before = w.table.rows_read();
        assert_eq!(seqs_of(&w.api.list(&format!("deliveries?{query}")).await), [1]);
        assert!(w.table.rows_read() - before < 15, "{query} scans");
    }
}

async fn redelivering_twice_sends_twice_more(w: &mut World) {
    w.hook("h", json!({})).await;
    let event = w.api.post("events", order_paid()).await.is(202);
    w.settle().await;
    let original = w.api.only_delivery("h").await;
    for _ in 0..2 {
        let again = w.api.act_on(&original, "redeliver").await.is(202);
        let expected =
            json!({ "redeliveryOf": original["id"], "status": "pending", "attempts": 0, "seq": 1 });
        assert_has(&again["delivery"], expected);
    }
    w.settle().await;
    assert_eq!(w.receiver.seqs("/h"), [1, 1, 1]);
    let deliveries = w.api.list(&format!("deliveries?eventId={}", text(&event["eventId"]))).await;
    assert_eq!(distinct(&column(&deliveries, "id")), 3);
    assert_eq!(w.api.delivery(&original["id"]).await, original);
}

async fn a_redelivery_has_a_full_schedule_and_the_current_secret(w: &mut World) {
    w.hook("h", retries(&[1, 1])).await;
    w.receiver.always("/h", status(500));
    w.api.publish_one().await;
    w.drain().await;
    let secret = whsec(&[3; 24]);
    w.api.patch("webhooks/h", json!({ "secret": secret })).await.is(200);
    let again = w.api.act_on(&w.api.only_delivery("h").await, "redeliver").await.is(202);
    w.drain().await;
    assert_has(&w.api.delivery(&again["delivery"]["id"]).await, json!({ "status": "failed", "attempts": 3 }));
    assert_eq!(w.receiver.count("/h"), 6);
    assert_signed(&w.receiver.last("/h"), &[&secret]);
}

async fn cancelling_fails_a_pending_delivery_and_no_other(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.script("/h", &[status(500)]);
    w.api.publish_one().await;
    w.settle().await;
    let delivery = w.api.only_delivery("h").await;
    w.api.act_on(&delivery, "cancel").await.is(200);
    w.drain().await;
    assert_has(
        &w.api.only_delivery("h").await,
        json!({ "status": "failed", "attempts": 1, "nextAttemptAt": null }),
    );
    assert_eq!(w.receiver.count("/h"), 1);

    let again = w.api.act_on(&delivery, "redeliver").await.is(202);
    w.drain().await;
    w.api.act_on(&again["delivery"], "cancel").await.refused(409, "");
    assert_eq!(w.api.delivery(&again["delivery"]["id"]).await["status"], "delivered");
}

async fn a_delivery_cancelled_during_an_attempt_is_not_retried(w: &mut World) {
    w.hook("h", json!({})).await;
    let gate = Gate::default();
    w.receiver.script("/h", &[status(500), Reply::Held(gate.clone(), Box::new(status(500)))]);
    w.api.publish_one().await;
    let cancel = async { drop(w.api.act_on(&w.api.only_delivery("h").await, "cancel").await.is(200)) };
    gate.interrupt(w.drain().boxed_local(), cancel.boxed_local()).await;
    assert_eq!(
        (w.api.only_delivery("h").await["status"].as_str(), w.receiver.count("/h")),
        (Some("failed"), 2)
    );
}

async fn a_test_is_one_attempt_to_one_webhook_outside_the_log(w: &mut World) {
    let hook = w.hook("h", json!({ "events": [], "filter": { "/a": 1 } })).await;
    w.hook("other", json!({})).await;
    w.receiver.always("/h", status(500));
    let test = w.api.post("webhooks/h/test", json!({})).await.is(202);
    assert_has(&test["delivery"], json!({ "seq": 0, "event": "webhook.test", "webhookId": "h" }));
    w.drain().await;

    let request = w.receiver.only("/h");
    assert_eq!(request.header("hookwell-test"), "true");
    assert_has(&request.json(), json!({ "type": "webhook.test", "data": {}, "seq": 0 }));
    assert_signed(&request, &[&hook.secret]);
    assert_has(&w.api.delivery(&test["delivery"]["id"]).await, json!({ "status": "failed", "attempts": 1 }));
    assert_has(&w.api.get("events").await.is(200), json!({ "events": [], "latest": 0 }));
    assert_eq!(w.receiver.count("/other"), 0);
}

async fn a_test_takes_its_data_from_the_catalog_or_from_a_publisher(w: &mut World) {
    w.hook("h", json!({})).await;
    w.api.put("/v1/events/catalog/order.paid", json!({ "example": { "total": 5 } })).await.is(201);
    let customer = w.api.bearer(&w.api.token(json!({ "scopes": ["admin"] })).await);
    customer.post("webhooks/h/test", json!({ "event": "order.paid" })).await.is(202);
    customer.post("webhooks/h/test", json!({ "data": 1 })).await.refused(403, "publish");
    w.settle().await;
    assert_has(&w.receiver.only("/h").json(), json!({ "type": "order.paid", "data": { "total": 5 } }));

    let publisher = w.api.bearer(&w.api.token(json!({ "scopes": ["admin", "publish"] })).await);
    let test = publisher.send_json("POST", "webhooks/h/test", r#"{"data":[2.50, 1]}"#.into()).await.is(202);
    w.settle().await;
    assert!(w.receiver.last("/h").body.contains(r#""data":[2.50, 1]"#));
    let event = customer.get(&format!("deliveries/{}/event", text(&test["delivery"]["id"]))).await.is(200);
    assert_has(&event, json!({ "seq": 0, "data": [2.5, 1] }));
}

async fn an_inactive_webhook_takes_no_redelivery_or_recovery(w: &mut World) {
    w.hook("h", json!({})).await;
    w.api.publish_one().await;
    w.settle().await;
    w.api.patch("webhooks/h", json!({ "active": false })).await.is(200);
    for call in [
        w.api.act_on(&w.api.only_delivery("h").await, "redeliver"),
        w.api.post("webhooks/h/recover", json!({ "since": 0 })),
    ] {
        assert_eq!(call.await.refused(409, "")["code"], "webhook_inactive");
    }
}

async fn a_cancel_during_a_request_ends_with_what_really_happened(w: &mut World) {
    w.hook("h", json!({})).await;
    for (answer, status_then, code) in [(200, "delivered", Value::Null), (500, "failed", json!("cancelled"))]
    {
        let gate = Gate::default();
        w.receiver.script("/h", &[Reply::Held(gate.clone(), Box::new(status(answer)))]);
        w.api.publish_one().await;
        let cancel = async {
            let under_way = w.api.act_on(&w.api.deliveries("h").await[0], "cancel").await.is(200);
            assert_has(&under_way, json!({ "status": "pending", "attempts": 0, "attemptLog": [] }));
        };
        gate.interrupt(w.drain().boxed_local(), cancel.boxed_local()).await;
        assert_has(
            &w.api.deliveries("h").await[0],
            json!({ "status": status_then, "attempts": 1, "lastErrorCode": code }),
        );
    }
}

async fn each_attempt_shows_its_url_and_a_redirect_its_location(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.always("/h", status(308).header("Location", "/moved"));
    w.api.publish_one().await;
    w.settle().await;
    w.api.patch("webhooks/h", json!({ "url": w.receiver.url("/moved") })).await.is(200);
    w.drain().await;
    let delivery = w.api.only_delivery("h").await;
    assert_eq!(
        column(array(&delivery["attemptLog"]), "url"),
        json!([w.receiver.url("/h"), w.receiver.url("/moved")])
    );
    assert_eq!(column(array(&delivery["attemptLog"]), "location"), json!(["/moved", null]));
}

on_both_back_ends!(
    a_delivery_tells_its_story,
    lists_filter_by_status_webhook_and_event,
    seven_deliveries_in_one_millisecond_are_seven_rows,
    paging_holds_while_rows_are_added_and_failures_are_found_without_a_scan,
    redelivering_twice_sends_twice_more,
    a_redelivery_has_a_full_schedule_and_the_current_secret,
    cancelling_fails_a_pending_delivery_and_no_other,
    a_delivery_cancelled_during_an_attempt_is_not_retried,
    a_test_is_one_attempt_to_one_webhook_outside_the_log,
    a_test_takes_its_data_from_the_catalog_or_from_a_publisher,
    an_inactive_webhook_takes_no_redelivery_or_recovery,
    a_cancel_during_a_request_ends_with_what_really_happened,
    each_attempt_shows_its_url_and_a_redirect_its_location,
);

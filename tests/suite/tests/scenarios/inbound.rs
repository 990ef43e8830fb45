//! Events that name their tenants, through the API and through the ingest queue.

use hookwell_shared::ports::InboundMessage;

use crate::prelude::*;

const TRACE: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

fn order(tenant: &str) -> Value {
    json!({ "tenant": tenant, "event": "order.paid", "data": { "n": 1 } })
}

fn from_bus(detail: &str) -> String {
    format!(r#"{{"version":"0","id":"bus-1","detail-type":"Order Paid","source":"shop","detail":{detail}}}"#)
}

fn message(id: &str, body: impl ToString) -> InboundMessage {
    InboundMessage { id: id.to_owned(), body: body.to_string(), traceparent: None }
}

async fn a_batch_goes_to_each_tenant_in_its_order(w: &mut World) {
    let with_id = |tenant, id| merged(order(tenant), json!({ "eventId": id }));
    let batch = json!({ "events": [with_id("acme", "a"), with_id("zeta", "a"), with_id("acme", "b"), with_id("acme", "a")] });
    let answer = w.api.post("/v1/events", batch).await.is(202);
    let events = answer["events"].as_array().unwrap();
    assert_eq!(column(events, "tenant"), json!(["acme", "zeta", "acme", "acme"]));
    assert_eq!((column(events, "seq"), &answer["repeated"]), (json!([1, 1, 2, 1]), &json!(1)));
    assert_has(
        &w.api.post("/v1/events", with_id("zeta", "a")).await.is(200),
        json!({ "tenant": "zeta", "seq": 1 }),
    );
}

async fn a_bad_entry_is_named_and_nothing_is_stored(w: &mut World) {
    let twin = |n| merged(order("zeta"), json!({ "eventId": "a", "data": n }));
    for (last, cause) in [
        (merged(order("zeta"), json!({ "event": "a*" })), "events[2].event"),
        (order("_ops"), "events[2].tenant"),
        (json!({ "event": "a", "data": 1 }), "missing field `tenant`"),
        (twin(2), "events[2].eventId"),
    ] {
        w.api
            .post("/v1/events", json!({ "events": [order("acme"), twin(1), last] }))
            .await
            .refused(400, cause);
    }
    let own = w.api.bearer(&w.api.token(json!({ "scopes": ["publish"] })).await);
    own.post("/v1/events", json!({ "events": [order("acme"), order("zeta")] }))
        .await
        .refused(403, "another tenant");
    assert!(w.api.log().await.is_empty());
    w.api.get("/v1/tenants/zeta").await.is(404);
    own.post("/v1/events", order("acme")).await.is(202);
}

async fn an_idempotency_key_covers_every_tenant(w: &mut World) {
    let body = json!({ "events": [order("acme"), order("zeta")] }).to_string();
    let send = || w.api.send("POST", "/v1/events", &[("idempotency-key", "k")], body.clone());
    let first = send().await.is(202);
    assert_eq!(send().await.is(202), first);
    assert_ne!(first["events"][0]["eventId"], first["events"][1]["eventId"]);
    assert_eq!(w.api.tenant("zeta").log().await.len(), 1);
}

async fn an_event_from_a_bus_keeps_its_bytes(w: &mut World) {
    w.hook("h", json!({})).await;
    let detail = r#"{"tenant": "acme", "id": 9007199254740993123, "total": 2.50}"#;
    let answer =
        w.api.send_json("POST", "/v1/events", format!("\u{feff} {}", from_bus(detail))).await.is(202);
    assert_has(&answer, json!({ "tenant": "acme", "event": "Order Paid", "eventId": "bus-1" }));
    w.settle().await;
    assert!(w.receiver.only("/h").body.contains(detail));

    w.restart(|settings| settings.ingest_tenant_pointer = "/detail/a~1b/0".into());
    w.api.send_json("POST", "/v1/events", from_bus(detail)).await.refused(400, "id at /detail/a~1b/0");
    assert_eq!(
        w.api.send_json("POST", "/v1/events", from_bus(r#"{"a/b":[42]}"#)).await.is(202)["tenant"],
        "42"
    );
}

async fn a_message_that_comes_twice_makes_one_event(w: &mut World) {
    let wrapped =
        json!({ "Type": "Notification", "MessageId": "sns-1", "Message": order("acme").to_string() });
    let messages = [
        message("sqs-1", order("acme")),
        message("sqs-2", json!({ "events": [order("acme"), order("acme")] })),
        message("sqs-3", &wrapped),
        message("sqs-4", &wrapped),
        message("sqs-5", from_bus(r#"{"tenant":"acme"}"#)),
    ];
    for _ in 0..2 {
        assert_eq!(w.ingest(&messages).await, (vec![], vec![]));
    }
    let mut ids: Vec<_> = w.api.log().await.iter().map(|event| text(&event["eventId"]).to_owned()).collect();
    ids.sort();
    assert_eq!(ids, ["bus-1", "sns-1", "sqs-1", "sqs-2/0", "sqs-2/1"]);
}

async fn an_invalid_message_is_kept_and_named_and_holds_up_no_other(w: &mut World) {
    let messages = [message("a", "not JSON"), message("b", order("acme")), message("c", order("_ops"))];
    for _ in 0..2 {
        let (failed, mut kept) = w.ingest(&messages).await;
        kept.sort();
        assert_eq!((failed, kept), (vec![], vec!["a".to_owned(), "c".to_owned()]));
    }
    assert_eq!(w.api.log().await.len(), 1);
    let mut news = w.news("ingest.rejected").await;
    news.sort_by_key(|notice| notice["messageId"].to_string());
    assert_eq!(column(&news, "code"), json!(["invalid_json", "invalid_request"]));
}

async fn a_fault_has_a_message_come_again(w: &mut World) {
    w.errors_expected = true;
    w.table.set_down(true);
    assert_eq!(w.ingest(&[message("a", order("acme"))]).await, (vec![0], vec![]));
    w.table.set_down(false);
}

async fn a_traceparent_reaches_the_receiver_on_every_attempt(w: &mut World) {
    w.hook("h", json!({ "retry": { "delaysSeconds": [1] } })).await;
    w.receiver.always("/h", status(500));
    w.api.send("POST", "events", &[("traceparent", TRACE)], order_paid().to_string()).await.is(202);
    w.api.send("POST", "/v1/events", &[("traceparent", TRACE)], order("acme").to_string()).await.is(202);
    let attributes = json!({ "traceparent": { "Type": "String", "Value": TRACE } });
    let wrapped = json!({ "Type": "Notification", "MessageId": "1", "Message": order("acme").to_string(), "MessageAttributes": attributes });
    let direct = InboundMessage { traceparent: Some(TRACE.to_owned()), ..message("2", order("acme")) };
    w.ingest(&[message("1", wrapped), direct]).await;
    w.drain().await;
    let requests = w.receiver.requests("/h");
    assert!(requests.len() == 8 && requests.iter().all(|it| it.header("traceparent") == TRACE));

    w.api.send("POST", "events", &[("traceparent", "00-0-0-01")], order_paid().to_string()).await.is(202);
    w.drain().await;
    assert!(w.receiver.last("/h").values("traceparent").is_empty());
}

async fn a_heartbeat_counts_only_once_it_has_been_fanned_out_and_queued(w: &mut World) {
    w.send_heartbeat().await;
    w.work(&w.take_messages()).await;
    assert!(w.delivery_metrics().contains("hookwell_heartbeats_total 0"));
    w.settle().await;
    assert!(w.delivery_metrics().contains("hookwell_heartbeats_total 1"));
}

on_both_back_ends!(
    a_batch_goes_to_each_tenant_in_its_order,
    a_bad_entry_is_named_and_nothing_is_stored,
    an_idempotency_key_covers_every_tenant,
    an_event_from_a_bus_keeps_its_bytes,
    a_message_that_comes_twice_makes_one_event,
    an_invalid_message_is_kept_and_named_and_holds_up_no_other,
    a_fault_has_a_message_come_again,
    a_traceparent_reaches_the_receiver_on_every_attempt,
    a_heartbeat_counts_only_once_it_has_been_fanned_out_and_queued,
);

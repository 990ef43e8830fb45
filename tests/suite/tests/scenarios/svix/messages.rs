//! Messages as events.

use super::*;

async fn a_message_reads_back_by_id_and_event_id(w: &mut World) {
    create_acme(w).await;
    let keyed =
        |key| w.api.send("POST", &acme("msg"), &[("idempotency-key", key)], message(json!({})).to_string());
    let labelled = send(w, json!({ "eventId": "order.1", "channels": ["eu"], "tags": ["t"] })).await;
    for sent in [send(w, json!({})).await, keyed("k").await.is(202), labelled.clone()] {
        assert_eq!(w.api.get(&acme(&format!("msg/{}", text(&sent["id"])))).await.is(200), sent);
    }
    assert_eq!(w.api.get(&acme("msg/order.1")).await.is(200), labelled);
    assert_eq!(w.api.get(&acme("msg/order.1?with_content=false")).await.is(200)["payload"], json!({}));
    assert_has(
        &w.api.log().await[0],
        json!({ "eventId": "order.1", "event": "order.paid", "data": { "n": 1 } }),
    );

    // Receivers drop duplicates by the id, so the same `eventId` elsewhere must get another.
    let elsewhere = json!({ "eventId": "order.1", "application": { "name": "Other", "uid": "other" } });
    let other = w.api.post(&format!("{APPS}/other/msg"), message(elsewhere)).await.is(202);
    assert_error(&w.api.get(&acme(&format!("msg/{}", text(&other["id"])))).await, 404, "not_found");

    w.api.delete(&acme("msg/order.1/content")).await.is(204);
    assert_eq!(w.api.get(&acme("msg/order.1")).await.is(200)["payload"], json!({ "expired": true }));
    w.drain().await;
}

async fn only_an_idempotency_key_repeats_an_answer(w: &mut World) {
    create_acme(w).await;
    let body = message(json!({ "eventId": "e" })).to_string();
    let keyed = |key| w.api.send("POST", &acme("msg"), &[("idempotency-key", key)], body.clone());
    assert_eq!(keyed("k").await.is(202), keyed("k").await.is(202));
    assert_error(&keyed("another").await, 409, "conflict");
    assert_error(
        &w.api.post(&acme("msg"), message(json!({ "eventId": "e", "payload": {} }))).await,
        409,
        "conflict",
    );
    assert_eq!(w.api.log().await.len(), 1);
    w.drain().await;
}

async fn what_hookwell_does_not_do_is_refused(w: &mut World) {
    assert_error(&w.api.post(&acme("msg"), message(json!({}))).await, 404, "not_found");
    let mismatch = message(json!({ "application": { "name": "A", "uid": "other" } }));
    assert_invalid(&w.api.post(&acme("msg"), mismatch).await, &["body", "application", "uid"]);
    let unnamed = message(json!({ "eventType": "", "application": { "name": "A", "uid": "acme" } }));
    assert_invalid(&w.api.post(&acme("msg"), unnamed).await, &["body", "eventType"]);
    assert!(both_ways(&w.api, APPS).await.is_empty());

    create_acme(w).await;
    for (field, value) in [
        ("payload", json!([1])),
        ("eventType", json!("a*")),
        ("channels", json!([])),
        ("deliverAt", json!("2040-01-01T00:00:00Z")),
        ("payloadRetentionPeriod", json!(5)),
        ("payloadRetentionHours", json!(1)),
    ] {
        assert_invalid(&w.api.post(&acme("msg"), message(json!({ field: value }))).await, &["body", field]);
    }
    let raw = |text| json!({ "payload": {}, "transformationsParams": { "rawPayload": text } });
    let not_json = w.api.post(&acme("msg"), message(raw("<a/>"))).await;
    assert_invalid(&not_json, &["body", "transformationsParams", "rawPayload"]);
    assert_invalid(&w.api.send_json("POST", &acme("msg"), "nonsense".into()).await, &["body"]);
    assert_error(&w.api.get(&acme("integration")).await, 404, "not_implemented");
    assert_error(&w.api.delete(&acme("msg")).await, 405, "not_implemented");
    assert!(w.api.log().await.is_empty());

    create_endpoint(w, "h", json!({})).await;
    send(w, merged(raw("[1,  2]\n"), json!({ "payloadRetentionPeriod": 90 }))).await;
    w.drain().await;
    assert_eq!(w.receiver.only("/h").body, "[1,  2]\n");
}

async fn lists_are_filtered_and_go_both_ways(w: &mut World) {
    create_acme(w).await;
    let mut sent = Vec::new();
    for n in 0..7 {
        w.clock.advance(SECOND);
        let fields = json!({ "eventType": format!("t{}", n % 3), "channels": [format!("c{}", n % 2)], "payload": { "n": n } });
        sent.push(send(w, fields).await);
    }
    let numbers = |rows: &[Value]| column(array(&column(rows, "payload")), "n");
    let time = |n: usize| text(&sent[n]["timestamp"]);
    for (query, expected) in [
        (String::new(), json!([6, 5, 4, 3, 2, 1, 0])),
        ("channel=c1".into(), json!([5, 3, 1])),
        ("event_types=t0,t1".into(), json!([6, 4, 3, 1, 0])),
        ("event_types=t0&event_types=t2&channel=c0".into(), json!([6, 2, 0])),
        (format!("after={}&before={}", time(1), time(5)), json!([4, 3, 2])),
    ] {
        assert_eq!(
            numbers(&both_ways(&w.api, &acme(&format!("msg?limit=2&{query}"))).await),
            expected,
            "{query}"
        );
    }
    let next_to = w.api.get(&acme(&format!("msg?limit=2&after={}", time(1)))).await.is(200);
    assert_eq!((numbers(array(&next_to["data"])), &next_to["done"]), (json!([3, 2]), &json!(false)));

    w.drain().await;
    w.clock.advance(31 * DAY);
    let last = send(w, json!({})).await;
    assert_eq!(both_ways(&w.api, &acme("msg?limit=2")).await, [last]);
    w.drain().await;
}

async fn a_page_reads_a_bounded_number_of_rows(w: &mut World) {
    w.api.put("", json!({ "startSeq": 1_000_000 })).await.is(200);
    let wanted = send(w, json!({ "eventType": "rare" })).await;
    w.api.publish_many(1300).await;
    let (path, before) = (acme("msg?event_types=rare"), w.table.rows_read());
    assert_has(&w.api.get(&path).await.is(200), json!({ "data": [], "done": false }));
    assert!(w.table.rows_read() - before < 1150, "{} rows", w.table.rows_read() - before);
    assert_eq!(both_ways(&w.api, &path).await, [wanted]);
    w.drain().await;
}

async fn a_reader_sees_only_its_own_events(w: &mut World) {
    w.api.publish(json!({ "event": "a", "data": {}, "eventId": "private", "recipients": ["ann"] })).await;
    w.api.publish(json!({ "event": "a", "data": {}, "eventId": "public" })).await;
    let reader = w.api.bearer(&w.api.token(json!({ "scopes": ["read"], "subject": "bob" })).await);
    assert_eq!(column(&both_ways(&reader, &acme("msg")).await, "eventId"), json!(["public"]));
    assert_error(&reader.get(&acme("msg/private")).await, 404, "not_found");
    w.drain().await;
}

on_both_back_ends!(
    a_message_reads_back_by_id_and_event_id,
    only_an_idempotency_key_repeats_an_answer,
    what_hookwell_does_not_do_is_refused,
    lists_are_filtered_and_go_both_ways,
    a_page_reads_a_bounded_number_of_rows,
    a_reader_sees_only_its_own_events,
);

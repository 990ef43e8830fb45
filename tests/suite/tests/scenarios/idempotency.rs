//! The `Idempotency-Key` header.

use crate::prelude::*;

fn post(api: &Client, path: &str, key: &str, body: &Value) -> Call {
    api.send("POST", path, &[("idempotency-key", key)], body.to_string())
}

fn new_webhook(w: &World) -> Value {
    json!({ "url": w.receiver.url("/new") })
}

fn batch(count: usize) -> Value {
    json!({ "events": vec![order_paid(); count] })
}

/// A delivery that waits for its retry, after an answer that echoes its payload.
async fn retrying_delivery(w: &World) -> String {
    w.hook("h", retries(&[3600])).await;
    w.receiver.script("/h", &[status(500).body(b"echo: personal")]);
    w.api.publish_one().await;
    w.settle().await;
    format!("deliveries/{}", text(&w.api.only_delivery("h").await["id"]))
}

async fn kept_answers(w: &World) -> usize {
    w.table.contents().await.iter().filter(|item| item.key.partition.starts_with("i/")).count()
}

async fn a_repeat_of_any_post_gets_the_first_answer_and_writes_nothing(w: &mut World) {
    let delivery = retrying_delivery(w).await;
    let large = json!({ "data": noise(1_000_000) });
    for (path, body, status) in [
        ("events", order_paid(), 202),
        ("events/batch", batch(3), 202),
        ("webhooks", new_webhook(w), 201),
        ("webhooks/h/rotate-secret", json!({}), 200),
        ("webhooks/h/test", large, 202),
        ("webhooks/h/recover", json!({ "since": 0 }), 202),
        (&format!("{delivery}/cancel"), json!({}), 200),
        (&format!("{delivery}/redeliver"), json!({}), 202),
        ("tokens", json!({ "scopes": ["read"] }), 201),
        ("portal-links", json!({}), 201),
        ("/v1/keys", json!({ "name": "k", "scopes": ["read"] }), 201),
        ("/v1/repair", json!({ "since": rfc3339(START) }), 202),
    ] {
        let first = post(&w.api, path, "k", &body).await;
        first.is(status);
        w.clock.advance(SECOND);
        let is_note = |item: &&hookwell_shared::ports::Item| item.key.partition == "catalog";
        let writes = || w.table.written().iter().filter(|item| !is_note(item)).count();
        let before = writes();
        let repeat = post(&w.another_api(), path, "k", &body).await;
        assert_eq!((repeat.status, &repeat.text, writes()), (status, &first.text, before), "{path}");
        assert_eq!(repeat.headers["content-type"], "application/json");
        assert_eq!(repeat.headers["cache-control"], "no-store");
    }
    w.drain().await;
}

async fn every_post_documents_the_header(w: &mut World) {
    let document = w.api.get("/v1/openapi.json").await.is(200);
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let names = column(array(&operation["parameters"]), "name");
            assert_eq!(
                array(&names).contains(&json!("Idempotency-Key")),
                method == "post",
                "{method} {path}"
            );
        }
    }
}

async fn repeats_at_the_same_moment_have_one_effect(w: &mut World) {
    for (tenant, path, body, list, count) in [
        ("a", "webhooks", new_webhook(w), "items", 1),
        ("b", "tokens", json!({ "scopes": ["read"] }), "items", 1),
        ("c", "events", order_paid(), "events", 1),
        ("d", "events/batch", batch(3), "events", 3),
    ] {
        // The first round makes the tenant too.
        for round in 1..=2 {
            let repeat = |_| post(&w.another_api().tenant(tenant), path, &round.to_string(), &body);
            let answers = join_all((0..6).map(repeat)).await;
            assert!(answers[0].status < 300, "{}", answers[0].text);
            assert!(answers.iter().all(|answer| answer.text == answers[0].text), "{path}");
            let listed = w.api.tenant(tenant).get(path.trim_end_matches("/batch")).await.is(200);
            assert_eq!(array(&listed[list]).len(), round * count, "{path}");
        }
    }
}

async fn different_keys_at_the_same_moment_each_have_their_effect(w: &mut World) {
    let body = new_webhook(w);
    for answer in join_all((0..6).map(|key| post(&w.api, "webhooks", &key.to_string(), &body))).await {
        answer.is(201);
    }
    assert_eq!(w.api.list("webhooks").await.len(), 6);
}

async fn a_first_try_that_dies_or_stalls_neither_blocks_nor_doubles_its_repeat(w: &mut World) {
    w.hook("h", json!({})).await;
    let test = |key| post(&w.another_api(), "webhooks/h/test", key, &json!({}));
    w.table.stall_next_event().kill(test("dies")).await;
    test("dies").await.is(202);

    let mut overtaking = Value::Null;
    let overtake = async { overtaking = test("stalls").await.is(202) };
    let stalled = w.table.stall_next_event().interrupt(test("stalls"), overtake.boxed_local()).await;
    assert_eq!(stalled.is(202), overtaking);
    w.drain().await;
    assert_eq!(w.receiver.count("/h"), 2);
}

async fn another_body_is_a_conflict(w: &mut World) {
    let with_id = |id: &str| merged(order_paid(), json!({ "eventId": id }));
    for (key, path, first, other) in [
        ("1", "webhooks", new_webhook(w), json!({ "url": w.receiver.url("/other") })),
        ("2", "events", order_paid(), json!({ "event": "order.paid", "data": 1 })),
        ("3", "events", with_id("a"), with_id("b")),
        ("4", "events", with_id("c"), order_paid()),
        ("5", "events/batch", batch(2), batch(3)),
        ("6", "events/batch", batch(2), batch(1)),
    ] {
        assert!(post(&w.api, path, key, &first).await.status < 300);
        let problem = post(&w.api, path, key, &other).await.refused(409, "Idempotency-Key");
        assert_eq!(problem["code"], "idempotency_conflict");
    }
    assert_eq!((w.api.list("webhooks").await.len(), w.api.log().await.len()), (1, 7));
}

async fn a_key_belongs_to_one_credential_and_path(w: &mut World) {
    let issued = w.api.post("tokens", json!({ "scopes": ["admin", "publish"] })).await.is(201);
    let (customer, body) = (w.api.bearer(text(&issued["token"])), new_webhook(w));
    for api in [&w.api, &customer, &w.api.tenant("other")] {
        post(api, "webhooks", "k", &body).await.is(201);
        post(api, "events", "k", &order_paid()).await.is(202);
    }
    assert_eq!((w.api.list("webhooks").await.len(), w.api.log().await.len()), (2, 2));

    w.api.delete(&format!("tokens/{}", text(&issued["id"]))).await.is(204);
    post(&customer, "webhooks", "k", &body).await.refused(401, "");
    post(&customer, "events", "k", &order_paid()).await.refused(401, "");
}

async fn a_key_is_read_as_people_write_it(w: &mut World) {
    let body = new_webhook(w);
    for key in ["k", "\"k\"", " k ", "", ""] {
        post(&w.api, "webhooks", key, &body).await.is(201);
    }
    assert_eq!(w.api.list("webhooks").await.len(), 3);
    for key in ["k".repeat(257), "a\tb".into()] {
        post(&w.api, "webhooks", &key, &body).await.refused(400, "Idempotency-Key");
        post(&w.api, "events", &key, &order_paid()).await.refused(400, "Idempotency-Key");
    }
}

async fn only_a_success_is_kept_and_for_a_day(w: &mut World) {
    let rotate = || post(&w.api, "webhooks/h/rotate-secret", "k", &json!({}));
    rotate().await.refused(404, "");
    w.hook("h", json!({})).await;
    let first = rotate().await.is(200);
    w.clock.advance(DAY - SECOND);
    assert_eq!(rotate().await.is(200), first);
    w.clock.advance(SECOND);
    let second = rotate().await.is(200);
    assert_ne!(second, first);
    assert_eq!(rotate().await.is(200), second);
    w.clock.advance(2 * DAY);
    w.sweep().await;
    assert_eq!(kept_answers(w).await, 0);
}

async fn kept_answers_are_encrypted_and_go_with_their_tenant(w: &mut World) {
    let body = new_webhook(w);
    let webhook = post(&w.api, "webhooks", "my-key", &body).await.is(201);
    let token = post(&w.api, "tokens", "my-key", &json!({ "scopes": ["read"] })).await.is(201);
    let stored: String = w.table.written().iter().map(readable).collect();
    for secret in [text(&webhook["secret"]), text(&token["token"]), "my-key"] {
        assert!(!stored.contains(secret), "{secret}");
    }
    assert_eq!(kept_answers(w).await, 2);

    w.api.delete("").await.is(202);
    w.drain().await;
    assert_eq!(kept_answers(w).await, 0);
    assert_ne!(post(&w.api, "webhooks", "my-key", &body).await.is(201)["id"], webhook["id"]);
}

async fn a_kept_answer_goes_with_its_payload(w: &mut World) {
    let path = format!("{}/cancel", retrying_delivery(w).await);
    assert!(post(&w.api, &path, "k", &json!({})).await.text.contains("personal"));
    assert!(kept_answers(w).await > 0);
    w.api.delete("events/1/data").await.is(204);
    assert_eq!(kept_answers(w).await, 0);
    assert!(!post(&w.api, &path, "k", &json!({})).await.text.contains("personal"));
    w.drain().await;
}

async fn a_publish_keeps_its_key_as_it_keeps_an_event_id(w: &mut World) {
    w.api.publish_one().await;
    let start = w.table.written().len();
    w.api.publish(merged(order_paid(), json!({ "eventId": "old" }))).await;
    let with_id = w.table.written().len();
    let first = post(&w.api, "events", "k", &order_paid()).await.is(202);
    assert_eq!(w.table.written().len() - with_id, with_id - start);
    assert_uuid(&first["eventId"]);

    w.clock.advance(20 * DAY);
    assert_eq!(post(&w.api, "events", "k", &order_paid()).await.is(202), first);
    let by_id = merged(order_paid(), json!({ "eventId": first["eventId"] }));
    assert_eq!(post(&w.api, "events", "new", &by_id).await.is(200), first);

    let old = merged(order_paid(), json!({ "eventId": "old" }));
    let mixed = json!({ "events": [old, order_paid(), old] });
    let answer = post(&w.api, "events/batch", "k", &mixed).await.is(202);
    assert_eq!((seqs_of(array(&answer["events"])), &answer["repeated"]), (vec![2, 4, 2], &json!(2)));
    assert_eq!(post(&w.api, "events/batch", "k", &mixed).await.is(202), answer);
}

on_both_back_ends!(
    a_repeat_of_any_post_gets_the_first_answer_and_writes_nothing,
    every_post_documents_the_header,
    repeats_at_the_same_moment_have_one_effect,
    different_keys_at_the_same_moment_each_have_their_effect,
    a_first_try_that_dies_or_stalls_neither_blocks_nor_doubles_its_repeat,
    another_body_is_a_conflict,
    a_key_belongs_to_one_credential_and_path,
    a_key_is_read_as_people_write_it,
    only_a_success_is_kept_and_for_a_day,
    kept_answers_are_encrypted_and_go_with_their_tenant,
    a_kept_answer_goes_with_its_payload,
    a_publish_keeps_its_key_as_it_keeps_an_event_id,
);

//! Endpoints as webhooks, with their secrets and headers.

use super::*;

async fn a_delivery_has_svixs_format_and_schedule(w: &mut World) {
    create_acme(w).await;
    create_endpoint(w, "h", json!({})).await;
    w.receiver.always("/h", status(410));
    let payload = r#"{"z":1, "a":2.50}"#;
    let body = format!(r#"{{"eventType":"a.b","eventId":"order.1","payload":{payload}}}"#);
    let sent = w.api.send_json("POST", &acme("msg"), body).await.is(202);
    w.drain().await;

    let (requests, secret) = (w.receiver.requests("/h"), w.api.get(&acme("endpoint/h/secret")).await.is(200));
    for request in &requests {
        assert_eq!((request.body.as_str(), request.header("svix-id")), (payload, text(&sent["id"])));
        assert_signed(request, &[text(&secret["key"])]);
        for name in ["id", "timestamp", "signature"] {
            assert_eq!(request.header(&format!("svix-{name}")), request.header(&format!("webhook-{name}")));
        }
    }
    let delays = [5 * SECOND, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 5 * HOUR, 10 * HOUR, 10 * HOUR];
    assert_eq!(requests.len(), delays.len() + 1);
    for (pair, delay) in requests.windows(2).zip(delays) {
        assert!((pair[1].at - pair[0].at).abs_diff(delay) <= delay / 10 + SECOND);
    }
}

async fn types_and_channels_choose_messages(w: &mut World) {
    create_acme(w).await;
    let unknown = json!({ "url": w.receiver.url("/"), "eventTypes": ["order.paid"] });
    assert_invalid(&w.api.post(&acme("endpoint"), unknown).await, &["body", "eventTypes"]);
    create_type(w, "order.paid").await;
    let older = create_endpoint(w, "older", json!({ "filterTypes": ["order.paid"], "version": 2 })).await;
    assert_has(&older, json!({ "eventTypes": ["order.paid"], "filterTypes": ["order.paid"], "version": 2 }));
    create_endpoint(w, "newer", json!({ "eventTypes": ["order.paid"], "channels": ["eu"] })).await;
    create_endpoint(w, "off", json!({ "disabled": true })).await;
    for fields in
        [json!({}), json!({ "channels": ["eu"] }), json!({ "eventType": "other", "channels": ["eu"] })]
    {
        send(w, fields).await;
    }
    w.drain().await;
    assert_eq!(["/older", "/newer", "/off"].map(|path| w.receiver.count(path)), [2, 1, 0]);
    for field in ["eventTypes", "channels"] {
        assert_invalid(&w.api.patch(&acme("endpoint/off"), json!({ field: [] })).await, &["body", field]);
    }
}

async fn a_uid_names_one_endpoint_at_a_time(w: &mut World) {
    create_acme(w).await;
    let body = json!({ "url": w.receiver.url("/"), "uid": "one" });
    let answers = join_all((0..4).map(|_| w.api.post(&acme("endpoint"), body.clone()))).await;
    let mut statuses: Vec<_> = answers.iter().map(|answer| answer.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [201, 409, 409, 409]);

    create_endpoint(w, "two", json!({})).await;
    let rename = |uid| w.api.patch(&acme(&format!("endpoint/{uid}")), json!({ "uid": "three" }));
    let renamed = join_all(["one", "two"].map(rename)).await;
    assert_eq!(renamed[0].status + renamed[1].status, 200 + 409);
    let freed = if renamed[0].status == 200 { "one" } else { "two" };
    assert_error(&w.api.get(&acme(&format!("endpoint/{freed}"))).await, 404, "not_found");
    create_endpoint(w, freed, json!({})).await;
    w.api.delete(&acme("endpoint/three")).await.is(204);
    create_endpoint(w, "three", json!({})).await;
    assert_eq!(both_ways(&w.api, &acme("endpoint?limit=2")).await.len(), 3);
    w.drain().await;
}

async fn put_keeps_the_secret_the_headers_and_hookwells_own_settings(w: &mut World) {
    create_acme(w).await;
    let secret = whsec(&[7; 24]);
    let fields =
        json!({ "secret": &secret[6..], "headers": { "X-A": "1" }, "description": "d", "channels": ["c"] });
    let native = format!("webhooks/{}", text(&create_endpoint(w, "h", fields).await["id"]));
    w.api.patch(&native, json!({ "timeoutSeconds": 3 })).await.is(200);

    let replaced = w.api.put(&acme("endpoint/h"), json!({ "url": w.receiver.url("/new") })).await.is(200);
    assert_has(&replaced, json!({ "uid": "h", "description": "", "channels": null }));
    assert_has(&w.api.get(&native).await.is(200), json!({ "profile": "svix", "timeoutSeconds": 3 }));
    send(w, json!({})).await;
    w.drain().await;
    assert_signed(&w.receiver.only("/new"), &[&secret]);
    assert_eq!(w.receiver.only("/new").header("x-a"), "1");
}

async fn only_a_secret_made_through_this_api_can_be_read(w: &mut World) {
    create_acme(w).await;
    let made = create_endpoint(w, "h", json!({})).await;
    let native = w.hook("native", json!({ "profile": "svix", "headers": { "X-A": "hidden" } })).await;
    let secret_of = |api: &Client, name: &str| api.get(&acme(&format!("endpoint/{name}/secret")));

    let edit = json!({ "url": w.receiver.url("/native"), "uid": "renamed" });
    w.api.put(&acme("endpoint/native"), edit.clone()).await.is(200);
    assert_error(&secret_of(&w.api, &native.id).await, 403, "insufficient access");
    let headers = w.api.get(&acme("endpoint/native/headers")).await.is(200);
    assert_eq!(headers, json!({ "headers": {}, "sensitive": ["X-A"] }));
    w.api.put("webhooks/other", json!({ "url": edit["url"], "svix": {} })).await.refused(400, "svix");

    let link = w.api.post("/api/v1/auth/app-portal-access/acme", json!({ "readOnly": true })).await.is(200);
    assert_error(&secret_of(&w.api.bearer(text(&link["token"])), "h").await, 403, "insufficient access");
    assert!(!w.logs.text().contains("secret read"));

    let path = format!("webhooks/{}", text(&made["id"]));
    w.api.put(&path, json!({ "url": edit["url"] })).await.is(200);
    let key = secret_of(&w.api, "h").await.is(200)["key"].clone();
    assert!(!w.api.get(&path).await.text.contains(text(&key)));
    let logs = w.logs.text();
    assert_eq!(
        logs.lines().filter(|it| it.contains("secret read") && it.contains(text(&made["id"]))).count(),
        1
    );
    assert!(!logs.contains(text(&key)));
    w.drain().await;
}

async fn a_rotation_answers_with_the_key_and_overlaps(w: &mut World) {
    create_acme(w).await;
    let (old, new, path) = (whsec(&[1; 24]), whsec(&[2; 75]), acme("endpoint/h/secret/rotate"));
    create_endpoint(w, "h", json!({ "secret": old })).await;
    assert_invalid(&w.api.post(&path, json!({ "key": "whsec_c2hvcnQ=" })).await, &["body", "key"]);
    assert_eq!(w.api.post(&path, json!({ "key": new })).await.is(200), json!({ "key": new }));
    send(w, json!({})).await;
    w.settle().await;
    assert_signed(&w.receiver.last("/h"), &[&old, &new]);

    let generated = w.api.post(&path, json!({ "gracePeriodSeconds": 0 })).await.is(200);
    send(w, json!({})).await;
    w.drain().await;
    assert_signed(&w.receiver.last("/h"), &[text(&generated["key"])]);
}

async fn headers_are_patched_and_sensitive_ones_only_named(w: &mut World) {
    create_acme(w).await;
    create_endpoint(w, "h", json!({})).await;
    let path = acme("endpoint/h/headers");
    let headers = json!({ "Authorization": "Bearer t", "X-A": "1", "X-B": "2", "X-C": "3" });
    w.api.put(&path, json!({ "headers": headers })).await.is(204);
    w.api
        .patch(&path, json!({ "headers": { "x-a": null, "X-D": "4" }, "deleteHeaders": ["X-B"] }))
        .await
        .is(204);
    let shown = json!({ "headers": { "X-C": "3", "X-D": "4" }, "sensitive": ["Authorization"] });
    assert_eq!(w.api.get(&path).await.is(200), shown);
    let forged = w.api.put(&path, json!({ "headers": { "svix-id": "1" } })).await;
    assert_invalid(&forged, &["body", "headers", "svix-id"]);
    send(w, json!({})).await;
    w.drain().await;
    assert_eq!(w.receiver.only("/h").header("authorization"), "Bearer t");
}

async fn one_made_under_an_idempotency_key_gets_the_next_message(w: &mut World) {
    create_acme(w).await;
    let body = json!({ "url": w.receiver.url("/h"), "uid": "h" }).to_string();
    let create = || w.api.send("POST", &acme("endpoint/"), &[("idempotency-key", "k")], body.clone());
    let first = create().await.is(201);
    send(w, json!({})).await;
    w.drain().await;
    assert_eq!((create().await.is(201), w.receiver.count("/h")), (first, 1));
}

async fn a_description_may_be_more_than_a_name_holds(w: &mut World) {
    create_acme(w).await;
    let description = format!("Two\nlines{}", ".".repeat(300));
    let made = create_endpoint(w, "h", json!({ "description": description })).await;
    let native = format!("webhooks/{}", text(&made["id"]));
    assert_eq!(made["description"], description);
    assert!(text(&w.api.get(&native).await.is(200)["name"]).starts_with("Two lines."));
    w.api.patch(&native, json!({ "name": "Renamed" })).await.is(200);
    assert_eq!(w.api.get(&acme("endpoint/h")).await.is(200)["description"], "Renamed");
    let long = w.api.patch(&acme("endpoint/h"), json!({ "description": ".".repeat(5000) })).await;
    assert_invalid(&long, &["body", "description"]);
    w.drain().await;
}

on_both_back_ends!(
    a_description_may_be_more_than_a_name_holds,
    a_delivery_has_svixs_format_and_schedule,
    types_and_channels_choose_messages,
    a_uid_names_one_endpoint_at_a_time,
    put_keeps_the_secret_the_headers_and_hookwells_own_settings,
    only_a_secret_made_through_this_api_can_be_read,
    a_rotation_answers_with_the_key_and_overlaps,
    headers_are_patched_and_sensitive_ones_only_named,
    one_made_under_an_idempotency_key_gets_the_next_message,
);

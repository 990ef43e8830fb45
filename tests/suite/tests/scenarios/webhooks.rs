//! Creating, changing and deleting webhooks.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::prelude::*;

async fn a_webhook_is_created_read_changed_and_deleted(w: &mut World) {
    let url = w.receiver.url("/h");
    let mut created =
        w.api.post("webhooks", json!({ "url": url, "name": "<b>Billing</b> 🦀" })).await.is(201);
    assert_has(
        &created,
        json!({ "url": url, "name": "<b>Billing</b> 🦀", "active": true, "secretSet": true }),
    );
    assert_has(
        &created,
        json!({ "profile": "standard", "events": ["*"], "ordered": false, "timeoutSeconds": 15 }),
    );
    let secret = created.as_object_mut().unwrap().remove("secret").unwrap();
    let key = BASE64_STANDARD.decode(text(&secret).strip_prefix("whsec_").unwrap()).unwrap();
    assert!((24..=64).contains(&key.len()));

    let route = format!("webhooks/{}", text(&created["id"]));
    assert_eq!(w.api.get(&route).await.is(200), created);
    assert_eq!(w.api.list("webhooks").await, [created.clone()]);

    let change = json!({ "events": ["order.*"], "timeoutSeconds": 3, "rateLimit": 5, "filter": { "/a": 1 } });
    w.api.patch(&route, change.clone()).await.is(200);
    assert_has(
        &w.api.get(&route).await.is(200),
        merged(change, json!({ "url": url, "name": created["name"] })),
    );
    let reset = w.api.patch(&route, json!({ "timeoutSeconds": null, "rateLimit": null })).await.is(200);
    assert_has(&reset, json!({ "timeoutSeconds": 15, "rateLimit": null, "events": ["order.*"] }));

    w.api.delete(&route).await.is(204);
    w.api.get(&route).await.refused(404, "");
    w.api.patch(&route, json!({})).await.refused(404, "");
    assert_eq!(w.api.list("webhooks").await.len(), 0);
}

async fn a_put_can_be_rerun_and_keeps_the_secret(w: &mut World) {
    let hook = w.hook("Old_id-7", json!({ "name": "first", "events": ["other"] })).await;
    let replaced = w.api.put(&hook.route(""), json!({ "url": w.receiver.url("/new") })).await.is(200);
    assert_has(&replaced, json!({ "id": "Old_id-7", "events": ["*"], "secret": null }));
    assert_ne!(replaced["name"], "first");
    assert_eq!(w.api.list("webhooks").await.len(), 1);
    w.api.publish_one().await;
    w.settle().await;
    assert_signed(&w.receiver.only("/new"), &[&hook.secret]);

    for id in ["a:b", "..", "a%20b", &"a".repeat(65)] {
        w.api.put(&format!("webhooks/{id}"), json!({ "url": w.receiver.url("/") })).await.refused(400, "id");
    }
    w.hook(&"a".repeat(64), json!({})).await;
}

async fn racing_puts_of_one_id_make_one_webhook(w: &mut World) {
    let request = json!({ "url": w.receiver.url("/h") });
    let answers = join_all((0..4).map(|_| w.another_api().put("webhooks/h", request.clone()))).await;
    let (created, replaced): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.status == 201);
    assert_eq!((created.len(), replaced.iter().filter(|answer| answer.status == 200).count()), (1, 3));
    w.api.publish_one().await;
    w.settle().await;
    assert_signed(&w.receiver.only("/h"), &[text(&created[0].is(201)["secret"])]);
}

async fn racing_changes_to_different_fields_all_hold(w: &mut World) {
    w.hook("h", json!({})).await;
    let changes = [json!({ "name": "n" }), json!({ "timeoutSeconds": 2 }), json!({ "events": ["a"] })];
    for answer in
        join_all(changes.iter().map(|change| w.another_api().patch("webhooks/h", change.clone()))).await
    {
        answer.is(200);
    }
    let webhook = w.api.get("webhooks/h").await.is(200);
    changes.into_iter().for_each(|change| assert_has(&webhook, change));
}

async fn bad_input_names_its_field_and_changes_nothing(w: &mut World) {
    w.hook("h", json!({})).await;
    let before = w.api.list("webhooks").await;
    let bad_values = [
        ("url", json!(["", "example", "ftp://127.0.0.1/", "file:///etc/hosts", 5])),
        ("events", json!([["order*"], ["*.paid"], ["a.*.b"], ["a.**"], [""], [".*"], "order.paid"])),
        ("profile", json!(["none", ""])),
        ("secret", json!(["whsec_abc!", "", "plain text of thirty-two letters"])),
        ("timeoutSeconds", json!([0, 31, 1.5, "5"])),
        ("rateLimit", json!([0, -1, "fast"])),
        ("retry", json!([{ "delaysSeconds": [-1] }, { "delays": [1] }, 3])),
        ("filter", json!([{ "no/slash": 1 }, { "/bad~2escape": 1 }, [1]])),
        ("disableAfterSeconds", json!([-1, "never"])),
        ("ordered", json!(["yes"])),
        ("active", json!([1])),
        (
            "headers",
            json!([{ "Bad Name": "v" }, { "X-A": "a\r\nX-B: b" }, { "X-A": 1 }, { "X-A": "1", "x-a": "2" }]),
        ),
    ];
    for (field, values) in bad_values {
        for value in array(&values) {
            let request =
                merged(json!({ "url": w.receiver.url("/x"), "name": "changed" }), json!({ field: value }));
            w.api.post("webhooks", request.clone()).await.refused(400, field);
            w.api.patch("webhooks/h", request).await.refused(400, field);
        }
    }
    assert_eq!(w.api.list("webhooks").await, before);
}

async fn a_retry_uses_the_webhook_as_it_is_now(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.always("/h", status(500));
    w.api.publish_one().await;
    w.settle().await;
    let secret = whsec(&[9; 32]);
    w.another_api()
        .patch("webhooks/h", json!({ "url": w.receiver.url("/new"), "secret": secret }))
        .await
        .is(200);
    w.drain().await;
    assert_signed(&w.receiver.only("/new"), &[&secret]);
    assert_eq!(w.receiver.count("/h"), 1);
}

async fn a_deleted_or_inactive_webhook_gets_no_queued_retry(w: &mut World) {
    for (id, ordered) in
        [("deleted", false), ("paused", false), ("deleted-line", true), ("paused-line", true)]
    {
        let api = w.api.tenant(id);
        let hook = w.hook_of(&api, id, json!({ "ordered": ordered })).await;
        w.receiver.always(&hook.path, status(500));
        api.publish_many(3).await;
        w.settle().await;
        let sent = w.receiver.count(&hook.path);
        assert_eq!(sent, if ordered { 1 } else { 3 });

        if id.starts_with("deleted") {
            api.delete(&hook.route("")).await.is(204);
        } else {
            api.patch(&hook.route(""), json!({ "active": false })).await.is(200);
        }
        w.drain().await;
        assert_eq!(w.receiver.count(&hook.path), sent, "{id}");
        assert_eq!(column(&api.list("deliveries").await, "status"), json!(vec!["failed"; 3]), "{id}");
    }
}

async fn a_new_webhook_under_an_old_id_inherits_nothing(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.script("/h", &[status(500)]);
    w.api.publish_one().await;
    w.settle().await;
    w.api.delete("webhooks/h").await.is(204);
    w.hook("h", json!({})).await;
    w.drain().await;
    assert_eq!(w.receiver.count("/h"), 1);
}

async fn a_webhook_as_it_was_read_is_taken_back_unchanged(w: &mut World) {
    let oauth2 = json!({ "tokenUrl": w.receiver.url("/token"), "clientId": "id", "clientSecret": "secret" });
    let fields = json!({
        "profile": "standard-ed25519", "headers": { "X-Key": "value" }, "oauth2": oauth2, "channels": ["eu"],
        "body": { "*": "{data}" }, "metadata": { "team": "billing" }, "filter": { "/a": 1 }, "paused": true,
    });
    for (id, fields) in [("plain.v1", json!({})), ("full", fields)] {
        let route = w.hook(id, fields).await.route("");
        let read = w.api.get(&route).await.is(200);
        assert_eq!(w.api.put(&route, read.clone()).await.is(200), read);
    }
}

async fn metadata_is_kept_on_webhooks_and_tenants(w: &mut World) {
    w.hook("h", json!({})).await;
    for (method, route) in [("PATCH", "webhooks/h"), ("PUT", "")] {
        let save = |fields: Value| w.api.send_json(method, route, fields.to_string());
        save(json!({ "metadata": { "plan": "gold" } })).await.is(200);
        assert_eq!(save(json!({ "name": "kept" })).await.is(200)["metadata"], json!({ "plan": "gold" }));
        save(json!({ "metadata": { "plan": "x".repeat(4093) } })).await.refused(413, "metadata");
        save(json!({ "metadata": { "plan": 1 } })).await.refused(400, "metadata.plan");
        assert_eq!(save(json!({ "metadata": null })).await.is(200)["metadata"], json!({}));
    }
}

on_both_back_ends!(
    a_webhook_is_created_read_changed_and_deleted,
    a_put_can_be_rerun_and_keeps_the_secret,
    racing_puts_of_one_id_make_one_webhook,
    racing_changes_to_different_fields_all_hold,
    bad_input_names_its_field_and_changes_nothing,
    a_retry_uses_the_webhook_as_it_is_now,
    a_deleted_or_inactive_webhook_gets_no_queued_retry,
    a_new_webhook_under_an_old_id_inherits_nothing,
    a_webhook_as_it_was_read_is_taken_back_unchanged,
    metadata_is_kept_on_webhooks_and_tenants,
);

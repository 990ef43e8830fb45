//! Applications as tenants.

use super::*;

const IMPORTED: &str = "app_2bVnkqVGg6eVJt8nXq0DgM4o7Ur";

async fn both_apis_see_one_object_under_either_name(w: &mut World) {
    let made =
        w.api.post(APPS, json!({ "name": "Acme", "uid": "acme", "metadata": { "a": "b" } })).await.is(201);
    for name in ["acme", "acme/", text(&made["id"])] {
        assert_eq!(w.api.get(&format!("{APPS}/{name}")).await.is(200), made);
    }
    assert_has(
        &w.api.get("").await.is(200),
        json!({ "name": "Acme", "profile": "svix", "metadata": { "a": "b" } }),
    );

    let nameless = w.api.post(APPS, json!({ "name": "No uid" })).await.is(201);
    assert_eq!(nameless.get("uid"), None);
    w.api.tenant(text(&nameless["id"])).get("").await.is(200);

    w.api.tenant("native").publish_one().await;
    assert_has(
        &w.api.get(&format!("{APPS}/native")).await.is(200),
        json!({ "id": "native", "uid": "native" }),
    );
    w.drain().await;
}

async fn a_uid_is_taken_once_and_never_changes(w: &mut World) {
    let body = json!({ "name": "Acme", "uid": "acme" });
    let answers = join_all((0..4).map(|_| w.api.post(APPS, body.clone()))).await;
    assert_eq!(answers.iter().filter(|answer| answer.status == 201).count(), 1);
    assert_error(&w.api.post(APPS, body.clone()).await, 409, "conflict");
    let again =
        w.api.post(&with(APPS, "get_if_exists=true"), json!({ "name": "Other", "uid": "acme" })).await;
    assert_eq!(again.is(200)["name"], "Acme");

    let path = format!("{APPS}/acme");
    for uid in [json!("other"), Value::Null] {
        assert_invalid(&w.api.patch(&path, json!({ "uid": uid })).await, &["body", "uid"]);
    }
    assert_invalid(&w.api.put(&path, json!({ "name": "A", "uid": "other" })).await, &["body", "uid"]);
    for uid in ["_ops", "-a", "a b", "app_1", &"a".repeat(129)] {
        assert_invalid(&w.api.post(APPS, json!({ "name": "A", "uid": uid })).await, &["body", "uid"]);
    }
    assert_error(&w.api.get(&format!("{APPS}/-a")).await, 404, "not_found");
    assert_invalid(&w.api.put(&format!("{APPS}/-a"), json!({ "name": "A" })).await, &["body", "uid"]);
    assert_invalid(&w.api.post(APPS, json!({ "name": "" })).await, &["body", "name"]);
}

async fn put_replaces_and_patch_changes(w: &mut World) {
    let path = format!("{APPS}/acme");
    w.api.put(&path, json!({ "name": "A", "rateLimit": 5, "metadata": { "a": "b" } })).await.is(201);
    w.clock.advance(SECOND);
    let patched = w.api.patch(&path, json!({ "name": "B" })).await.is(200);
    assert_has(&patched, json!({ "uid": "acme", "name": "B", "throttleRate": 5, "metadata": { "a": "b" } }));
    assert!(millis_of(&patched["updatedAt"]) > millis_of(&patched["createdAt"]));
    assert_eq!(w.api.put(&path, patched.clone()).await.is(200)["throttleRate"], 5);
    let replaced = w.api.put(&path, json!({ "name": "C" })).await.is(200);
    assert_has(
        &replaced,
        json!({ "id": patched["id"], "uid": "acme", "throttleRate": null, "metadata": {} }),
    );
}

async fn an_imported_id_is_kept_until_erasure(w: &mut World) {
    let (path, body) = (format!("{APPS}/{IMPORTED}"), json!({ "name": "Acme", "uid": "acme" }));
    w.api.put(&with(&path, "dry_run=true"), body.clone()).await.is(201);
    assert_error(&w.api.get(&path).await, 404, "not_found");

    assert_eq!(w.api.put(&path, body.clone()).await.is(201)["id"], IMPORTED);
    w.api.put(&path, body.clone()).await.is(200);
    assert_error(&w.api.put(&path.replace("2bV", "3cW"), body.clone()).await, 409, "conflict");
    w.api.post(&format!("{path}/msg"), message(json!({}))).await.is(202);

    w.api.delete(&path).await.is(204);
    w.drain().await;
    assert!(!w.table.contents().await.iter().any(|item| item.key.partition.contains(IMPORTED)));
    w.api.publish_one().await;
    assert_error(&w.api.post(&format!("{path}/msg"), message(json!({}))).await, 404, "not_found");
    // A tenant that has no Svix id takes an imported one.
    assert_eq!(w.api.put(&path, body).await.is(200)["id"], IMPORTED);
    assert_eq!(w.api.get(&path).await.is(200)["uid"], "acme");
    w.drain().await;
}

async fn lists_go_both_ways_in_either_order(w: &mut World) {
    w.hook_of(&w.api.tenant("_ops"), "ops", json!({})).await;
    for uid in ["a", "b", "c", "d", "e"] {
        w.clock.advance(1);
        w.api.post(APPS, json!({ "name": uid, "uid": uid })).await.is(201);
    }
    let uids = async |query| column(&both_ways(&w.api, &with(APPS, query)).await, "uid");
    assert_eq!(uids("limit=2").await, json!(["a", "b", "c", "d", "e"]));
    assert_eq!(uids("limit=2&order=descending").await, json!(["e", "d", "c", "b", "a"]));
    for (query, name) in [("limit=251", "limit"), ("iterator=x", "iterator"), ("x=1", "x")] {
        assert_invalid(&w.api.get(&with(APPS, query)).await, &["query", name]);
    }
    assert_error(&w.api.get(&with(APPS, "order=up")).await, 400, "generic_error");
}

async fn its_throttle_paces_endpoints_that_have_none(w: &mut World) {
    w.api.post(APPS, json!({ "name": "Acme", "uid": "acme", "throttleRate": 2 })).await.is(201);
    assert_eq!(w.api.get("").await.is(200)["rateLimit"], 2);
    create_endpoint(w, "paced", json!({})).await;
    create_endpoint(w, "own", json!({ "throttleRate": 100 })).await;
    w.api.publish_many(9).await;
    w.drain().await;
    let span = |path| {
        let requests = w.receiver.requests(path);
        assert_eq!(requests.len(), 9);
        requests[8].at - requests[0].at
    };
    assert!(span("/paced") >= 3500 && span("/own") < 2000, "{} and {}", span("/paced"), span("/own"));
}

async fn an_idempotency_key_makes_one_application(w: &mut World) {
    let create = || w.api.send("POST", APPS, &[("idempotency-key", "k")], r#"{"name":"A"}"#.into());
    assert_eq!(create().await.is(201), create().await.is(201));
    assert_eq!(both_ways(&w.api, APPS).await.len(), 1);
}

async fn a_change_does_not_seem_to_obey_a_parameter(w: &mut World) {
    create_acme(w).await;
    assert_invalid(&w.api.delete(&format!("{APPS}/acme?dry_run=true")).await, &["query", "dry_run"]);
    w.api.get(&format!("{APPS}/acme")).await.is(200);
}

async fn an_applications_svix_id_never_becomes_a_second_tenant(w: &mut World) {
    let id = create_acme(w).await["id"].clone();
    w.api.tenant(text(&id)).post("events", order_paid()).await.refused(400, "the tenant \"acme\"");
    w.api
        .post("/v1/events", merged(order_paid(), json!({ "tenant": id })))
        .await
        .refused(400, "the tenant \"acme\"");
}

on_both_back_ends!(
    both_apis_see_one_object_under_either_name,
    a_uid_is_taken_once_and_never_changes,
    put_replaces_and_patch_changes,
    an_imported_id_is_kept_until_erasure,
    lists_go_both_ways_in_either_order,
    its_throttle_paces_endpoints_that_have_none,
    an_idempotency_key_makes_one_application,
    a_change_does_not_seem_to_obey_a_parameter,
    an_applications_svix_id_never_becomes_a_second_tenant,
);

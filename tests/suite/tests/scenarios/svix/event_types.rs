//! Event types as the catalog's entries.

use super::*;

const CATALOG: &str = "/v1/events/catalog";

async fn deleting_archives_and_creating_brings_back(w: &mut World) {
    for name in ["a", "b", "c", "d/e"] {
        create_type(w, name).await;
    }
    let again = w.api.post(TYPES, json!({ "name": "b", "description": "" })).await;
    assert_error(&again, 409, "event_type_exists");
    w.api.delete(&format!("{TYPES}/b/")).await.is(204);
    w.api.delete(&format!("{TYPES}/c?expunge=true")).await.is(204);

    let names = async |query| column(&both_ways(&w.api, &with(TYPES, query)).await, "name");
    assert_eq!(names("limit=1").await, json!(["a", "d/e"]));
    assert_eq!(names("limit=2&include_archived=true&order=descending").await, json!(["d/e", "b", "a"]));
    assert_eq!(column(&w.api.list(CATALOG).await, "event"), json!(["a", "d/e"]));
    assert_eq!(w.api.get(&format!("{TYPES}/b")).await.is(200)["archived"], true);
    assert_error(&w.api.patch(&format!("{TYPES}/c"), json!({})).await, 404, "not_found");
    create_type(w, "b").await;
    assert_eq!(names("").await, json!(["a", "b", "d/e"]));
}

async fn its_schemas_describe_and_are_not_enforced(w: &mut World) {
    create_acme(w).await;
    let (path, strict) = (format!("{TYPES}/order.paid"), json!({ "required": ["id"] }));
    let schemas = json!({ "10": strict, "2": { "items": [{ "type": "string" }] } });
    w.api
        .put(&path, json!({ "description": "Paid", "schemas": schemas, "groupName": "Orders" }))
        .await
        .is(201);
    let patched = w.api.patch(&path, json!({ "deprecated": true })).await.is(200);
    assert_has(
        &patched,
        json!({ "description": "Paid", "schemas": schemas, "groupName": "Orders", "deprecated": true }),
    );
    assert_has(
        &w.api.list(CATALOG).await[0],
        json!({ "schema": strict, "enforceSchema": false, "deprecated": true }),
    );
    assert_eq!(both_ways(&w.api, TYPES).await[0]["schemas"], Value::Null);
    send(w, json!({})).await;

    let broken = w.api.patch(&path, json!({ "schemas": { "1": { "type": 5 } } })).await;
    assert_invalid(&broken, &["body", "schemas", "type"]);
    assert_invalid(&w.api.patch(&path, json!({ "featureFlag": "beta" })).await, &["body", "featureFlags"]);
    w.drain().await;
}

async fn an_edit_keeps_the_rules_that_only_hookwell_has(w: &mut World) {
    create_acme(w).await;
    let own = json!({ "schema": { "required": ["id"] }, "pollOnly": true });
    w.api.put(&format!("{CATALOG}/order.paid"), own.clone()).await.is(201);
    let path = format!("{TYPES}/order.paid");
    let read = w.api.get(&path).await.is(200);
    assert_eq!(read["schemas"], json!({ "1": own["schema"] }));
    w.api.put(&path, read).await.is(200);
    assert_has(&w.api.list(CATALOG).await[0], own);
    assert_invalid(&w.api.post(&acme("msg"), message(json!({}))).await, &["body", "payload"]);
}

async fn a_schema_from_the_catalog_outlasts_an_import_that_has_none(w: &mut World) {
    w.api.put("/v1/events/catalog/a", json!({ "schema": { "required": ["id"] } })).await.is(201);
    w.api.put(&format!("{TYPES}/a"), json!({ "description": "", "schemas": null })).await.is(200);
    w.api.post("events", json!({ "event": "a", "data": {} })).await.refused(400, "id");
}

async fn a_document_does_not_make_a_publisher_that_came_from_svix_fail(w: &mut World) {
    w.api.post(TYPES, json!({ "name": "a", "description": "", "groupName": "g" })).await.is(201);
    let body = json!({ "content": { "application/json": { "schema": { "required": ["id"] } } } });
    let document = json!({ "openapi": "3.1.0", "webhooks": { "a": { "post": { "requestBody": body } } } });
    w.api.post(&format!("{CATALOG}/import"), document).await.is(200);
    w.api.post("events", json!({ "event": "a", "data": {} })).await.is(202);
    let expected = json!({ "groupName": "g", "schemas": { "1": { "required": ["id"] } } });
    assert_has(&w.api.get(&format!("{TYPES}/a")).await.is(200), expected);
}

on_both_back_ends!(
    deleting_archives_and_creating_brings_back,
    its_schemas_describe_and_are_not_enforced,
    an_edit_keeps_the_rules_that_only_hookwell_has,
    a_schema_from_the_catalog_outlasts_an_import_that_has_none,
    a_document_does_not_make_a_publisher_that_came_from_svix_fail,
);

//! Filling the catalog from an OpenAPI document.

use crate::prelude::*;

const CATALOG: &str = "/v1/events/catalog";
const IMPORT: &str = "/v1/events/catalog/import";

const SHOP: &str = r##"
openapi: 3.0.3
x-webhooks:
  order.paid:
    post:
      summary: An order was paid
      deprecated: true
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses: {200: {description: Taken}}
components:
  requestBodies:
    Order:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Order"}
          examples: {small: {$ref: "#/components/examples/Small"}}
  examples:
    Small: {value: {total: 1, $ref: kept}}
  schemas:
    Total: {type: number, minimum: 0, exclusiveMinimum: true}
    Order:
      type: object
      required: [total]
      properties:
        total: {$ref: "#/components/schemas/Total"}
        default: {$ref: "#/components/schemas/Total", nullable: true}
        parent: {$ref: "#/components/schemas/Order"}
"##;

fn document(webhooks: impl IntoIterator<Item = (String, Value)>) -> Value {
    let described = |(name, media)| {
        (name, json!({ "post": { "requestBody": { "content": { "application/json": media } } } }))
    };
    json!({ "openapi": "3.1.0", "webhooks": Value::from_iter(webhooks.into_iter().map(described)) })
}

async fn publishes_are_held_to_the_resolved_schemas(w: &mut World) {
    let imported = w.api.send("POST", IMPORT, &[], SHOP.into()).await.is(200);
    assert_eq!(imported, json!({ "created": ["order.paid"], "replaced": [], "invalidExamples": [] }));
    let listed = &w.api.list(CATALOG).await[0];
    let example = json!({ "total": 1, "$ref": "kept" });
    assert_has(listed, json!({ "description": "An order was paid", "deprecated": true, "example": example }));
    assert_eq!(listed["schema"]["properties"]["total"], json!({ "type": "number", "exclusiveMinimum": 0 }));

    w.api.post_data(r#"{"total":1,"default":null,"parent":{"total":2}}"#).await.is(202);
    w.api.post_data(r#"{"total":1,"default":0}"#).await.refused(400, "data/default");
    w.api
        .post_data(r#"{"total":1,"parent":{"total":1,"parent":{"total":0}}}"#)
        .await
        .refused(400, "parent/total");
    w.drain().await;
}

async fn it_can_be_repeated_and_keeps_poll_only(w: &mut World) {
    w.api.put(&format!("{CATALOG}/t0"), json!({ "pollOnly": true })).await.is(201);
    let many = document(
        (0..120).map(|n| (format!("t{n}"), json!({ "schema": { "type": "object" }, "example": n }))),
    );
    let dry = w.api.post(&format!("{IMPORT}?dryRun=true"), many.clone()).await.is(200);
    assert_eq!((&dry["replaced"], array(&dry["invalidExamples"]).len()), (&json!(["t0"]), 120));
    assert_eq!(w.api.list(CATALOG).await.len(), 1);

    for _ in 0..2 {
        assert_eq!(
            w.api.send("POST", IMPORT, &[("idempotency-key", "k")], many.to_string()).await.is(200),
            dry
        );
    }
    let listed = w.api.list(CATALOG).await;
    assert_eq!(listed.len(), 120);
    assert_has(
        &listed[0],
        json!({ "event": "t0", "pollOnly": true, "schema": { "type": "object" }, "example": null }),
    );
}

async fn a_bad_document_stores_nothing(w: &mut World) {
    for (name, schema, cause) in [
        ("b", json!({ "$ref": "other.yaml#/Order" }), "outside the document"),
        ("b", json!({ "$ref": "#/components/none" }), "leads to nothing"),
        ("b", json!({ "type": 5 }), r#"webhooks["b"].schema"#),
        ("b*", json!({}), r#"webhooks["b*"]"#),
        ("A", json!({}), "another webhook has this name"),
    ] {
        let webhooks = [("a".into(), json!({})), (name.into(), json!({ "schema": schema }))];
        w.api.post(IMPORT, document(webhooks)).await.refused(400, cause);
    }
    for (text, cause) in [
        ("", "openapi"),
        ("swagger: '2.0'", "openapi"),
        ("openapi: 3.1.0", "webhooks"),
        ("{\"a\"", "JSON"),
        ("a: [", "YAML"),
    ] {
        w.api.send("POST", IMPORT, &[], text.into()).await.refused(400, cause);
    }
    assert!(w.api.list(CATALOG).await.is_empty());
}

async fn references_that_multiply_stay_small(w: &mut World) {
    let level = |n: usize| json!({ "$ref": format!("#/levels/{n}") });
    let levels = (1..=40).map(|n| json!({ "properties": { "a": level(n), "b": level(n) } }));
    let levels: Value = levels.chain([json!({ "type": "string" })]).collect();
    let doubling =
        merged(document([("order.paid".into(), json!({ "schema": level(0) }))]), json!({ "levels": levels }));
    w.api.post(IMPORT, doubling).await.is(200);
    assert!(w.api.get(CATALOG).await.text.len() < 500_000);
    let nested = |leaf| format!("{}{leaf}{}", r#"{"b":"#.repeat(40), "}".repeat(40));
    w.api.post_data(&nested("1")).await.refused(400, "string");
    w.api.post_data(&nested("\"\"")).await.is(202);
    w.drain().await;
}

async fn a_type_named_import_is_reached_in_another_letter_case(w: &mut World) {
    w.api.put(IMPORT, json!({})).await.refused(405, "");
    w.api.put(&format!("{CATALOG}/Import"), json!({ "schema": false })).await.is(201);
    w.api.post("events", json!({ "event": "import", "data": {} })).await.refused(400, "schema");
}

on_both_back_ends!(
    publishes_are_held_to_the_resolved_schemas,
    it_can_be_repeated_and_keeps_poll_only,
    a_bad_document_stores_nothing,
    references_that_multiply_stay_small,
    a_type_named_import_is_reached_in_another_letter_case,
);

//! The catalog of event types.

use crate::prelude::*;

const CATALOG: &str = "/v1/events/catalog";
const ORDER_PAID: &str = "/v1/events/catalog/order.paid";

fn order_schema() -> Value {
    json!({
        "type": "object",
        "required": ["items"],
        "properties": { "items": { "type": "array", "items": { "$ref": "#/$defs/item" } } },
        "$defs": { "item": { "properties": { "price": { "type": "number" } } } },
    })
}

async fn an_entry_is_put_listed_replaced_and_deleted(w: &mut World) {
    let entry = json!({ "description": "<i>Paid</i>", "schema": order_schema(), "example": { "items": [] } });
    w.api.put(ORDER_PAID, entry.clone()).await.is(201);
    assert_has(&w.api.list(CATALOG).await[0], merged(entry, json!({ "event": "order.paid" })));
    w.api.put(ORDER_PAID, json!({ "pollOnly": true })).await.is(200);
    let [replaced] = w.api.list(CATALOG).await.try_into().unwrap();
    assert_has(&replaced, json!({ "pollOnly": true, "schema": null }));
    w.api.delete(ORDER_PAID).await.is(204);
    assert_eq!(w.api.list(CATALOG).await.len(), 0);
}

async fn a_schema_is_enforced_from_its_answer_on_and_names_the_place(w: &mut World) {
    w.api.publish_one().await;
    w.another_api().put(ORDER_PAID, json!({ "schema": order_schema() })).await.is(201);
    let good = json!({ "event": "order.paid", "data": { "items": [{ "price": 1 }] } });
    let bad = json!({ "event": "order.paid", "data": { "items": [{ "price": 1 }, { "price": "2" }] } });

    w.api.post("events", bad.clone()).await.refused(400, "/items/1/price");
    w.api.post("events", order_paid()).await.refused(400, "items");
    w.api.post("events", merged(bad.clone(), json!({ "event": "Order:Paid" }))).await.refused(400, "price");
    w.api.post("events/batch", json!({ "events": [good, bad] })).await.refused(400, "events[1]");
    assert_eq!(w.api.log().await.len(), 1);
    w.api.publish(good).await;

    w.another_api().delete(ORDER_PAID).await.is(204);
    w.api.publish(bad).await;
}

async fn a_bad_entry_is_refused_and_no_outside_ref_is_fetched(w: &mut World) {
    for (entry, field) in [
        (json!({ "schema": { "type": "thing" } }), "schema"),
        (json!({ "schema": { "$ref": w.receiver.url("/schema.json") } }), "schema"),
        (json!({ "schema": { "type": "string" }, "example": 5 }), "example"),
        (json!({ "pollOnly": "yes" }), "pollOnly"),
    ] {
        w.api.put(ORDER_PAID, entry).await.refused(400, field);
    }
    w.api.put("/v1/events/catalog/order.*", json!({})).await.refused(400, "event");
    assert_eq!((w.api.list(CATALOG).await.len(), w.receiver.connections()), (0, 0));
}

async fn a_poll_only_event_reaches_readers_and_no_webhook(w: &mut World) {
    w.api.put(ORDER_PAID, json!({ "pollOnly": true })).await.is(201);
    w.hook("h", json!({})).await;
    w.hook("line", json!({ "ordered": true })).await;
    w.subscribe("c", ADMIN_KEY, 0).await;
    w.api.publish_one().await;
    w.api.publish(json!({ "event": "pushed", "data": 0 })).await;
    w.drain().await;
    assert_eq!((w.receiver.seqs("/h"), w.receiver.seqs("/line")), (vec![2], vec![2]));
    assert_eq!((seqs_of(&w.api.log().await), seqs_of(&w.gateway.events("c"))), (vec![1, 2], vec![1, 2]));
}

async fn only_the_admin_key_sees_unlisted_types(w: &mut World) {
    w.api.put(ORDER_PAID, json!({})).await.is(201);
    w.api.publish_one().await;
    w.api.publish(json!({ "event": "secret.project", "data": 0 })).await;
    w.settle().await;
    let mut all = w.api.list(&format!("{CATALOG}?limit=1")).await;
    all.sort_by_key(|entry| text(&entry["event"]).to_owned());
    assert_eq!(column(&all, "event"), json!(["order.paid", "secret.project"]));
    assert_eq!(column(&all, "registered"), json!([true, false]));

    let customer = w.api.bearer(&w.api.token(json!({ "scopes": ["admin"] })).await);
    assert_eq!(column(&customer.list(CATALOG).await, "event"), json!(["order.paid"]));
    w.restart(|settings| settings.public_catalog = true);
    let anyone = w.api.authorization(None);
    assert_eq!(column(&anyone.list(CATALOG).await, "event"), json!(["order.paid"]));
    anyone.put(ORDER_PAID, json!({})).await.refused(401, "");
}

/// An expression tree of three kinds of node. `more` goes into each kind.
fn tree_schema(keyword: &str, more: &Value) -> Value {
    let kind = |name: &str| {
        let properties = json!({ "args": { "items": { "$ref": "#/$defs/node" } }, "op": { "const": name } });
        merged(json!({ "type": "object", "properties": properties, "required": ["op"] }), more.clone())
    };
    json!({
        "properties": { "rule": { "$ref": "#/$defs/node" } },
        "$defs": { "node": { keyword: [kind("and"), kind("or"), kind("not")] } },
    })
}

fn tree(depth: usize, leaf: &str) -> String {
    let (open, close) = (r#"{"op":"and","args":["#.repeat(depth), "]}".repeat(depth));
    format!(r#"{{"rule":{open}{{"op":"{leaf}"}}{close}}}"#)
}

async fn set_schema(w: &World, schema: Value) {
    let answer = w.api.put(ORDER_PAID, json!({ "schema": schema })).await;
    assert!(matches!(answer.status, 200 | 201), "{}", answer.text);
}

/// The best of a few tries, so that a busy machine does not fail it.
async fn post_within(w: &World, millis: u128, data: &str) -> Response {
    let mut times = Vec::new();
    for _ in 0..5 {
        let start = std::time::Instant::now();
        let answer = w.api.post_data(data).await;
        times.push(start.elapsed());
        if start.elapsed().as_millis() < millis {
            return answer;
        }
    }
    panic!("it took {times:?}");
}

async fn a_recursive_schema_is_checked_quickly_and_names_the_place(w: &mut World) {
    for keyword in ["oneOf", "anyOf"] {
        for more in [json!({}), json!({ "unevaluatedProperties": false })] {
            set_schema(w, tree_schema(keyword, &more)).await;
            for depth in [12, 60] {
                post_within(w, 100, &tree(depth, "adn")).await.refused(400, "data/rule: ");
                post_within(w, 1000, &tree(depth, "and")).await.is(202);
            }
        }
    }
}

async fn a_schema_that_doubles_at_each_reference_is_checked_quickly(w: &mut World) {
    for keyword in ["oneOf", "anyOf", "allOf"] {
        let mut levels = json!({ "40": { "type": "string" } });
        for level in 0..40 {
            let next = json!({ "$ref": format!("#/$defs/{}", level + 1) });
            levels[level.to_string()] = json!({ keyword: [next, next] });
        }
        let schema = json!({ "$ref": "#/$defs/0", "$defs": levels, "unevaluatedProperties": false });
        set_schema(w, schema).await;
        for data in ["1", r#"{"a":1}"#] {
            post_within(w, 1000, data).await.refused(400, "data");
        }
        post_within(w, 1000, r#""text""#).await.is(if keyword == "oneOf" { 400 } else { 202 });
    }
}

async fn a_large_payload_is_checked_to_its_end(w: &mut World) {
    w.api.put(ORDER_PAID, json!({ "schema": order_schema() })).await.is(201);
    let items = r#"{"price":1},"#.repeat(80_000);
    w.api.post_data(&format!(r#"{{"items":[{items}{{}}]}}"#)).await.is(202);
    let bad = format!(r#"{{"items":[{items}{{"price":""}}]}}"#);
    w.api.post_data(&bad).await.refused(400, "data/items/80000/price: ");
}

async fn nullable_lets_a_value_be_null(w: &mut World) {
    let schema = json!({ "$defs": { "id": { "type": "integer" } }, "properties": {
        "text": { "type": "string", "nullable": true },
        "choice": { "type": "string", "enum": ["a"], "nullable": true },
        "other": { "allOf": [{ "$ref": "#/$defs/id" }], "nullable": true },
        "default": { "type": "array", "items": { "type": "integer", "nullable": true } },
        "nullable": { "type": "string", "nullable": false },
    } });
    let listed = w.api.put("/v1/events/catalog/order.paid", json!({ "schema": schema })).await.is(201);
    assert_eq!(listed["schema"], schema);
    w.api.post_data(r#"{"text": null, "choice": null, "other": null, "default": [null, 1]}"#).await.is(202);
    for (field, value) in [("text", "1"), ("choice", "\"b\""), ("other", "\"1\""), ("nullable", "null")] {
        w.api.post_data(&format!(r#"{{"{field}": {value}}}"#)).await.refused(400, field);
    }
}

on_both_back_ends!(
    an_entry_is_put_listed_replaced_and_deleted,
    a_schema_is_enforced_from_its_answer_on_and_names_the_place,
    a_bad_entry_is_refused_and_no_outside_ref_is_fetched,
    a_poll_only_event_reaches_readers_and_no_webhook,
    only_the_admin_key_sees_unlisted_types,
    a_recursive_schema_is_checked_quickly_and_names_the_place,
    a_schema_that_doubles_at_each_reference_is_checked_quickly,
    a_large_payload_is_checked_to_its_end,
    nullable_lets_a_value_be_null,
);

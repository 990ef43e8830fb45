//! Svix's API. Its own SDKs judge it in tests/svix.

mod access;
mod applications;
mod attempts;
mod endpoints;
mod event_types;
mod messages;

use crate::prelude::*;

const APPS: &str = "/api/v1/app";
const TYPES: &str = "/api/v1/event-type";

/// A path under the application `acme`.
fn acme(rest: &str) -> String {
    format!("{APPS}/acme/{rest}")
}

async fn create_acme(w: &World) -> Value {
    w.api.post(APPS, json!({ "name": "Acme", "uid": "acme" })).await.is(201)
}

/// Its receiver's path is its uid.
async fn create_endpoint(w: &World, uid: &str, fields: Value) -> Value {
    let base = json!({ "url": w.receiver.url(&format!("/{uid}")), "uid": uid });
    w.api.post(&acme("endpoint"), merged(base, fields)).await.is(201)
}

async fn create_type(w: &World, name: &str) {
    w.api.post(TYPES, json!({ "name": name, "description": "" })).await.is(201);
}

fn message(fields: Value) -> Value {
    merged(json!({ "eventType": "order.paid", "payload": { "n": 1 } }), fields)
}

async fn send(w: &World, fields: Value) -> Value {
    w.api.post(&acme("msg"), message(fields)).await.is(202)
}

fn with(path: &str, parameter: &str) -> String {
    format!("{path}{}{parameter}", if path.contains('?') { '&' } else { '?' })
}

/// All the rows of a list, read to its end. Going back from there must give the same.
async fn both_ways(api: &Client, path: &str) -> Vec<Value> {
    let mut page = api.get(path).await.is(200);
    let mut rows = array(&page["data"]).to_vec();
    while page["done"] == false {
        page = api.get(&with(path, &format!("iterator={}", text(&page["iterator"])))).await.is(200);
        rows.extend_from_slice(array(&page["data"]));
    }
    let mut back = array(&page["data"]).to_vec();
    while let Some(iterator) = page["prevIterator"].as_str() {
        page = api.get(&with(path, &format!("iterator={iterator}"))).await.is(200);
        back.splice(0..0, array(&page["data"]).iter().cloned());
        if page["done"] == true {
            assert_eq!(back, rows, "{path} backwards");
            break;
        }
    }
    rows
}

/// Asserts Svix's shape for input that is not valid.
#[track_caller]
fn assert_invalid(answer: &Response, place: &[&str]) {
    let error = &answer.is(422)["detail"][0];
    assert_eq!(error["loc"], json!(place), "{error}");
    assert!(error["msg"].is_string() && error["type"].is_string(), "{error}");
}

/// Asserts its shape for any other error.
#[track_caller]
fn assert_error(answer: &Response, status: u16, code: &str) {
    let error = answer.is(status);
    assert_eq!(answer.headers["content-type"], "application/json");
    assert_eq!(error, json!({ "code": code, "detail": text(&error["detail"]) }));
}

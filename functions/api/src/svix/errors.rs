//! Hookwell's errors in Svix's two shapes, and under its names for fields.

use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use hookwell_shared::Error;
use serde_json::{Value, json};

use crate::Problem;

const FIELDS: [(&str, &str); 9] = [
    ("data", "payload"),
    ("event", "eventType"),
    ("events", "eventTypes"),
    ("example", "schemas"),
    ("expiresInSeconds", "expiry"),
    ("graceSeconds", "gracePeriodSeconds"),
    ("rateLimit", "throttleRate"),
    ("schema", "schemas"),
    ("tenant", "uid"),
];

/// For a field that asks for what Hookwell does not do.
pub fn unsupported(field: &str, what: &str) -> Error {
    Error::invalid(field, format!("Hookwell has no {what}; leave it out"))
}

/// For a field whose name in Svix depends on the operation.
pub fn renaming(own: &'static str, theirs: &'static str) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Refused { status, code, detail } if detail.starts_with(&format!("{own}:")) => {
            Error::refused(status, code, detail.replacen(own, theirs, 1))
        }
        other => other,
    }
}

pub async fn reword(response: Response) -> Response {
    let Some(problem) = response.extensions().get::<Problem>() else { return response };
    let (status, body) = translate(problem);
    let (mut parts, _) = response.into_parts();
    parts.status = StatusCode::from_u16(status).unwrap_or(parts.status);
    parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    parts.headers.remove(header::CONTENT_LENGTH);
    Response::from_parts(parts, Body::from(body.to_string()))
}

fn translate(Problem { status, code, detail, .. }: &Problem) -> (u16, Value) {
    let (status, code) = match (*status, *code) {
        (400, "invalid_scheme" | "generic_error") => (400, *code),
        (413, _) if ["body:", "data:"].iter().any(|it| detail.starts_with(it)) => (413, "payload_too_large"),
        (400 | 413, _) => return (422, json!({ "detail": [validation_error(code, detail)] })),
        (401, _) => (401, "authentication_failed"),
        (403, _) => (403, "insufficient access"),
        (409, "event_erased") => (400, "missing_payload"),
        (409, "event_id_conflict") => (409, "conflict"),
        same => same,
    };
    (status, json!({ "code": code, "detail": detail }))
}

/// A refusal's detail starts with its field.
fn validation_error(code: &str, detail: &str) -> Value {
    let (field, problem) = detail.split_once(": ").unwrap_or(("body", detail));
    let steps = field.split(['.', '/', '[', ']', '"']).filter(|step| !step.is_empty());
    let mut place: Vec<_> = steps.collect();
    if !matches!(place.first(), Some(&("body" | "query" | "path"))) {
        place.insert(0, "body");
    }
    if let Some(name) = place.get_mut(1) {
        *name = FIELDS.iter().find(|(own, _)| own == name).map_or(name, |(_, theirs)| theirs);
    }
    let kind = if code == "invalid_json" { "value_error.jsondecode" } else { "value_error" };
    json!({ "loc": place, "msg": problem, "type": kind })
}

//! The events that AWS hands to the functions.

use serde_json::{Value, json};

use crate::services::Queued;

pub fn http(method: &str, path: &str, key: &str, body: &str) -> Value {
    let host = "hookwell.example";
    json!({
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": "",
        "headers": { "host": host, "authorization": format!("Bearer {key}"), "content-type": "application/json" },
        "requestContext": {
            "stage": "$default",
            "domainName": host,
            "timeEpoch": 0,
            "http": { "method": method, "path": path, "protocol": "HTTP/1.1", "sourceIp": "127.0.0.1" },
        },
        "body": body,
        "isBase64Encoded": false,
    })
}

pub fn websocket(kind: &str, connection: &str, tenant: &str, token: &str, body: Option<&str>) -> Value {
    json!({
        "requestContext": { "eventType": kind, "connectionId": connection },
        "queryStringParameters": { "tenant": tenant, "token": token },
        "body": body,
    })
}

pub fn sqs(messages: &[Queued]) -> Value {
    let record = |message: &Queued| {
        let arn = format!("arn:aws:sqs:us-east-1:000000000000:{}", message.queue);
        json!({ "messageId": message.id, "body": message.body, "eventSourceARN": arn })
    };
    json!({ "Records": messages.iter().map(record).collect::<Value>() })
}

/// Lambda's event filtering, for patterns that list exact values.
pub fn matches(pattern: &Value, value: &Value) -> bool {
    match pattern {
        Value::Object(fields) => fields.iter().all(|(name, inner)| matches(inner, &value[name])),
        allowed => allowed.as_array().is_some_and(|allowed| allowed.contains(value)),
    }
}

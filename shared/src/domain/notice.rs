//! Hookwell's own news, which it publishes to the tenant `_ops`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::delivery::Delivery;
use super::tenant::TenantRef;
use super::webhook::Webhook;

const MAX_DETAIL_BYTES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub event: String,
    pub data: Value,
}

impl Notice {
    pub fn about_webhook(event: &str, webhook: &Webhook) -> Self {
        let mut data = json!({ "tenant": webhook.tenant, "webhookId": webhook.id });
        if let Some(reason) = &webhook.disabled_reason {
            data["reason"] = reason.as_str().into();
        }
        Self { event: event.to_owned(), data }
    }

    pub fn ingest_rejected(message_id: &str, code: &str, detail: &str) -> Self {
        let detail = &detail[..detail.floor_char_boundary(MAX_DETAIL_BYTES)];
        let data = json!({ "messageId": message_id, "code": code, "detail": detail });
        Self { event: "ingest.rejected".to_owned(), data }
    }

    pub fn delivery_failed(tenant: &TenantRef, delivery: &Delivery) -> Self {
        let data = json!({
            "tenant": tenant.id,
            "webhookId": delivery.webhook_id,
            "deliveryId": delivery.key.id(tenant.generation),
            "eventId": delivery.event.id,
            "event": delivery.event.name,
            "seq": delivery.event.seq,
            "attempts": delivery.attempts.len(),
            "errorCode": delivery.last_error().map(|(code, _)| code),
        });
        Self { event: "delivery.failed".to_owned(), data }
    }
}

//! A delivery as callers see it.

use std::collections::BTreeMap;

use hookwell_shared::Result;
use hookwell_shared::domain::delivery::{Attempt, Delivery, ErrorCode, Status};
use hookwell_shared::domain::ids::{DeliveryKey, Generation};
use hookwell_shared::store::{deliveries, table};
use indexmap::IndexMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::holds::{HeldBy, Holds};
use crate::call::Call;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Delivery)]
pub struct DeliveryView {
    #[schema(format = "uuid")]
    id: String,
    webhook_id: String,
    url: String,
    event_id: String,
    event: String,
    /// 0 for a test.
    seq: u64,
    status: Status,
    /// How many have finished.
    attempts: usize,
    #[schema(required, format = DateTime)]
    next_attempt_at: Option<String>,
    /// What keeps a pending delivery from going.
    #[serde(skip_serializing_if = "Option::is_none")]
    held_by: Option<HeldBy>,
    /// With `heldBy: "order"`, the delivery that has to end first.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = "uuid")]
    waiting_for: Option<String>,
    /// A request has begun and not yet ended.
    under_way: bool,
    /// For a failure, the delivery that later brought its event to the webhook.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = "uuid")]
    pub resolved_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_status_code: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_error_code: Option<ErrorCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = "uuid")]
    redelivery_of: Option<String>,
    #[schema(format = DateTime)]
    created_at: String,
    #[schema(format = DateTime)]
    updated_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    delivered_at: Option<String>,
    /// Oldest first. Lists leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt_log: Option<Vec<AttemptView>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Attempt)]
pub struct AttemptView {
    attempt: usize,
    #[schema(format = DateTime)]
    at: String,
    /// With its password masked.
    url: String,
    /// Where a redirect pointed.
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<String>,
    /// `delivered` or `failed`.
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_code: Option<u16>,
    /// The first KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    response_body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_code: Option<ErrorCode>,
    duration_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    next_attempt_at: Option<String>,
    /// Of a failed attempt, with secret values masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    request_headers: Option<IndexMap<String, String>>,
}

impl DeliveryView {
    pub async fn summary(call: &Call, delivery: &Delivery) -> Result<Self> {
        Ok(Self::summaries(call, &[delivery]).await?.remove(0))
    }

    pub async fn summaries(call: &Call, deliveries: &[&Delivery]) -> Result<Vec<Self>> {
        let (app, tenant) = (&*call.app, call.tenant.reference());
        let waiting = deliveries.iter().filter(|delivery| delivery.section.is_some());
        let webhooks: BTreeMap<_, _> =
            waiting.map(|delivery| (delivery.key.webhook, delivery.webhook())).collect();
        let holds =
            table::concurrently(webhooks.values().map(|it| Holds::load(app, &tenant, it)).collect()).await?;
        let holds: BTreeMap<_, _> = webhooks.into_keys().zip(holds).collect();
        let resolving =
            deliveries.iter().map(|delivery| deliveries::resolved_by(app, tenant.generation, delivery));
        let resolutions = table::concurrently(resolving.collect()).await?;

        let view = |(delivery, resolved_by): (&&Delivery, Option<DeliveryKey>)| {
            let holds = holds.get(&delivery.key.webhook).and_then(Option::as_ref);
            let is_released = holds.is_some_and(|holds| holds.has_released(delivery));
            let next = delivery
                .scheduled_at()
                .map_or(delivery.key.created_at, |at| if is_released { at.min(app.now()) } else { at });
            let held_by = holds.and_then(|holds| holds.on(app, delivery));
            let first =
                holds.and_then(|holds| holds.first).filter(|_| matches!(held_by, Some(HeldBy::Order)));
            Self {
                next_attempt_at: delivery.is_pending().then(|| next.to_string()),
                held_by,
                waiting_for: first.map(|key| key.id(tenant.generation).to_string()),
                under_way: deliveries::claimed_until(app, delivery).is_some(),
                resolved_by: resolved_by.map(|key| key.id(tenant.generation).to_string()),
                ..Self::of(tenant.generation, delivery)
            }
        };
        Ok(deliveries.iter().zip(resolutions).map(view).collect())
    }

    /// As far as its own record tells.
    fn of(generation: Generation, delivery: &Delivery) -> Self {
        let last = delivery.attempts.last();
        let success = last.filter(|_| delivery.status == Status::Delivered);
        let (last_error_code, last_error) =
            delivery.last_error().map(|(code, text)| (code, text.to_owned())).unzip();
        Self {
            id: delivery.key.id(generation).to_string(),
            webhook_id: delivery.webhook_id.clone(),
            url: delivery.url.clone(),
            event_id: delivery.event.id.clone(),
            event: delivery.event.name.clone(),
            seq: delivery.event.seq,
            status: delivery.status,
            attempts: delivery.attempts.len(),
            next_attempt_at: None,
            held_by: None,
            waiting_for: None,
            under_way: false,
            resolved_by: None,
            last_status_code: last.and_then(|last| last.status),
            last_error,
            last_error_code,
            redelivery_of: delivery.redelivery_of.map(|key| key.id(generation).to_string()),
            created_at: delivery.key.created_at.to_string(),
            updated_at: delivery.updated_at.to_string(),
            delivered_at: success.map(|attempt| attempt.ended_at().to_string()),
            attempt_log: None,
        }
    }

    pub async fn full(call: &Call, delivery: &Delivery) -> Result<Self> {
        let attempts = (1..).zip(&delivery.attempts);
        let log = attempts.map(|(number, attempt)| AttemptView::of(number, attempt.clone(), &delivery.url));
        Ok(Self { attempt_log: Some(log.collect()), ..Self::summary(call, delivery).await? })
    }
}

impl AttemptView {
    fn of(number: usize, attempt: Attempt, latest_url: &str) -> Self {
        let (error_code, error) = attempt.error.unzip();
        Self {
            attempt: number,
            at: attempt.at.to_string(),
            url: attempt.url.unwrap_or_else(|| latest_url.to_owned()),
            location: attempt.location,
            status: if error.is_none() { Status::Delivered } else { Status::Failed },
            status_code: attempt.status,
            response_body: attempt.response,
            error,
            error_code,
            duration_ms: attempt.duration_ms,
            next_attempt_at: attempt.next_at.map(|time| time.to_string()),
            request_headers: attempt.headers,
        }
    }
}

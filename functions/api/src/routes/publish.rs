//! Publishing events.

use axum::Json;
use axum::http::StatusCode;
use hookwell_shared::Result;
use hookwell_shared::actions::Actor;
use hookwell_shared::actions::publish::{self, Request};
use hookwell_shared::domain::event::{Draft, Form};
use hookwell_shared::json::Object;
use hookwell_shared::store::Reader;
use hookwell_shared::store::log::Receipt;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{Reply, accepted};
use crate::call::Call;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewEvent<'a> {
    #[schema(pattern = "^[A-Za-z0-9_.:/ -]{1,128}$")]
    event: String,
    /// Any JSON value, up to 1 MiB. Its bytes reach receivers unchanged.
    #[serde(borrow)]
    #[schema(value_type = Value)]
    data: &'a RawValue,
    /// The idempotency key, for as long as the event is kept.
    #[schema(pattern = "^[ -~]{1,256}$")]
    event_id: Option<String>,
    /// The subjects whose `read` tokens may see it. Webhooks get it regardless.
    #[schema(max_items = 100)]
    recipients: Option<Vec<String>>,
    #[schema(max_items = 5)]
    tags: Option<Vec<String>>,
    /// A webhook that has channels gets it only if one of them is among these.
    #[schema(max_items = 10)]
    channels: Option<Vec<String>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBatch<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<NewEvent>, min_items = 1, max_items = 100)]
    events: Vec<Object<NewEvent<'a>>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    /// Only from `POST /v1/events`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    tenant: Option<String>,
    seq: u64,
    event_id: String,
    event: String,
    #[schema(format = DateTime)]
    created_at: String,
    #[serde(skip)]
    repeat: bool,
}

#[derive(Serialize, ToSchema)]
pub struct PublishedBatch {
    events: Vec<Published>,
    /// How many of them had been stored before.
    repeated: usize,
}

impl Published {
    pub fn of((event, receipt): (String, Receipt), tenant: Option<String>) -> Self {
        let Receipt { seq, event_id, created_at, repeat } = receipt;
        Self { tenant, seq, event_id, event, created_at: created_at.to_string(), repeat }
    }

    pub fn status(&self) -> StatusCode {
        if self.repeat { StatusCode::OK } else { StatusCode::ACCEPTED }
    }
}

impl PublishedBatch {
    pub fn of(events: Vec<Published>) -> Self {
        Self { repeated: events.iter().filter(|event| event.repeat).count(), events }
    }
}

/// Publishes an event, and answers once it is durable.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/events", tag = "events", request_body = NewEvent, responses(
    (status = 202, description = "Stored", body = Published),
    (status = 200, description = "A repeat of an `eventId`, with the first result", body = Published)))]
pub async fn publish_event(call: Call) -> Reply<Published> {
    let published = publish(call, Form::Single).await?.remove(0);
    Ok((published.status(), Json(published)))
}

/// Publishes events in the order given. A 409, 429 or 5xx may have stored a part, so retry with the same `eventId`s.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/events/batch", tag = "events", request_body = NewBatch,
    responses((status = 202, description = "Stored", body = PublishedBatch)))]
pub async fn publish_batch(call: Call) -> Reply<PublishedBatch> {
    accepted(PublishedBatch::of(publish(call, Form::Batch).await?))
}

/// The first try trusts the cache. It stores nothing if that was wrong, and no refusal may rest on it.
async fn publish(mut call: Call, form: Form) -> Result<Vec<Published>> {
    match try_publish(&mut call, form).await {
        Err(error) if call.must_read_afresh(&error) => {
            call.authorize(Reader::fresh()).await?;
            Box::pin(try_publish(&mut call, form)).await
        }
        outcome => outcome,
    }
}

async fn try_publish(call: &mut Call, form: Form) -> Result<Vec<Published>> {
    let request = Request { drafts: drafts(call, form)?, form, key: call.request_key()? };
    let actor = Actor { credential: &call.credential, tenant: &call.tenant };
    let stored = publish::events(&call.app, actor, request, &call.validators, &mut call.reader).await?;
    Ok(stored.into_iter().map(|stored| Published::of(stored, None)).collect())
}

fn drafts(call: &Call, form: Form) -> Result<Vec<Draft>> {
    let events = match form {
        Form::Single => vec![Object(call.json_with_payloads()?)],
        Form::Batch => call.json_with_payloads::<NewBatch>()?.events,
    };
    let draft = |Object(NewEvent { event: name, data, event_id, recipients, tags, channels })| {
        let (data, tags) = (call.body.slice_ref(data.get().as_bytes()), tags.unwrap_or_default());
        Draft {
            name,
            data,
            event_id,
            recipients,
            tags,
            channels: channels.unwrap_or_default(),
            poll_only: false,
            traceparent: call.traceparent(),
        }
    };
    Ok(events.into_iter().map(draft).collect())
}

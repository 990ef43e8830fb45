//! Events that name their own tenant: Hookwell's envelope, or an EventBridge event as it is.

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::event::{Draft, Form};
use super::{payload, tenant};
use crate::{Error, Result, json};

pub const DEFAULT_TENANT_POINTER: &str = "/detail/tenant";

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TenantEvent<'a> {
    tenant: String,
    #[schema(pattern = "^[A-Za-z0-9_.:/ -]{1,128}$")]
    event: String,
    #[serde(borrow)]
    #[schema(value_type = Value)]
    data: &'a RawValue,
    #[schema(pattern = "^[ -~]{1,256}$")]
    event_id: Option<String>,
    recipients: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    channels: Option<Vec<String>>,
}

/// Its other fields are ignored, but for the one that holds the tenant.
#[derive(Deserialize, ToSchema)]
pub struct EventBridgeEvent<'a> {
    /// The `eventId`.
    id: Option<String>,
    /// The event's name.
    #[serde(rename = "detail-type")]
    detail_type: String,
    /// The payload.
    #[serde(borrow)]
    #[schema(value_type = Value)]
    detail: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Batch<'a> {
    #[serde(borrow)]
    events: Vec<&'a RawValue>,
}

/// The fields that tell the three apart.
#[derive(Deserialize)]
struct Shape {
    events: Option<IgnoredAny>,
    #[serde(rename = "detail-type")]
    detail_type: Option<IgnoredAny>,
}

pub struct Inbound {
    pub tenant: String,
    pub draft: Draft,
}

/// Reads one event, or `{"events": [...]}`.
pub fn parse(body: &Bytes, tenant_pointer: &str) -> Result<(Form, Vec<Inbound>)> {
    let one = |json: &[u8]| parse_one(body, json, tenant_pointer);
    if json::parse_body::<Shape>(body)?.events.is_none() {
        return Ok((Form::Single, vec![one(body)?]));
    }
    let Batch { events } = json::parse_body(body)?;
    Form::check_count(events.len())?;
    let located = |(index, json): (usize, &RawValue)| {
        one(json.get().as_bytes()).map_err(|error| Form::Batch.locate(index, error))
    };
    Ok((Form::Batch, events.into_iter().enumerate().map(located).collect::<Result<_>>()?))
}

fn parse_one(body: &Bytes, json: &[u8], tenant_pointer: &str) -> Result<Inbound> {
    let bytes_of = |data: &RawValue| body.slice_ref(data.get().as_bytes());
    let (tenant, draft) = if json::parse_body::<Shape>(json)?.detail_type.is_some() {
        let EventBridgeEvent { id, detail_type, detail } = json::parse_body(json)?;
        let draft = Draft { name: detail_type, data: bytes_of(detail), event_id: id, ..Draft::default() };
        (tenant_at(json, tenant_pointer)?, draft)
    } else {
        let TenantEvent { tenant, event, data, event_id, recipients, tags, channels } =
            json::parse_body(json)?;
        let (tags, channels) = (tags.unwrap_or_default(), channels.unwrap_or_default());
        let data = bytes_of(data);
        (tenant, Draft { name: event, data, event_id, recipients, tags, channels, ..Draft::default() })
    };
    tenant::check_id(&tenant)?;
    tenant::check_not_reserved(&tenant)?;
    Ok(Inbound { tenant, draft })
}

/// Many systems number their customers, so a whole number will do.
fn tenant_at(json: &[u8], pointer: &str) -> Result<String> {
    let found = payload::at_pointer(String::from_utf8_lossy(json).trim_start_matches(|c| c != '{'), pointer)
        .map(str::to_owned);
    let as_id = |found: String| match payload::string(&found) {
        Some(text) => Some(text.into_owned()),
        None => found.bytes().all(|byte| byte.is_ascii_digit()).then_some(found),
    };
    found.and_then(as_id).ok_or_else(|| {
        Error::invalid("tenant", format!("an EventBridge event must have the tenant's id at {pointer}"))
    })
}

pub fn parse_tenant_pointer(text: &str) -> Result<String, String> {
    let is_pointer = text.starts_with('/');
    is_pointer.then(|| text.to_owned()).ok_or(format!("use a JSON pointer, like {DEFAULT_TENANT_POINTER}"))
}

//! Creating a message, which publishes an event.

use std::time::Duration;

use bytes::Bytes;
use hookwell_shared::actions::Actor;
use hookwell_shared::actions::publish::{self, Request};
use hookwell_shared::domain::content_type::Syntax;
use hookwell_shared::domain::event::{Draft, Form};
use hookwell_shared::domain::svix;
use hookwell_shared::json::{Object, parse_body};
use hookwell_shared::store::Reader;
use hookwell_shared::{App, Error, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::applications;
use super::endpoints::check_not_empty;
use super::errors::unsupported;
use super::messages::{Message, no_content, some};
use super::query::Query;
use crate::call::Call;
use crate::routes::{Reply, accepted};

/// What Svix keeps a payload for unless told otherwise. Some SDKs send it unasked.
const DEFAULT_RETENTION_DAYS: u32 = 90;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewMessage<'a> {
    event_type: String,
    #[serde(borrow, alias = "data")]
    payload: &'a RawValue,
    event_id: Option<String>,
    channels: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    application: Option<Object<applications::Fields>>,
    payload_retention_period: Option<u32>,
    payload_retention_hours: Option<u32>,
    transformations_params: Option<Object<RawBody>>,
    deliver_at: Option<IgnoredAny>,
}

/// A body to send byte for byte, in place of `payload`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RawBody {
    raw_payload: Option<String>,
    headers: Option<IndexMap<String, String>>,
}

pub async fn create(mut call: Call) -> Reply<Message> {
    accepted(match try_create(&mut call).await {
        Err(error) if call.must_read_afresh(&error) => {
            call.authorize(Reader::fresh()).await?;
            Box::pin(try_create(&mut call)).await?
        }
        outcome => outcome?,
    })
}

async fn try_create(call: &mut Call) -> Result<Message> {
    let with_content = Query::only_flag(call, "with_content", true)?;
    let body = call.body.clone();
    let given: NewMessage = parse_body(&body)?;
    given.check(&call.app)?;
    let (data, payload) = match given.raw_body()? {
        Some((text, json)) => (Bytes::from(text.to_owned()), json),
        None => (body.slice_ref(given.payload.get().as_bytes()), given.payload),
    };
    let payload = if with_content { payload.to_owned() } else { no_content() };
    let NewMessage { event_type: name, event_id, channels, tags, application, .. } = given;
    let (channels, tags) = (channels.unwrap_or_default(), tags.unwrap_or_default());
    let shown = (event_id.clone(), some(channels.clone()), some(tags.clone()));
    let draft =
        Draft { name, data, event_id, channels, tags, traceparent: call.traceparent(), ..Draft::default() };

    if application.is_some() {
        // A message that will be refused must not make its application.
        draft.clone().checked()?;
    }
    applications::find_or_create(call, application.as_ref().map(|Object(fields)| fields)).await?;
    let request = Request { drafts: vec![draft], form: Form::Single, key: call.request_key()? };
    let actor = Actor { credential: &call.credential, tenant: &call.tenant };
    let stored = publish::events(&call.app, actor, request, &call.validators, &mut call.reader).await;
    let (event_type, receipt) = stored?.remove(0);
    // Svix repeats an answer only for an `Idempotency-Key`.
    if receipt.repeat {
        return Err(Error::refused(409, "conflict", "eventId: another message of this application has it"));
    }
    let id = svix::message_id(&call.tenant.id, receipt.seq, &receipt.event_id);
    let (event_id, channels, tags) = shown;
    Ok(Message {
        id,
        event_id,
        event_type,
        payload,
        channels,
        tags,
        timestamp: receipt.created_at.to_string(),
    })
}

impl NewMessage<'_> {
    fn check(&self, app: &App) -> Result<()> {
        if !self.payload.get().starts_with('{') {
            return Err(Error::invalid("payload", "use a JSON object"));
        }
        if self.deliver_at.is_some() {
            return Err(unsupported("deliverAt", "scheduled messages"));
        }
        check_not_empty("channels", self.channels.as_deref())?;
        // A caller who asks for an early deletion must not be told that it will happen.
        let days = self.payload_retention_period.filter(|days| *days != DEFAULT_RETENTION_DAYS);
        for (field, count, unit) in [
            ("payloadRetentionPeriod", days, 86_400),
            ("payloadRetentionHours", self.payload_retention_hours, 3600),
        ] {
            if count.is_some_and(|count| Duration::from_secs(unit) * count < app.settings.retention) {
                let hours = app.settings.retention.as_secs().div_ceil(3600);
                let problem = format!(
                    "this server keeps every payload for {hours} hours; ask for no less, or expunge it"
                );
                return Err(Error::invalid(field, problem));
            }
        }
        Ok(())
    }

    fn raw_body(&self) -> Result<Option<(&str, &RawValue)>> {
        let Some(Object(RawBody { raw_payload, headers })) = &self.transformations_params else {
            return Ok(None);
        };
        let says_json = |(name, value): (&String, &String)| {
            name.eq_ignore_ascii_case("content-type") && Syntax::of(value) == Syntax::Json
        };
        if !headers.iter().flatten().all(says_json) {
            return Err(unsupported("transformationsParams.headers", "headers for one message"));
        }
        let Some(text) = raw_payload else { return Ok(None) };
        let json = serde_json::from_str(text).map_err(|error| {
            Error::invalid(
                "transformationsParams.rawPayload",
                format!("Hookwell's payloads are JSON: {error}"),
            )
        })?;
        Ok(Some((text, json)))
    }
}

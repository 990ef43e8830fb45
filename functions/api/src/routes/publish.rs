//! Publishing events.

use std::collections::HashMap;
use std::time::Instant;

use axum::Json;
use axum::http::StatusCode;
use futures_util::future::{join, join_all};
use hookwell_shared::domain::event::Draft;
use hookwell_shared::domain::pattern::canonical;
use hookwell_shared::domain::{check, tenant};
use hookwell_shared::json::Object;
use hookwell_shared::store::{Reader, catalog, log};
use hookwell_shared::{Error, Result};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{Reply, accepted};
use crate::call::Call;

const MAX_BATCH: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewEvent<'a> {
    #[schema(pattern = "^[A-Za-z0-9_.:-]{1,128}$")]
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

/// Publishes an event, and answers once it is durable.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/events", tag = "events", request_body = NewEvent, responses(
    (status = 202, description = "Stored", body = Published),
    (status = 200, description = "A repeat of an `eventId`, with the first result", body = Published)))]
pub async fn publish_event(call: Call) -> Reply<Published> {
    let published = publish(call, Form::Single).await?.remove(0);
    Ok((if published.repeat { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(published)))
}

/// Publishes events in the order given. A 409 or 5xx may have stored a part, so retry with the same `eventId`s.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/events/batch", tag = "events", request_body = NewBatch,
    responses((status = 202, description = "Stored", body = PublishedBatch)))]
pub async fn publish_batch(call: Call) -> Reply<PublishedBatch> {
    let events = publish(call, Form::Batch).await?;
    accepted(PublishedBatch { repeated: events.iter().filter(|event| event.repeat).count(), events })
}

#[derive(Clone, Copy)]
enum Form {
    Single,
    Batch,
}

impl Form {
    fn drafts(self, call: &Call) -> Result<Vec<Draft>> {
        let events = match self {
            Self::Single => vec![Object(call.json_with_payloads()?)],
            Self::Batch => call.json_with_payloads::<NewBatch>()?.events,
        };
        if events.is_empty() {
            return Err(Error::invalid("events", "give at least one event"));
        }
        check::at_most("events", events.len(), MAX_BATCH)?;
        let draft = |(index, Object(new)): (usize, Object<NewEvent>)| {
            let NewEvent { event: name, data, event_id, recipients, tags } = new;
            let (data, tags) = (call.body.slice_ref(data.get().as_bytes()), tags.unwrap_or_default());
            let draft = Draft { name, data, event_id, recipients, tags, poll_only: false };
            draft.checked().map_err(|error| self.locate(index, error))
        };
        events.into_iter().enumerate().map(draft).collect()
    }

    fn locate(self, index: usize, error: Error) -> Error {
        match self {
            Self::Single => error,
            Self::Batch => error.within(format!("events[{index}]")),
        }
    }
}

/// The first try trusts the cache. It stores nothing if that was wrong, and no refusal may rest on it.
async fn publish(mut call: Call, form: Form) -> Result<Vec<Published>> {
    match try_publish(&mut call, form).await {
        Err(Error::Stale | Error::Refused { .. }) if call.reader.has_assumed() => {
            call.authorize(Reader::fresh()).await?;
            Box::pin(try_publish(&mut call, form)).await
        }
        outcome => outcome,
    }
}

async fn try_publish(call: &mut Call, form: Form) -> Result<Vec<Published>> {
    tenant::check_not_reserved(&call.tenant.id)?;
    let mut drafts = form.drafts(call)?;
    let unlisted = apply_catalog(call, form, &mut drafts).await?;
    let (drafts, places) = merge_twins(form, drafts)?;
    let key = call.request_key()?;
    call.open_tenant().await?;

    let app = &*call.app;
    let sightings =
        join_all(unlisted.iter().map(|name| catalog::note_sighting(app, name)).collect::<Vec<_>>());
    let (receipts, sightings) =
        join(log::append_once(app, call.generation(), &drafts, key.as_ref(), &call.reader), sightings).await;
    sightings.iter().filter_map(|noted| noted.as_ref().err()).for_each(|error| app.report(error));
    let receipts = receipts?;
    let published = |(place, is_twin): (usize, bool)| {
        let log::Receipt { seq, event_id, created_at, repeat } = receipts[place].clone();
        let event = drafts[place].name.clone();
        Published { seq, event_id, event, created_at: created_at.to_string(), repeat: repeat || is_twin }
    };
    Ok(places.into_iter().map(published).collect())
}

/// Holds each draft to its listing, and returns the types that have none.
async fn apply_catalog(call: &mut Call, form: Form, drafts: &mut [Draft]) -> Result<Vec<String>> {
    let mut types = IndexSet::new();
    let type_of: Vec<_> = drafts.iter().map(|draft| types.insert_full(canonical(&draft.name)).0).collect();
    let names: Vec<_> = types.iter().map(String::as_str).collect();
    let listings = catalog::get(&mut call.reader, &call.app, &names).await?;

    let (mut unlisted, began) = (indexmap::IndexMap::new(), Instant::now());
    for (index, (draft, kind)) in drafts.iter_mut().zip(type_of).enumerate() {
        let Some(listing) = &listings[kind] else {
            unlisted.entry(kind).or_insert_with(|| draft.name.clone());
            continue;
        };
        let rules = call.validators.rules(listing)?;
        draft.poll_only = rules.poll_only;
        if let Some(schema) = &rules.schema {
            schema.check("data", &draft.data, began).map_err(|error| form.locate(index, error))?;
        }
    }
    Ok(unlisted.into_values().collect())
}

/// Where a draft is among the distinct ones, and whether it repeats an earlier one.
type Place = (usize, bool);

/// An `eventId` that comes twice in a batch is one event.
fn merge_twins(form: Form, drafts: Vec<Draft>) -> Result<(Vec<Draft>, Vec<Place>)> {
    let (mut distinct, mut places, mut seen) = (Vec::<Draft>::new(), Vec::new(), HashMap::new());
    for (index, draft) in drafts.into_iter().enumerate() {
        let place =
            draft.event_id.clone().map_or(distinct.len(), |id| *seen.entry(id).or_insert(distinct.len()));
        places.push((place, place < distinct.len()));
        match distinct.get(place) {
            None => distinct.push(draft),
            Some(twin) if twin.fingerprint() == draft.fingerprint() => {}
            Some(_) => {
                return Err(
                    form.locate(index, Error::invalid("eventId", "an earlier, different entry has it too"))
                );
            }
        }
    }
    Ok((distinct, places))
}

//! Publishing events.

use std::collections::HashMap;
use std::time::Instant;

use futures_util::future::{join, join_all};
use indexmap::{IndexMap, IndexSet};

use super::Actor;
use crate::domain::event::Draft;
use crate::domain::idempotency::RequestKey;
use crate::domain::ids::Generation;
use crate::domain::pattern::canonical;
use crate::domain::{check, tenant};
use crate::schemas::Validators;
use crate::store::log::{self, Receipt};
use crate::store::{Reader, catalog, tenants};
use crate::{App, Error, Result};

const MAX_BATCH: usize = 100;

pub struct Request {
    /// As the caller gave them, unchecked.
    pub drafts: Vec<Draft>,
    pub form: Form,
    pub key: Option<RequestKey>,
}

/// How the caller wrote its events, so that an error can point at one.
#[derive(Clone, Copy)]
pub enum Form {
    Single,
    Batch,
}

impl Form {
    fn locate(self, index: usize, error: Error) -> Error {
        match self {
            Self::Single => error,
            Self::Batch => error.within(format!("events[{index}]")),
        }
    }
}

/// Stores the events in the order given, and returns the name and receipt of each once all are durable.
///
/// `reader` is the one that found the actor. If it has trusted the cache and the result is `Error::Stale` or a
/// refusal, find the actor afresh and call again. A caller with `Reader::fresh()` never has to.
pub async fn events(
    app: &App,
    actor: Actor<'_>,
    Request { drafts, form, key }: Request,
    validators: &Validators,
    reader: &mut Reader,
) -> Result<Vec<(String, Receipt)>> {
    tenant::check_not_reserved(&actor.tenant.id)?;
    let mut drafts = checked(form, drafts)?;
    let unlisted = apply_catalog(app, validators, reader, form, &mut drafts).await?;
    let (drafts, places) = merge_twins(form, drafts)?;
    let generation = open_tenant(app, actor).await?;

    let sightings =
        join_all(unlisted.iter().map(|name| catalog::note_sighting(app, name)).collect::<Vec<_>>());
    let (receipts, sightings) =
        join(log::append_once(app, generation, &drafts, key.as_ref(), reader), sightings).await;
    sightings.iter().filter_map(|noted| noted.as_ref().err()).for_each(|error| app.report(error));
    let receipts = receipts?;
    let published = |(place, is_twin): Place| {
        let receipt = receipts[place].clone();
        (drafts[place].name.clone(), Receipt { repeat: receipt.repeat || is_twin, ..receipt })
    };
    Ok(places.into_iter().map(published).collect())
}

fn checked(form: Form, drafts: Vec<Draft>) -> Result<Vec<Draft>> {
    if drafts.is_empty() {
        return Err(Error::invalid("events", "give at least one event"));
    }
    check::at_most("events", drafts.len(), MAX_BATCH)?;
    let check = |(index, draft): (usize, Draft)| draft.checked().map_err(|error| form.locate(index, error));
    drafts.into_iter().enumerate().map(check).collect()
}

/// Makes the tenant if this is its first use, so call it once the request is known to be good.
async fn open_tenant(app: &App, actor: Actor<'_>) -> Result<Generation> {
    let tenant = match actor.generation() {
        Generation::NONE => &tenants::open(app, &actor.tenant.id).await?,
        _ => actor.tenant,
    };
    tenant.check_takes_work().map(|()| tenant.generation)
}

/// Holds each draft to its listing, and returns the types that have none.
async fn apply_catalog(
    app: &App,
    validators: &Validators,
    reader: &mut Reader,
    form: Form,
    drafts: &mut [Draft],
) -> Result<Vec<String>> {
    let mut types = IndexSet::new();
    let type_of: Vec<_> = drafts.iter().map(|draft| types.insert_full(canonical(&draft.name)).0).collect();
    let names: Vec<_> = types.iter().map(String::as_str).collect();
    let listings = catalog::get(reader, app, &names).await?;

    let (mut unlisted, began) = (IndexMap::new(), Instant::now());
    for (index, (draft, kind)) in drafts.iter_mut().zip(type_of).enumerate() {
        let Some(listing) = &listings[kind] else {
            unlisted.entry(kind).or_insert_with(|| draft.name.clone());
            continue;
        };
        let rules = validators.rules(listing)?;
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

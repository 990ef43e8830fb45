//! Publishing events.

use std::collections::HashMap;
use std::time::Instant;

use futures_util::future::{join, join_all};
use indexmap::{IndexMap, IndexSet};

use super::Actor;
use crate::domain::credential::{Access, Credential};
use crate::domain::event::{Draft, Form};
use crate::domain::idempotency::RequestKey;
use crate::domain::ids::Generation;
use crate::domain::inbound::Inbound;
use crate::domain::pattern::canonical;
use crate::domain::tenant::{self, Tenant};
use crate::schemas::Validators;
use crate::store::log::{self, Receipt};
use crate::store::{Reader, catalog, table, tenants};
use crate::{App, Error, Result};

pub struct Request {
    /// As the caller gave them, unchecked.
    pub drafts: Vec<Draft>,
    pub form: Form,
    pub key: Option<RequestKey>,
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
    let run = Run::of(form, drafts.into_iter().enumerate())?;
    let generation = open_tenant(app, actor.tenant).await?;
    join(run.store(app, generation, key.as_ref(), reader), note_sightings(app, &unlisted)).await.0
}

/// The same for events that name their tenants. All are checked before any is stored.
pub async fn across_tenants(
    app: &App,
    credential: &Credential,
    events: Vec<Inbound>,
    form: Form,
    key: Option<RequestKey>,
    validators: &Validators,
) -> Result<Vec<(String, Receipt)>> {
    let (owners, drafts): (Vec<_>, Vec<_>) = events.into_iter().map(|it| (it.tenant, it.draft)).unzip();
    owners.iter().try_for_each(|owner| credential.authorize(Access::Publish, Some(owner), true))?;
    let mut drafts = checked(form, drafts)?;
    let unlisted = apply_catalog(app, validators, &mut Reader::fresh(), form, &mut drafts).await?;

    let mut by_tenant = IndexMap::<&str, Vec<_>>::new();
    for (owner, numbered) in owners.iter().zip(drafts.into_iter().enumerate()) {
        by_tenant.entry(owner).or_default().push(numbered);
    }
    let runs = by_tenant.iter_mut().map(|(_, drafts)| Run::of(form, drafts.drain(..)));
    let runs = runs.collect::<Result<Vec<_>>>()?;
    let unread: Vec<_> = by_tenant.keys().map(|id| Tenant::unused(id)).collect();
    let generations = table::concurrently(unread.iter().map(|it| open_tenant(app, it)).collect()).await?;

    let reader = Reader::fresh();
    let keys: Vec<_> = by_tenant.keys().map(|id| key.as_ref().map(|key| key.for_tenant(id))).collect();
    let storing = runs.iter().zip(generations).zip(&keys);
    let storing = storing.map(|((run, to), key)| run.store(app, to, key.as_ref(), &reader));
    let stored = join(table::concurrently(storing.collect()), note_sightings(app, &unlisted)).await.0?;
    let mut stored: Vec<_> = stored.into_iter().map(Vec::into_iter).collect();
    Ok(owners.iter().filter_map(|owner| stored[by_tenant.get_index_of(owner.as_str())?].next()).collect())
}

async fn note_sightings(app: &App, unlisted: &[String]) {
    let noted = join_all(unlisted.iter().map(|name| catalog::note_sighting(app, name)).collect::<Vec<_>>());
    noted.await.iter().filter_map(|noted| noted.as_ref().err()).for_each(|error| app.report(error));
}

fn checked(form: Form, drafts: Vec<Draft>) -> Result<Vec<Draft>> {
    Form::check_count(drafts.len())?;
    let check = |(index, draft): (usize, Draft)| draft.checked().map_err(|error| form.locate(index, error));
    drafts.into_iter().enumerate().map(check).collect()
}

/// Makes the tenant if this is its first use, so call it once the request is known to be good.
async fn open_tenant(app: &App, tenant: &Tenant) -> Result<Generation> {
    let tenant = match tenant.generation {
        Generation::NONE => &tenants::open(app, &tenant.id).await?,
        _ => tenant,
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

/// One tenant's events. An `eventId` that comes twice among them is one event.
struct Run {
    distinct: Vec<Draft>,
    /// For each event as given: where it is in `distinct`, and whether it repeats an earlier one.
    places: Vec<(usize, bool)>,
}

impl Run {
    /// Each draft comes with its index in the request.
    fn of(form: Form, drafts: impl Iterator<Item = (usize, Draft)>) -> Result<Self> {
        let (mut distinct, mut places, mut seen) = (Vec::<Draft>::new(), Vec::new(), HashMap::new());
        for (index, draft) in drafts {
            let place =
                draft.event_id.clone().map_or(distinct.len(), |id| *seen.entry(id).or_insert(distinct.len()));
            places.push((place, place < distinct.len()));
            match distinct.get(place) {
                None => distinct.push(draft),
                Some(twin) if twin.fingerprint() == draft.fingerprint() => {}
                Some(_) => {
                    let error = Error::invalid("eventId", "an earlier, different entry has it too");
                    return Err(form.locate(index, error));
                }
            }
        }
        Ok(Self { distinct, places })
    }

    async fn store(
        &self,
        app: &App,
        generation: Generation,
        key: Option<&RequestKey>,
        reader: &Reader,
    ) -> Result<Vec<(String, Receipt)>> {
        let receipts = log::append_once(app, generation, &self.distinct, key, reader).await?;
        let published = |&(place, is_twin): &(usize, bool)| {
            let receipt = receipts[place].clone();
            (self.distinct[place].name.clone(), Receipt { repeat: receipt.repeat || is_twin, ..receipt })
        };
        Ok(self.places.iter().map(published).collect())
    }
}

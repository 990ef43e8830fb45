//! The event types that the team has described, and those that it has only published.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::table::Contention;
use super::{Reader, decode, layout, table};
use crate::domain::pattern::canonical;
use crate::domain::{check, svix};
use crate::json::is_default;
use crate::ports::{Condition, Item, MAX_BODY_BYTES, Range};
use crate::time::Timestamp;
use crate::{App, Error, Result};

const DAY: Duration = Duration::from_secs(86_400);
const PAGE_BYTES: usize = 2 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EventType {
    pub name: String,
    pub listed: bool,
    pub description: Option<String>,
    pub schema: Option<Box<RawValue>>,
    pub example: Option<Box<RawValue>>,
    pub poll_only: bool,
    /// Its schema only describes: a publish that breaks it is taken.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_advisory: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deprecated: bool,
    /// Only Svix's API shows it, and can bring it back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub archived: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub created_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub updated_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub svix: Option<svix::EventType>,
}

impl EventType {
    pub fn bytes(&self) -> usize {
        let json =
            [&self.schema, &self.example].into_iter().chain(self.svix.as_ref().map(|svix| &svix.schemas));
        json.flatten().map(|json| json.get().len()).sum::<usize>()
            + self.description.as_ref().map_or(0, String::len)
    }
}

/// A listed type that is decoded only when needed. `version` changes whenever it does.
pub struct Listing(Item);

impl Listing {
    pub fn version(&self) -> u64 {
        self.0.version
    }

    pub fn read(&self) -> Result<EventType> {
        Ok(decode(&self.0)?.value)
    }
}

/// One answer for each name. Their canonical forms must be distinct.
pub async fn get(reader: &mut Reader, app: &App, names: &[&str]) -> Result<Vec<Option<Listing>>> {
    let keys = names.iter().map(|name| layout::event_type(name, true)).collect();
    Ok(reader.get_all(app, keys).await?.into_iter().map(|item| item.map(Listing)).collect())
}

/// The type's example payload, or `{}`.
pub async fn example(app: &App, name: &str) -> Result<Bytes> {
    let listing = get(&mut Reader::fresh(), app, &[name]).await?.pop().flatten();
    let example = listing.map(|listing| listing.read()).transpose()?.and_then(|listed| listed.example);
    Ok(example.map_or(Bytes::from_static(b"{}"), |example| example.get().to_owned().into()))
}

/// Lists what `change` makes of the present listing. Returns that, and whether it is new.
pub async fn update(
    app: &App,
    name: &str,
    change: impl Fn(Option<EventType>) -> Result<EventType>,
) -> Result<(EventType, bool)> {
    let key = layout::event_type(name, true);
    let mut contention = Contention::default();
    loop {
        let old = table::get::<EventType>(app, key.clone()).await?;
        let (condition, created_at) =
            old.as_ref().map_or((Condition::Absent, app.now()), |old| (old.condition, old.created_at));
        let new = change(old.map(|old| old.value))?;
        let new = EventType { listed: true, created_at, updated_at: app.now(), ..new };
        if table::put(app, item(app, &new)?, condition).await? {
            return Ok((new, condition == Condition::Absent));
        }
        contention.pause(app).await?;
    }
}

/// Refuses one that could not be stored.
pub fn check_size(app: &App, event_type: &EventType) -> Result<()> {
    item(app, event_type).map(drop)
}

fn item(app: &App, event_type: &EventType) -> Result<Item> {
    let item = Item::of(app, layout::event_type(&event_type.name, true), event_type);
    if item.body.len() > MAX_BODY_BYTES {
        return Err(Error::too_large("schema", "it is too large to store; make it or its example smaller"));
    }
    Ok(item)
}

pub async fn is_listed(app: &App, name: &str) -> Result<bool> {
    Ok(table::get_item(app, layout::event_type(name, true)).await?.is_some())
}

/// Returns whether it was listed.
pub async fn delete(app: &App, name: &str) -> Result<bool> {
    Ok(is_listed(app, name).await?
        && table::delete(app, layout::event_type(name, true), Condition::Always).await?)
}

/// Notes that an unlisted type has been published: at most one write a day for each process and type.
pub async fn note_sighting(app: &App, name: &str) -> Result<()> {
    let today = app.now().unix_seconds() / DAY.as_secs();
    if app.caches.sightings.get(&canonical(name)) == Some(today) {
        return Ok(());
    }
    let seen = EventType { name: name.to_owned(), ..EventType::default() };
    let item = Item::of(app, layout::event_type(name, false), &seen);
    table::put(app, item.expiring(app, app.now() + app.settings.retention + DAY), Condition::Always).await?;
    app.caches.sightings.insert(canonical(name), today);
    Ok(())
}

/// By name, listed types first, with the cursor of the next page.
pub async fn list(
    app: &App,
    with_unlisted: bool,
    after: Option<&str>,
    limit: usize,
) -> Result<(Vec<EventType>, Option<String>)> {
    let mut range = Range::prefixed(layout::CATALOG, if with_unlisted { "" } else { "listed/" }, limit + 2);
    if let Some(after) = after {
        let is_in_range =
            check::is_name(after, 140, "_.-/ ") && (range.from.as_str()..range.to.as_str()).contains(&after);
        range.from = is_in_range.then(|| after.to_owned()).ok_or_else(Error::bad_cursor)?;
    }
    page(app, &range, after, limit).await
}

/// Listed types by name, from past one name. Also returns whether there are more.
pub async fn list_from(
    app: &App,
    past: Option<&str>,
    descending: bool,
    limit: usize,
) -> Result<(Vec<EventType>, bool)> {
    let past = past.map(|name| layout::event_type(name, true).sort);
    let range =
        Range::prefixed(layout::CATALOG, "listed/", limit + 2).starting_at(past.as_deref(), descending);
    page(app, &range, past.as_deref(), limit).await.map(|(types, next)| (types, next.is_some()))
}

async fn page(
    app: &App,
    range: &Range,
    after: Option<&str>,
    limit: usize,
) -> Result<(Vec<EventType>, Option<String>)> {
    let items = app.ports.table.query(range).await?;
    let (mut types, mut bytes, mut last) = (Vec::new(), 0, None);
    let mut items = items.iter().filter(|item| Some(item.key.sort.as_str()) != after);
    while types.len() < limit && bytes < PAGE_BYTES {
        let Some(item) = items.next() else { break };
        let event_type = decode::<EventType>(item)?.value;
        bytes += event_type.bytes();
        last = Some(item.key.sort.clone());
        types.push(event_type);
    }
    let next = items.next().and(last);

    // A type may have been listed since it was seen.
    let seen = types.iter().filter(|seen| !seen.listed).map(|seen| layout::event_type(&seen.name, true));
    let listed = table::Fetched::read(app, seen.collect::<Vec<_>>()).await?;
    types.retain(|seen| seen.listed || listed.item(&layout::event_type(&seen.name, true)).is_none());
    Ok((types, next))
}

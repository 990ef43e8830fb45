//! Lists of deliveries, newest first: where to look for them, and which to keep.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::merge::{Merge, Place};
use super::table::{self, Fetched};
use super::{Stored, decode, deliveries, layout, orphans, webhooks};
use crate::domain::delivery::{Delivery, Status};
use crate::domain::event::Event;
use crate::domain::ids::{DELIVERY_STRIPES, DeliveryKey, Generation, WebhookRef};
use crate::domain::webhook::check_id;
use crate::ports::Range;
use crate::{App, Result};

/// A filter that no index serves gives up after this many rows, and answers with a cursor.
const MAX_EXAMINED: usize = 1000;
/// If more deleted webhooks than this had one id, filtering all orphans is cheaper than searching each.
const MAX_NAMESAKES: usize = 10;

#[derive(Default)]
pub struct Page {
    pub deliveries: Vec<Stored<Delivery>>,
    pub next: Option<DeliveryKey>,
}

/// Of these webhooks. With a `status`, they must not have been deleted.
pub async fn page(
    app: &App,
    generation: Generation,
    webhooks: &[u32],
    status: Option<Status>,
    before: Option<DeliveryKey>,
    limit: usize,
) -> Result<Page> {
    let places = webhooks.iter().flat_map(|number| places_of(generation, *number, status)).collect();
    read(app, generation, Merge::new(places, before, limit), None, status, limit).await
}

/// Of all the tenant's webhooks, or all that have had one id, the deleted too.
pub async fn tenant_page(
    app: &App,
    generation: Generation,
    webhook_id: Option<&str>,
    status: Option<Status>,
    before: Option<DeliveryKey>,
    limit: usize,
) -> Result<Page> {
    if webhook_id.is_some_and(|id| check_id(id).is_err()) {
        return Ok(Page::default());
    }
    let (living, mut deleted) = unindexed(app, generation, webhook_id).await?;
    let mut needs_orphans = true;
    if let Some(id) = webhook_id {
        deleted.extend(orphans::former(app, generation, id, MAX_NAMESAKES + 1).await?);
        // An orphan is no longer in its webhook's own index.
        let is_by_index = status.is_some_and(|status| status != Status::Delivered);
        needs_orphans = deleted.len() > if is_by_index { 0 } else { MAX_NAMESAKES };
    }
    let numbers = numbers_of(living.iter().chain(&deleted));
    let own = numbers.into_iter().flat_map(|number| places_of(generation, number, status));
    let statuses =
        orphans::STATUSES.into_iter().filter(|it| needs_orphans && status.is_none_or(|s| s == *it));
    let places = own.chain(statuses.map(|it| Place::OrphanIndex(layout::orphan_index(generation, it))));
    read(app, generation, Merge::new(places.collect(), before, limit), webhook_id, status, limit).await
}

/// An event's deliveries to the same webhooks.
pub async fn of_event(
    app: &App,
    generation: Generation,
    event: &Event,
    webhook_id: Option<&str>,
) -> Result<Vec<Stored<Delivery>>> {
    let (living, deleted) = unindexed(app, generation, webhook_id).await?;
    let mut found = with_orphans(app, generation, event, numbers_of(living.iter().chain(&deleted))).await?;
    found.retain(|delivery| webhook_id.is_none_or(|id| id == delivery.webhook_id));
    Ok(found)
}

/// For erasure, which must not miss one that the index does not show yet.
pub async fn every_delivery_of(
    app: &App,
    generation: Generation,
    event: &Event,
) -> Result<Vec<Stored<Delivery>>> {
    let (living, deleted) = unindexed(app, generation, None).await?;
    let unsettled = orphans::unsettled(app, generation).await?;
    with_orphans(app, generation, event, numbers_of(living.iter().chain(&deleted).chain(&unsettled))).await
}

async fn with_orphans(
    app: &App,
    generation: Generation,
    event: &Event,
    mut numbers: BTreeSet<u32>,
) -> Result<Vec<Stored<Delivery>>> {
    numbers.extend(orphans::numbers_with(app, generation, event).await?);
    deliveries::of_event(app, generation, event, numbers).await
}

/// The living webhooks, and the deleted whose deliveries are not among the orphans yet. Reading goes in the
/// order in which a webhook moves, so none is missed.
async fn unindexed(
    app: &App,
    generation: Generation,
    id: Option<&str>,
) -> Result<(Vec<WebhookRef>, Vec<WebhookRef>)> {
    let is_chosen = |webhook: &WebhookRef| id.is_none_or(|id| id == webhook.id);
    let living = webhooks::list(app, generation).await?;
    let living = living.iter().map(|webhook| webhook.reference()).filter(is_chosen).collect();
    Ok((living, orphans::unindexed(app, generation).await?.into_iter().filter(is_chosen).collect()))
}

fn numbers_of<'a>(webhooks: impl Iterator<Item = &'a WebhookRef>) -> BTreeSet<u32> {
    webhooks.map(|webhook| webhook.number).collect()
}

fn places_of(generation: Generation, webhook: u32, status: Option<Status>) -> Vec<Place> {
    let records = |stripe| Place::Records(layout::deliveries(generation, webhook, stripe), webhook);
    match status.and_then(|status| layout::status_index(generation, webhook, status)) {
        Some(index) => vec![Place::StatusIndex(index, webhook)],
        None => (0..DELIVERY_STRIPES).map(records).collect(),
    }
}

async fn read(
    app: &App,
    generation: Generation,
    mut merge: Merge,
    webhook_id: Option<&str>,
    status: Option<Status>,
    limit: usize,
) -> Result<Page> {
    let (mut found, mut examined) = (Vec::new(), 0);
    loop {
        let wanted = if examined == 0 { limit + 1 } else { limit.max(100) };
        let rows = merge.take(app, wanted).await?;
        let unread =
            rows.iter().filter(|(_, item)| item.is_none()).map(|(key, _)| layout::delivery(generation, *key));
        let fetched = Fetched::read(app, unread.collect::<Vec<_>>()).await?;
        for (key, item) in &rows {
            let Some(item) = item.as_ref().or_else(|| fetched.item(&layout::delivery(generation, *key)))
            else {
                continue;
            };
            let delivery = decode::<Delivery>(item)?;
            // The index may be behind the record.
            if status.is_none_or(|status| status == delivery.status)
                && webhook_id.is_none_or(|id| id == delivery.webhook_id)
                && !deliveries::has_expired(app, &delivery)
            {
                found.push(delivery);
            }
        }
        examined += rows.len();
        let next = match rows.last() {
            _ if found.len() > limit => Some(found[limit - 1].key),
            _ if rows.len() < wanted => None,
            Some((last, _)) if examined >= MAX_EXAMINED => Some(*last),
            _ => continue,
        };
        found.truncate(limit);
        return Ok(Page { deliveries: found, next });
    }
}

/// Up to `limit` of a webhook's deliveries within a range of [`DeliveryKey::position`], in either direction.
/// Expired ones are among them, so that a short answer means the end.
pub async fn of_webhook(
    app: &App,
    generation: Generation,
    webhook: u32,
    positions: &RangeInclusive<u128>,
    descending: bool,
    limit: usize,
) -> Result<Vec<Delivery>> {
    if positions.is_empty() {
        return Ok(Vec::new());
    }
    let read = async |stripe| {
        let key =
            |position| layout::delivery(generation, DeliveryKey::at_position(webhook, stripe, position));
        let range = Range::between(key(*positions.start()), key(*positions.end()), limit);
        table::query::<Delivery>(app, &Range { descending, ..range }).await
    };
    let stripes = table::concurrently((0..DELIVERY_STRIPES).map(read).collect()).await?;
    let mut found: Vec<_> = stripes.into_iter().flatten().map(|delivery| delivery.value).collect();
    found.sort_by(|one, other| if descending { other.key.cmp(&one.key) } else { one.key.cmp(&other.key) });
    found.truncate(limit);
    Ok(found)
}

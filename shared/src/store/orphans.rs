//! Finding the deliveries of deleted webhooks, at a cost that does not grow with the number of those.
//!
//! A deletion leaves a marker, and readers search the partitions of each webhook that has one. A job then
//! indexes the webhook's deliveries under their tenant, and moves the marker out of the readers' way.

use serde::Deserialize;

use super::table::{self, ALL};
use super::{jobs, layout};
use crate::domain::delivery::Status;
use crate::domain::event::Event;
use crate::domain::ids::{Generation, MAX_WEBHOOK_NUMBER, WebhookRef};
use crate::domain::job::{Reindex, Work};
use crate::domain::tenant::TenantRef;
use crate::ports::{Condition, Item, Range, Write};
use crate::{App, Result};

/// In the order in which a delivery passes through them.
pub(super) const STATUSES: [Status; 3] = [Status::Pending, Status::Failed, Status::Delivered];

#[derive(Deserialize)]
struct Marker {
    webhook: WebhookRef,
}

/// The write that starts the job for a webhook that is being deleted.
pub(super) fn start_indexing(app: &App, tenant: &TenantRef, webhook: WebhookRef) -> Write {
    let work = Work::Reindex(Reindex { webhook, before: None, is_last_pass: false });
    jobs::start(app, &jobs::internal(app, tenant, work))
}

/// Starts the job for every webhook that waits for it. A deletion of format 1 started none.
pub async fn index_all(app: &App, tenant: &TenantRef) -> Result<()> {
    let start = |webhook| table::commit(app, vec![start_indexing(app, tenant, webhook)]);
    let webhooks = unindexed(app, tenant.generation).await?;
    table::concurrently(webhooks.into_iter().map(start).collect()).await.map(drop)
}

/// A deleted webhook's marker, wherever it is.
pub(super) async fn marker(app: &App, generation: Generation, webhook: &WebhookRef) -> Result<Option<Item>> {
    match table::get_item(app, layout::deleted_webhook(generation, webhook.number)).await? {
        None => table::get_item(app, layout::former_webhook(generation, &webhook.id, webhook.number)).await,
        found => Ok(found),
    }
}

/// Every delivery that the webhook had at its deletion is in the index.
pub async fn note_indexed(app: &App, generation: Generation, webhook: &WebhookRef) -> Result<()> {
    let key = layout::deleted_webhook(generation, webhook.number);
    let Some(marker) = table::get_item(app, key.clone()).await? else { return Ok(()) };
    let places = [
        layout::former_webhook(generation, &webhook.id, webhook.number),
        layout::settling_webhook(generation, webhook.number),
    ];
    // Not one transaction, in which a reader could see the marker go before its copies come.
    let copies = places.map(|key| table::put(app, Item { key, ..marker.clone() }, Condition::Always));
    table::concurrently(copies.into()).await?;
    table::delete_all(app, [key]).await
}

/// So is every delivery that was being created then.
pub async fn note_settled(app: &App, generation: Generation, webhook: &WebhookRef) -> Result<()> {
    table::delete_all(app, [layout::settling_webhook(generation, webhook.number)]).await
}

async fn markers(app: &App, range: Range) -> Result<Vec<WebhookRef>> {
    Ok(table::query::<Marker>(app, &range).await?.into_iter().map(|marker| marker.value.webhook).collect())
}

pub(super) async fn unindexed(app: &App, generation: Generation) -> Result<Vec<WebhookRef>> {
    markers(app, Range::prefixed(layout::home(generation), layout::DELETED_WEBHOOKS, ALL)).await
}

pub(super) async fn unsettled(app: &App, generation: Generation) -> Result<Vec<WebhookRef>> {
    markers(app, Range::prefixed(layout::home(generation), layout::SETTLING_WEBHOOKS, ALL)).await
}

/// Up to `most` of the indexed webhooks that had this id.
pub(super) async fn former(
    app: &App,
    generation: Generation,
    id: &str,
    most: usize,
) -> Result<Vec<WebhookRef>> {
    let key = |number| layout::former_webhook(generation, id, number);
    markers(app, Range::between(key(0), key(MAX_WEBHOOK_NUMBER), most)).await
}

/// The numbers of the indexed webhooks that have a delivery of this event.
pub(super) async fn numbers_with(app: &App, generation: Generation, event: &Event) -> Result<Vec<u32>> {
    let sort = |number| layout::rank_sort(event.delivery_key(number).rank());
    let mut numbers = Vec::new();
    for status in STATUSES {
        let (partition, from, to) =
            (layout::orphan_index(generation, status), sort(0), sort(MAX_WEBHOOK_NUMBER));
        let rows = app
            .ports
            .table
            .query_index(&Range { partition, from, to, descending: false, limit: ALL })
            .await?;
        numbers.extend(rows.iter().filter_map(|row| Some(layout::delivery_at(&row.key)?.webhook)));
    }
    Ok(numbers)
}

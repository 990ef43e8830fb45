//! Work that is committed together with the change that calls for it.
//!
//! The change feed carries it to fan-out, which queues it and then deletes it. So nothing writes to both
//! the table and the queue and hopes for the best, and whatever the feed has lost is still here.

use super::table;
use super::{decode, layout};
use crate::domain::ids::WebhookRef;
use crate::domain::task::{Envelope, Task};
use crate::domain::tenant::TenantRef;
use crate::ports::{Condition, Item, Range, Write};
use crate::{App, Result, work};

pub fn task(app: &App, tenant: &TenantRef, task: Task) -> Write {
    let item = Item::of(app, layout::outbox(app.random().bits(64)), &work::envelope(app, tenant, task));
    Write::Put(Item { announce: true, ..item }, Condition::Always)
}

pub fn wake_runner(app: &App, tenant: &TenantRef, webhook: WebhookRef) -> Write {
    task(app, tenant, Task::Changed { webhook })
}

/// Forwards some of what the change feed has not, and returns whether that may not be all.
pub async fn forward_leftovers(app: &App) -> Result<bool> {
    let mut more = false;
    for stripe in 0..layout::STRIPES {
        let range = Range::prefixed(layout::outbox_stripe(stripe), "", 200);
        let items = app.ports.table.query(&range).await?;
        more |= items.len() == range.limit;
        let envelopes = items.iter().map(|item| Ok(decode::<Envelope>(item)?.value));
        work::send(app, envelopes.collect::<Result<Vec<_>>>()?).await?;
        table::delete_all(app, items.into_iter().map(|item| item.key).collect::<Vec<_>>()).await?;
    }
    Ok(more)
}

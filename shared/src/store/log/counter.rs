//! The counter that hands out `seq`.

use serde::{Deserialize, Serialize};

use crate::domain::ids::{Generation, MAX_SEQ};
use crate::domain::tenant::{self, Tenant};
use crate::ports::{Condition, Item, Write};
use crate::store::{decode, layout, record, table};
use crate::time::Timestamp;
use crate::{App, Error, Result};

/// Added to the counter of a log that takes no more events.
const CLOSED: u64 = MAX_SEQ + 1;

/// When numbers were last taken, and when their events expire. It is how a reader tells a hole at the end
/// of the log from a log that has expired.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub at: Timestamp,
    pub until: Timestamp,
}

impl Stamp {
    fn now(app: &App) -> Self {
        let now = app.now();
        Self { at: now, until: now + app.settings.retention }
    }

    /// A retention that has been lowered applies to older numbers too.
    pub fn has_expired(self, app: &App) -> bool {
        self.until.min(self.at + app.settings.retention) <= app.now()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Head {
    pub latest: u64,
    pub stamp: Stamp,
    is_closed: bool,
}

impl Head {
    fn of(item: Option<Item>) -> Result<Self> {
        item.map_or(Ok(Self::default()), |item| {
            Ok(Self {
                latest: item.version % CLOSED,
                stamp: decode(&item)?.value,
                is_closed: item.version >= CLOSED,
            })
        })
    }
}

pub(super) async fn head(app: &App, generation: Generation) -> Result<Head> {
    Head::of(table::get_item(app, layout::counter(generation)).await?)
}

/// The highest `seq` that has been handed out.
pub async fn latest(app: &App, generation: Generation) -> Result<u64> {
    Ok(head(app, generation).await?.latest)
}

/// A run of numbers that is one publisher's to fill.
#[derive(Clone, Copy)]
pub(super) struct Numbers {
    pub first: u64,
    pub stamp: Stamp,
    /// The expiry of the number before `first`.
    pub previous_expiry: Timestamp,
}

pub(super) async fn take(app: &App, generation: Generation, count: usize) -> Result<Numbers> {
    let stamp = Stamp::now(app);
    let before =
        app.ports.table.add(&layout::counter(generation), count as u64, record::encode(&stamp, &[])).await?;
    let before = Head::of(before)?;
    if before.is_closed {
        return Err(tenant::being_erased());
    }
    Ok(Numbers { first: before.latest + 1, stamp, previous_expiry: before.stamp.until })
}

/// From now on, a publisher that takes a number is refused, however long ago it checked its tenant.
pub async fn close(app: &App, generation: Generation) -> Result<()> {
    if !head(app, generation).await?.is_closed {
        // A number may have been taken since that read, and under an old stamp its hole would pass for expired.
        app.ports
            .table
            .add(&layout::counter(generation), CLOSED, record::encode(&Stamp::now(app), &[]))
            .await?;
    }
    Ok(())
}

/// The write that makes an unused log go on from `floor`.
pub(in crate::store) async fn restart_at(app: &App, tenant: &Tenant, floor: u64) -> Result<Write> {
    let key = layout::counter(tenant.generation);
    let current = table::get_item(app, key.clone()).await?.map(|item| item.version);
    if current.unwrap_or(0) != tenant.seq_floor {
        return Err(Error::refused(
            409,
            "log_started",
            "startSeq: it can only be set before the first publish",
        ));
    }
    // Webhooks and streams have noted the present position, and would miss events below it.
    if floor < tenant.seq_floor {
        return Err(Error::refused(409, "log_started", "startSeq: once set, it can only be raised"));
    }
    let item = Item { version: floor, ..Item::of(app, key, &Stamp::default()) };
    Ok(Write::Put(item, current.map_or(Condition::Absent, Condition::Version)))
}

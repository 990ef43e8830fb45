//! The record of each time that an event was sent to a webhook again.
//!
//! Resends of one event are numbered, and each number can be taken once. That is what makes two
//! recoveries of one range send it only once.

use serde::{Deserialize, Serialize};

use super::layout;
use super::table::{self, ALL};
use crate::domain::delivery::Delivery;
use crate::domain::ids::{DeliveryKey, Generation, JobId};
use crate::ports::{Condition, Item, Range, Write};
use crate::{App, Result};

pub const MAX_RESENDS: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resend {
    pub seq: u64,
    pub key: DeliveryKey,
    /// The recovery that made it.
    pub recovery: Option<JobId>,
}

/// Oldest first.
pub async fn list(app: &App, generation: Generation, webhook: u32, seq: u64) -> Result<Vec<Resend>> {
    let key = |ordinal| layout::resend(generation, webhook, seq, ordinal);
    let range = Range::between(key(0), key(u16::MAX), ALL);
    Ok(table::query(app, &range).await?.into_iter().map(|resend| resend.value).collect())
}

/// `earlier` is how many resends the event has had to this webhook, under `MAX_RESENDS`.
pub fn add(
    app: &App,
    generation: Generation,
    delivery: &Delivery,
    earlier: usize,
    recovery: Option<JobId>,
) -> Write {
    let resend = Resend { seq: delivery.event.seq, key: delivery.key, recovery };
    let key = layout::resend(generation, delivery.key.webhook, resend.seq, earlier as u16);
    Write::Put(Item::of(app, key, &resend).expiring(app, delivery.event.expires_at), Condition::Absent)
}

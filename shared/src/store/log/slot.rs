//! What stands at one `seq`, and how to find the nearest that does.

use std::ops::RangeInclusive;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::chunks::Chunks;
use super::counter::Stamp;
use crate::domain::event::Event;
use crate::domain::ids::{Generation, MAX_SEQ};
use crate::json::is_default;
use crate::ports::{Condition, Item, Key, MAX_TRANSACTION_WRITES, Range, Write};
use crate::store::{Stored, layout, record, table};
use crate::time::Timestamp;
use crate::{App, Error, Result};

/// An event as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logged {
    #[serde(rename = "e")]
    pub event: Event,
    /// A small payload follows the record in its item.
    #[serde(skip)]
    pub(super) inline: Bytes,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) chunks: Option<Chunks>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: bool,
    /// The expiry of the number before, unless that is of the same batch. If it has passed, whatever is
    /// missing before this event has expired, and is no hole.
    #[serde(rename = "prev", default, skip_serializing_if = "is_default")]
    pub(super) previous_expiry: Option<Timestamp>,
    /// The next slot is of the same batch, which must not lose it lightly.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) followed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(clippy::large_enum_variant, reason = "nearly every slot is an event")]
pub(super) enum Slot {
    Event(Logged),
    /// No event has this number, or ever will.
    Seal {
        seq: u64,
        stamp: Stamp,
        /// An event that has expired and gone may have had it, so readers report `truncated`.
        #[serde(default, skip_serializing_if = "is_default")]
        maybe_expired: bool,
    },
}

impl Logged {
    /// `None` for a seal. An expired event is returned too.
    pub fn decode(app: &App, item: &Item) -> Result<Option<Self>> {
        Ok(Slot::decode(app, item)?.value.into_event())
    }

    pub fn has_expired(&self, app: &App) -> bool {
        self.event.expires_at <= app.now()
    }

    pub(super) fn into_item(self, app: &App, key: Key) -> Item {
        let (inline, expiry) = (self.inline.clone(), self.event.expires_at);
        Item::with_tail(app, key, &Slot::Event(self), &inline).expiring(app, expiry)
    }
}

impl Slot {
    /// A retention that has been lowered applies to older events too, so that the log expires from its start.
    pub fn decode(app: &App, item: &Item) -> Result<Stored<Self>> {
        let (mut slot, tail) = record::decode_with_tail::<Self>(item)?;
        let limit = slot.stamp().at + app.settings.retention;
        match &mut slot.value {
            Self::Event(logged) => {
                (logged.inline, logged.event.expires_at) = (tail, logged.event.expires_at.min(limit))
            }
            Self::Seal { stamp, .. } => stamp.until = stamp.until.min(limit),
        }
        Ok(slot)
    }

    pub fn into_event(self) -> Option<Logged> {
        match self {
            Self::Event(logged) => Some(logged),
            Self::Seal { .. } => None,
        }
    }

    pub fn is_maybe_expired(&self) -> bool {
        matches!(self, Self::Seal { maybe_expired: true, .. })
    }

    pub fn seq(&self) -> u64 {
        match self {
            Self::Event(logged) => logged.event.seq,
            Self::Seal { seq, .. } => *seq,
        }
    }

    pub fn stamp(&self) -> Stamp {
        match self {
            Self::Event(Logged { event, .. }) => Stamp { at: event.created_at, until: event.expires_at },
            Self::Seal { stamp, .. } => *stamp,
        }
    }
}

fn decode_all(app: &App, items: Vec<Vec<Item>>) -> Result<Vec<Slot>> {
    items.iter().flatten().map(|item| Ok(Slot::decode(app, item)?.value)).collect()
}

async fn query_all(app: &App, ranges: Vec<Range>) -> Result<Vec<Slot>> {
    let queries =
        ranges.iter().map(|range| async { app.ports.table.query(range).await.map_err(Error::from) });
    decode_all(app, table::concurrently(queries.collect()).await?)
}

/// The slots that exist in a short run, in order.
pub(super) async fn within(
    app: &App,
    generation: Generation,
    seqs: RangeInclusive<u64>,
) -> Result<Vec<Slot>> {
    let (first, last, size) = (*seqs.start(), *seqs.end(), layout::EVENTS_A_BLOCK);
    let key = |seq| layout::slot(generation, seq);
    let ranges = (first / size..=last / size).map(|block| {
        let (from, to) = (first.max(block * size), last.min(block * size + size - 1));
        Range::between(key(from), key(to), (to - from + 1) as usize)
    });
    query_all(app, ranges.collect()).await
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Toward {
    Later,
    Earlier,
}

/// The slot at `seq`, or else the nearest on one side, however far.
pub(super) async fn nearest(
    app: &App,
    generation: Generation,
    seq: u64,
    toward: Toward,
) -> Result<Option<Slot>> {
    if let Some(item) = table::get_item(app, layout::slot(generation, seq)).await? {
        return Ok(Some(Slot::decode(app, &item)?.value));
    }
    let descending = toward == Toward::Earlier;
    let (from, to) = if descending { (0, seq) } else { (seq, MAX_SEQ) };
    let ranges = (0..layout::STRIPES).map(|stripe| {
        let partition = layout::log_stripe(generation, stripe);
        Range { partition, from: layout::seq_sort(from), to: layout::seq_sort(to), descending, limit: 1 }
    });
    Ok(query_all(app, ranges.collect()).await?.into_iter().min_by_key(|slot| slot.seq().abs_diff(seq)))
}

/// The last slot in `seqs` of which `is_early` holds, or the number before them. It must hold of a first
/// part of the log, and of nothing after.
pub(super) async fn bisect(
    app: &App,
    generation: Generation,
    seqs: RangeInclusive<u64>,
    is_early: impl Fn(Stamp) -> bool,
) -> Result<u64> {
    let (mut low, mut high) = (seqs.start() - 1, *seqs.end());
    while low < high {
        let middle = low + (high - low).div_ceil(2);
        match nearest(app, generation, middle, Toward::Later).await? {
            Some(slot) if slot.seq() <= high && is_early(slot.stamp()) => low = slot.seq(),
            _ => high = middle - 1,
        }
    }
    Ok(low)
}

/// Seals empty slots from the lowest up, and stops at a group of which one has been filled meanwhile.
/// So a batch that has filled its first slot keeps the rest. Returns how many it sealed.
pub(super) async fn seal(
    app: &App,
    generation: Generation,
    seqs: &[u64],
    stamp: Stamp,
    maybe_expired: bool,
) -> Result<u64> {
    let mut sealed = 0;
    for group in seqs.chunks(MAX_TRANSACTION_WRITES) {
        let seal = |&seq: &u64| {
            let item =
                Item::of(app, layout::slot(generation, seq), &Slot::Seal { seq, stamp, maybe_expired });
            Write::Put(item.expiring(app, stamp.until.max(app.now())), Condition::Absent)
        };
        if !table::commit(app, group.iter().map(seal).collect()).await? {
            break;
        }
        sealed += group.len() as u64;
    }
    Ok(sealed)
}

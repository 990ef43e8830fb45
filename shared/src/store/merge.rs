//! Reading deliveries from several partitions and indexes as one run, newest first.

use std::collections::VecDeque;

use super::{layout, table};
use crate::domain::ids::DeliveryKey;
use crate::ports::{Item, Range};
use crate::{App, Error, Result};

/// A partition whose sort keys follow the order of a list.
pub enum Place {
    /// One stripe of this webhook's records.
    Records(String, u32),
    /// This webhook's deliveries of one status.
    StatusIndex(String, u32),
    OrphanIndex(String),
}

/// A row from an index comes without its item.
pub type Row = (DeliveryKey, Option<Item>);

pub struct Merge {
    sources: Vec<Source>,
    last: Option<DeliveryKey>,
}

impl Merge {
    pub fn new(places: Vec<Place>, before: Option<DeliveryKey>, expected_rows: usize) -> Self {
        // Each source starts with its share of the rows, since most will not be needed for more.
        let read_size = expected_rows / places.len().max(1) + 2;
        let source = |place| Source { place, rows: VecDeque::new(), before, has_ended: false, read_size };
        Self { sources: places.into_iter().map(source).collect(), last: None }
    }

    /// Fewer than `wanted` only at the end. A delivery that is in two places comes once.
    pub async fn take(&mut self, app: &App, wanted: usize) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        while rows.len() < wanted {
            let empty = self.sources.iter_mut().filter(|source| source.rows.is_empty() && !source.has_ended);
            table::concurrently(empty.map(|source| source.refill(app)).collect()).await?;
            let newest =
                self.sources.iter_mut().max_by_key(|source| source.rows.front().map(|(key, _)| *key));
            let Some(row) = newest.and_then(|source| source.rows.pop_front()) else { break };
            if self.last.replace(row.0) != Some(row.0) {
                rows.push(row);
            }
        }
        Ok(rows)
    }
}

struct Source {
    place: Place,
    rows: VecDeque<Row>,
    /// Rows that have not been read come after this one in a list.
    before: Option<DeliveryKey>,
    has_ended: bool,
    read_size: usize,
}

impl Source {
    /// `None` if nothing can come after `before`.
    fn unread(&self) -> Option<Range> {
        let below = self.before.map_or(1 << 121, DeliveryKey::rank);
        let (partition, from, to) = match &self.place {
            Place::Records(partition, webhook) | Place::StatusIndex(partition, webhook) => {
                let position = DeliveryKey::position_of(below.checked_sub(u128::from(*webhook) + 1)?);
                (partition, layout::position_sort(0), layout::position_sort(position))
            }
            Place::OrphanIndex(partition) => {
                (partition, layout::rank_sort(0), layout::rank_sort(below.checked_sub(1)?))
            }
        };
        Some(Range { partition: partition.clone(), from, to, descending: true, limit: self.read_size })
    }

    async fn refill(&mut self, app: &App) -> Result<()> {
        let rows: Vec<_> = match (self.unread(), &self.place) {
            (None, _) => Vec::new(),
            (Some(range), Place::Records(..)) => {
                let items = app.ports.table.query(&range).await?;
                items.into_iter().map(|item| (item.key.clone(), Some(item))).collect()
            }
            (Some(range), _) => {
                app.ports.table.query_index(&range).await?.into_iter().map(|row| (row.key, None)).collect()
            }
        };
        self.has_ended = rows.len() < self.read_size;
        self.read_size = (4 * self.read_size).min(128);
        for (key, item) in rows {
            let key =
                layout::delivery_at(&key).ok_or_else(|| Error::Unreadable(format!("the key {key:?}")))?;
            self.before = Some(key);
            self.rows.push_back((key, item));
        }
        Ok(())
    }
}

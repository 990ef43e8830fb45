//! The entries of a webhook's backlog. Each changes only in one transaction with its delivery's record.

use super::table::{self, Fetched};
use super::{decode, layout};
use crate::domain::backlog::{Entry, Section};
use crate::domain::delivery::{Delivery, Status};
use crate::domain::health::DOWN_ABOVE_RETRIES;
use crate::domain::ids::Generation;
use crate::ports::{Condition, Item, Key, Range, Write};
use crate::time::Timestamp;
use crate::{App, Result};

/// The most that `waiting` counts.
const MAX_WAITING: usize = 1000;

/// The writes that keep the backlog true when a delivery that had the entry `old` is saved.
pub(super) fn changes(app: &App, generation: Generation, old: Option<Entry>, new: &Delivery) -> Vec<Write> {
    let (old_key, entry) = (old.and_then(|old| layout::entry(generation, &old)), new.entry());
    let new_key = layout::entry(generation, &entry);
    let delete = old_key.filter(|old| Some(old) != new_key.as_ref());
    let put = new_key.filter(|_| old != Some(entry)).map(|key| {
        let tried_at = new.attempts.last().filter(|_| entry.section == Some(Section::Held));
        let index = tried_at.map(|last| {
            let sort = layout::time_sort(last.at) + &layout::position_sort(new.key.position());
            Key::new(layout::held_index(generation, new.key.webhook), sort)
        });
        Write::Put(Item { index, ..Item::of(app, key, &entry) }, Condition::Always)
    });
    put.into_iter().chain(delete.map(|key| Write::Delete(key, Condition::Always))).collect()
}

pub async fn head(
    app: &App,
    generation: Generation,
    webhook: u32,
    section: Section,
    limit: usize,
) -> Result<Vec<Entry>> {
    let range = Range::prefixed(layout::workspace(generation, webhook), layout::section(section), limit);
    Ok(table::query(app, &range).await?.into_iter().map(|entry| entry.value).collect())
}

/// Counts no further than `most`.
pub async fn count(app: &App, generation: Generation, webhook: u32, most: usize) -> Result<usize> {
    let mut range = Range::prefixed(layout::workspace(generation, webhook), layout::BACKLOG, most.min(5000));
    let mut count = 0;
    loop {
        let page = app.ports.table.query(&range).await?;
        count += page.len();
        match page.last() {
            Some(last) if page.len() == range.limit && count < most => {
                range.from = format!("{} ", last.key.sort)
            }
            _ => return Ok(count.min(most)),
        }
    }
}

/// Whether enough deliveries wait for a retry for a receiver that keeps failing to count as down.
pub async fn has_many_retries(app: &App, generation: Generation, webhook: u32) -> Result<bool> {
    let heads = [Section::Schedule, Section::Held]
        .map(|section| head(app, generation, webhook, section, DOWN_ABOVE_RETRIES + 1));
    Ok(table::concurrently(heads.into()).await?.concat().len() > DOWN_ABOVE_RETRIES)
}

/// The held retry that was tried longest ago, as far as the index knows.
pub async fn least_recently_tried(app: &App, generation: Generation, webhook: u32) -> Result<Option<Entry>> {
    let range = Range::prefixed(layout::held_index(generation, webhook), "", 10);
    let keys: Vec<_> = app.ports.table.query_index(&range).await?.into_iter().map(|row| row.key).collect();
    let fetched = Fetched::read(app, keys.clone()).await?;
    keys.iter().find_map(|key| fetched.item(key)).map(|item| Ok(decode(item)?.value)).transpose()
}

/// How many deliveries are pending, up to `MAX_WAITING`, and when the oldest of them began.
pub async fn waiting(app: &App, generation: Generation, webhook: u32) -> Result<(usize, Option<Timestamp>)> {
    let index = layout::status_index(generation, webhook, Status::Pending).unwrap_or_default();
    let rows = app.ports.table.query_index(&Range::prefixed(index, "", MAX_WAITING)).await?;
    Ok((rows.len(), rows.first().and_then(|row| layout::delivery_at(&row.key)).map(|key| key.created_at)))
}

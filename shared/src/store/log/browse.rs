//! Looking through the log in either direction. Unlike `read`, this does not wait at holes, so it can pass a
//! publish that is under way.

use std::ops::RangeInclusive;

use super::claim::Claim;
use super::slot::{self, Logged, Toward};
use crate::domain::event::Event;
use crate::domain::ids::{self, Generation};
use crate::store::layout;
use crate::store::table::Fetched;
use crate::time::Timestamp;
use crate::{App, Result};

/// Racing publishers' times are not quite in the order of their numbers, so a search by time looks this far
/// past the place that it finds.
const DISORDER_SLOTS: u64 = 128;

/// The numbers that can hold living events between two times.
pub async fn seqs_between(
    app: &App,
    generation: Generation,
    after: Option<Timestamp>,
    before: Option<Timestamp>,
) -> Result<RangeInclusive<u64>> {
    let (mut first, mut last) = (1, super::latest(app, generation).await?);
    if let Some(after) = after {
        let now = app.now();
        let early = slot::bisect(app, generation, 1..=last, |it| it.at <= after || it.until <= now).await?;
        first += early.saturating_sub(DISORDER_SLOTS);
    }
    if let Some(before) = before {
        let early = slot::bisect(app, generation, 1..=last, |stamp| stamp.at < before).await?;
        last = last.min(early + DISORDER_SLOTS);
    }
    Ok(first..=last)
}

/// Takes up to `count` numbers off one end of `seqs`, with any gap that follows them, and returns their living
/// events in that direction.
pub async fn take(
    app: &App,
    generation: Generation,
    seqs: &mut RangeInclusive<u64>,
    count: u64,
    descending: bool,
) -> Result<Vec<Logged>> {
    let (first, last) = (*seqs.start(), *seqs.end());
    let (low, high) = match descending {
        true => (first.max((last + 1).saturating_sub(count)), last),
        false => (first, last.min(first + count - 1)),
    };
    let slots = slot::within(app, generation, low..=high).await?;
    *seqs = if descending { first..=low - 1 } else { high + 1..=last };
    if slots.is_empty() && !seqs.is_empty() {
        let (from, toward) = if descending { (low - 1, Toward::Earlier) } else { (high + 1, Toward::Later) };
        let next = slot::nearest(app, generation, from, toward).await?.map(|slot| slot.seq());
        *seqs = if descending { first..=next.unwrap_or(0) } else { next.unwrap_or(last + 1)..=last };
    }

    let events = slots.into_iter().filter_map(|slot| slot.into_event());
    let (expired, mut living): (Vec<_>, Vec<_>) = events.partition(|logged| logged.has_expired(app));
    if descending {
        living.reverse();
        // The log expires from its start.
        if !expired.is_empty() {
            *seqs = first..=0;
        }
    }
    Ok(living)
}

/// For each event, whether its publisher chose its id, rather than Hookwell or an `Idempotency-Key`.
pub async fn have_chosen_ids(app: &App, generation: Generation, events: &[&Event]) -> Result<Vec<bool>> {
    let claim_of = |event: &&Event| {
        let is_generated = event.seq == 0 || ids::seq_of_event_id(generation, &event.id) == Some(event.seq);
        (!is_generated).then(|| layout::claim(generation, &event.id))
    };
    let claims = Fetched::read(app, events.iter().filter_map(claim_of).collect::<Vec<_>>()).await?;
    let is_chosen = |event| {
        let claim = claim_of(event).map(|key| claims.get::<Claim>(&key)).transpose()?.flatten();
        Ok(claim.is_some_and(|claim| claim.request.is_none()))
    };
    events.iter().map(is_chosen).collect()
}

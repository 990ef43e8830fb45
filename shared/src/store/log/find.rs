//! Finding single events: by `seq`, `eventId`, tag or time.

use std::time::Duration;

use super::claim::Claim;
use super::slot::{self, Logged};
use crate::domain::event::{Event, EventRef};
use crate::domain::ids::{self, Generation, MAX_SEQ};
use crate::ports::{Condition, Item, Range, Write};
use crate::store::layout;
use crate::store::table::{self, Fetched};
use crate::time::Timestamp;
use crate::{App, Result};

/// Racing publishers' times are not quite in the order of their numbers, but within this.
pub const TIME_DISORDER: Duration = Duration::from_secs(60);

pub(super) fn put_tag(app: &App, generation: Generation, event: &Event, tag: &str) -> Write {
    let item = Item::of(app, layout::tagged(generation, tag, event.seq), &event.seq);
    Write::Put(item.expiring(app, event.expires_at), Condition::Always)
}

/// `None` if there is none, or it has expired.
pub async fn get(app: &App, generation: Generation, seq: u64) -> Result<Option<Logged>> {
    Ok(get_all(app, generation, &[seq]).await?.pop().filter(|logged| !logged.has_expired(app)))
}

/// The same for a delivery's event, which may be a test's.
pub async fn referred_to(app: &App, generation: Generation, event: &EventRef) -> Result<Option<Logged>> {
    let Some(item) = table::get_item(app, layout::event(generation, event)).await? else { return Ok(None) };
    Ok(Logged::decode(app, &item)?.filter(|logged| !logged.has_expired(app)))
}

/// Those that are still stored, expired or not, in the order given.
pub async fn get_all(app: &App, generation: Generation, seqs: &[u64]) -> Result<Vec<Logged>> {
    let keys: Vec<_> = seqs.iter().map(|seq| layout::slot(generation, *seq)).collect();
    let fetched = Fetched::read(app, keys.clone()).await?;
    keys.iter().filter_map(|key| Logged::decode(app, fetched.item(key)?).transpose()).collect()
}

/// An id that Hookwell made leads to its event without a claim.
pub(super) async fn by_generated_id(app: &App, generation: Generation, id: &str) -> Result<Option<Logged>> {
    let Some(seq) = ids::seq_of_event_id(generation, id) else { return Ok(None) };
    Ok(get(app, generation, seq).await?.filter(|logged| logged.event.id == id))
}

pub async fn by_id(app: &App, generation: Generation, id: &str) -> Result<Option<Logged>> {
    if let Some(logged) = by_generated_id(app, generation, id).await? {
        return Ok(Some(logged));
    }
    match table::get::<Claim>(app, layout::claim(generation, id)).await? {
        Some(claim) => get(app, generation, claim.seq).await,
        None => Ok(None),
    }
}

/// The numbers of the first events after `since` that have the tag.
pub(super) async fn by_tag(
    app: &App,
    generation: Generation,
    tag: &str,
    since: u64,
    limit: usize,
) -> Result<Vec<u64>> {
    let key = |seq| layout::tagged(generation, tag, seq);
    let range = Range::between(key(since.min(MAX_SEQ) + 1), key(MAX_SEQ + 1), limit);
    Ok(table::query(app, &range).await?.into_iter().map(|seq| seq.value).collect())
}

/// A `seq` that no event from `time` on is at or below.
pub async fn last_before(app: &App, generation: Generation, time: Timestamp) -> Result<u64> {
    let time = time - TIME_DISORDER;
    slot::bisect(app, generation, 1..=super::latest(app, generation).await?, |stamp| stamp.at < time).await
}

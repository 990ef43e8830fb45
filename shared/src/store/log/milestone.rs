//! When every thousandth number expires, noted in records that outlive the events.
//!
//! Events that have expired and gone look like holes. Where a real hole follows them, only a milestone
//! spares a reader from sealing the log's whole past.

use serde::{Deserialize, Serialize};

use super::counter::{Numbers, Stamp};
use crate::domain::ids::{Generation, MAX_SEQ};
use crate::ports::{Condition, Item, Range};
use crate::store::{layout, table};
use crate::{App, Result};

const SPACING: u64 = 1024;
/// How many are read at once. Each new milestone removes more old ones than it adds.
const PAGE: usize = 8;

#[derive(Serialize, Deserialize)]
struct Milestone {
    seq: u64,
    stamp: Stamp,
}

fn between(generation: Generation, first: u64, last: u64) -> Range {
    Range::between(layout::milestone(generation, first), layout::milestone(generation, last), PAGE)
}

/// Writes a milestone if one is among these numbers, and removes those that a later one makes needless.
pub(super) async fn note(app: &App, generation: Generation, numbers: Numbers, count: usize) -> Result<()> {
    let seq = numbers.first.next_multiple_of(SPACING);
    if seq >= numbers.first + count as u64 {
        return Ok(());
    }
    let item = Item::of(app, layout::milestone(generation, seq), &Milestone { seq, stamp: numbers.stamp });
    table::put(app, item, Condition::Always).await?;
    let oldest = table::query::<Milestone>(app, &between(generation, 0, MAX_SEQ)).await?;
    let needless = oldest.windows(2).filter(|pair| pair[1].stamp.has_expired(app));
    let keys: Vec<_> = needless.map(|pair| layout::milestone(generation, pair[0].seq)).collect();
    table::delete_all(app, keys).await
}

/// A number from `first` to `last` up to which all have expired.
pub(super) async fn expired_within(
    app: &App,
    generation: Generation,
    first: u64,
    last: u64,
) -> Result<Option<u64>> {
    let newest = table::query::<Milestone>(app, &between(generation, first, last).descending()).await?;
    Ok(newest.iter().find(|milestone| milestone.stamp.has_expired(app)).map(|milestone| milestone.seq))
}

//! The scattered items that hold a large payload.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::domain::ids::Generation;
use crate::ports::{Condition, Item, Key};
use crate::store::table::{self, Fetched};
use crate::store::{layout, record};
use crate::{App, Result};

/// Bounds what a page of the log reads, and how much one tenant's partitions take.
const MAX_INLINE_BYTES: usize = 32 * 1024;
const CHUNK_BYTES: usize = 380_000;
/// Longer than a publish or an attempt can last.
pub const SETTLING_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Chunks {
    id: u64,
    pub(super) bytes: usize,
}

impl Chunks {
    fn keys(self, generation: Generation) -> Vec<Key> {
        (0..self.bytes.div_ceil(CHUNK_BYTES))
            .map(|index| layout::chunk(generation, self.id, index as u64))
            .collect()
    }

    /// `None` if any of them has gone.
    pub(super) async fn read(self, app: &App, generation: Generation) -> Result<Option<Bytes>> {
        let keys = self.keys(generation);
        let fetched = Fetched::read(app, keys.clone()).await?;
        let mut data = Vec::with_capacity(self.bytes);
        for key in &keys {
            let Some(item) = fetched.item(key) else { return Ok(None) };
            data.extend_from_slice(&record::decode_with_tail::<[(); 0]>(item)?.1);
        }
        Ok(Some(data.into()))
    }
}

/// Writes a payload that is too large to go with its event.
pub(super) async fn stow(app: &App, generation: Generation, data: &[u8]) -> Result<Option<Chunks>> {
    if data.len() <= MAX_INLINE_BYTES {
        return Ok(None);
    }
    let chunks = Chunks { id: app.random().bits(63), bytes: data.len() };
    let expiry = app.now() + app.settings.retention + SETTLING_TIME;
    let puts = chunks.keys(generation).into_iter().zip(data.chunks(CHUNK_BYTES)).map(|(key, chunk)| {
        table::put(app, Item::with_tail(app, key, &[(); 0], chunk).expiring(app, expiry), Condition::Always)
    });
    table::concurrently(puts.collect()).await?;
    Ok(Some(chunks))
}

/// Removes chunks that no event came to own, since erasing an event could not find them.
pub(super) async fn discard(app: &App, generation: Generation, chunks: Chunks) -> Result<()> {
    table::delete_all(app, chunks.keys(generation)).await
}

//! Payloads: stored once, in the event's own item if they are small and in scattered chunks if not.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::slot::{Logged, Slot};
use crate::domain::event::{Draft, Entry, Event};
use crate::domain::ids::Generation;
use crate::domain::tenant::TenantRef;
use crate::ports::{Condition, Item, Key, Write};
use crate::store::table::{self, Fetched};
use crate::store::{layout, record};
use crate::{App, Error, Result};

/// Bounds what a page of the log reads, and how much one tenant's partitions take.
const MAX_INLINE_BYTES: usize = 32 * 1024;
const CHUNK_BYTES: usize = 380_000;
/// Longer than a publish or an attempt can last.
pub const SETTLING_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Chunks {
    id: u64,
    bytes: usize,
}

impl Chunks {
    fn keys(self, generation: Generation) -> Vec<Key> {
        (0..self.bytes.div_ceil(CHUNK_BYTES))
            .map(|index| layout::chunk(generation, self.id, index as u64))
            .collect()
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

impl Logged {
    pub(super) fn new(event: Event, draft: &Draft, chunks: Option<Chunks>) -> Self {
        let inline = if chunks.is_none() { draft.data.clone() } else { Bytes::new() };
        Self { event, inline, chunks, erased: false, previous_expiry: None, followed: false }
    }

    pub fn payload_bytes(&self) -> usize {
        self.chunks.map_or(self.inline.len(), |chunks| chunks.bytes)
    }

    /// `None` if it has been erased, or has expired and gone.
    pub async fn payload(&self, app: &App, generation: Generation) -> Result<Option<Bytes>> {
        let chunks = match self.chunks {
            _ if self.erased => return Ok(None),
            None => return Ok(Some(self.inline.clone())),
            Some(chunks) => chunks,
        };
        let keys = chunks.keys(generation);
        let fetched = Fetched::read(app, keys.clone()).await?;
        let mut data = Vec::with_capacity(chunks.bytes);
        for key in &keys {
            let Some(item) = fetched.item(key) else { return Ok(None) };
            data.extend_from_slice(&record::decode_with_tail::<[(); 0]>(item)?.1);
        }
        Ok(Some(data.into()))
    }

    pub async fn into_entry(self, app: &App, tenant: &TenantRef) -> Result<Entry> {
        let data = self.payload(app, tenant.generation).await?;
        self.event.entry(&tenant.id, data)
    }

    /// Removes what is left of an erased payload outside the event's own item.
    pub async fn discard_chunks(&self, app: &App, generation: Generation) -> Result<()> {
        match self.chunks {
            Some(chunks) => discard(app, generation, chunks).await,
            None => Ok(()),
        }
    }
}

/// Makes an event outside the log, and the write that stores it.
pub async fn test_event(app: &App, generation: Generation, draft: &Draft) -> Result<(Event, Write)> {
    let id = uuid::Builder::from_random_bytes(app.random().bytes()).into_uuid().to_string();
    let event = draft.event(0, id, app.now(), app.now() + app.settings.retention);
    let logged = Logged::new(event.clone(), draft, stow(app, generation, &draft.data).await?);
    let item = logged.into_item(app, layout::event(generation, &event.reference()));
    Ok((event, Write::Put(item, Condition::Absent)))
}

/// An event without its payload, and the write that makes it so.
pub async fn without_payload(app: &App, generation: Generation, seq: u64) -> Result<(Logged, Write)> {
    let key = layout::slot(generation, seq);
    let slot = table::get_item(app, key.clone()).await?.map(|item| Slot::decode(app, &item)).transpose()?;
    let found = slot.and_then(|slot| Some((slot.condition, slot.value.into_event()?)));
    let (condition, logged) = found.ok_or_else(|| Error::not_found(format!("event {seq}")))?;
    let erased = Logged { inline: Bytes::new(), erased: true, ..logged };
    Ok((erased.clone(), Write::Put(erased.into_item(app, key), condition)))
}

//! Payloads: stored once, in the event's own item if they are small and in scattered chunks if not.

use bytes::Bytes;

use super::chunks::{Chunks, discard, stow};
use super::slot::{Logged, Slot};
use crate::domain::event::{Draft, Entry, Event};
use crate::domain::ids::Generation;
use crate::domain::tenant::TenantRef;
use crate::ports::{Condition, Write};
use crate::store::{layout, table};
use crate::{App, Error, Result};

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
        match self.chunks {
            _ if self.erased => Ok(None),
            None => Ok(Some(self.inline.clone())),
            Some(chunks) => chunks.read(app, generation).await,
        }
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

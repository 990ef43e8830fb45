//! A page of the log, made into frames once for all who are sent it.

use std::time::Duration;

use hookwell_shared::domain::credential::Credential;
use hookwell_shared::domain::event::Event;
use hookwell_shared::domain::tenant::Tenant;
use hookwell_shared::store::connections::Connection;
use hookwell_shared::store::log;
use hookwell_shared::{App, Result};

use crate::Streams;
use crate::frame::{Frame, MAX_FRAME_BYTES};

const EVENTS: usize = 100;
/// A slow client gets the rest from the next message.
const SENDING_TIME: Duration = Duration::from_secs(15);

pub struct Page {
    frames: Vec<(Event, String)>,
    next: u64,
    latest: u64,
    truncated: bool,
}

impl Page {
    pub async fn read(app: &App, tenant: &Tenant, since: u64) -> Result<Self> {
        let log::Page { events, next, latest, truncated, .. } = log::read(app, tenant, since, EVENTS).await?;
        let mut frames = Vec::new();
        for logged in events {
            let event = logged.event.clone();
            let frame = if logged.payload_bytes() > MAX_FRAME_BYTES && !logged.erased {
                Frame::EventRef { seq: event.seq }
            } else {
                Frame::Event { event: logged.into_entry(app, &tenant.reference()).await? }
            };
            frames.push((event, frame.text()));
        }
        Ok(Self { frames, next, latest, truncated })
    }

    pub fn ends_early(&self) -> bool {
        self.next < self.latest
    }

    pub fn has_news_for(&self, connection: &Connection) -> bool {
        Some(self.next) != connection.cursor || !connection.caught_up && !self.ends_early()
    }

    /// Moves the cursor as far as it gets. `false` if the connection is gone.
    pub async fn send(
        &self,
        streams: &Streams,
        id: &str,
        credential: &Credential,
        connection: &mut Connection,
    ) -> Result<bool> {
        let deadline = streams.app.now() + SENDING_TIME;
        if self.truncated && !streams.post(id, &Frame::Truncated).await? {
            return Ok(false);
        }
        for (event, frame) in self.frames.iter().filter(|(event, _)| credential.sees(event)) {
            if !streams.sockets.post(id, frame.clone()).await? {
                return Ok(false);
            }
            connection.cursor = Some(event.seq);
            if streams.app.now() >= deadline {
                return Ok(true);
            }
        }
        connection.cursor = Some(self.next);
        if connection.caught_up || self.ends_early() {
            return Ok(true);
        }
        connection.caught_up = true;
        streams.post(id, &Frame::CaughtUp { latest: self.latest }).await
    }
}

//! `/v1/ws`, and the `Sockets` port that writes to its connections.

use std::collections::HashMap;
use std::iter;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::extract::rejection::QueryRejection;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use futures_util::stream::FuturesUnordered;
use futures_util::{SinkExt, StreamExt};
use hookwell_api::Problem;
use hookwell_shared::Error;
use hookwell_shared::ports::{PortResult, Sockets};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{Instant, interval_at, timeout};

use super::{Site, authorization, overloaded};
use crate::keys;

/// What waits for one reader. A frame is at most 32 KB.
const OUTBOX_FRAMES: usize = 16;
/// A reader that takes nothing for this long is cut off, and resumes from the log. Its kernel may make
/// room only some hundred kilobytes at a time.
const STALLED: Duration = Duration::from_secs(15);
/// A client only ever sends `subscribe` and `ping`.
const INCOMING_BYTES: usize = 4096;
/// Keeps proxies from closing a quiet stream, and brings a vanished client to light.
const PING_EVERY: Duration = Duration::from_secs(30);
const FAREWELL: Duration = Duration::from_secs(1);

pub struct OpenSockets {
    outboxes: Mutex<HashMap<String, mpsc::Sender<String>>>,
    places: Arc<Semaphore>,
    limit: usize,
}

impl OpenSockets {
    pub fn new(limit: usize) -> Self {
        Self { outboxes: Mutex::default(), places: Arc::new(Semaphore::new(limit)), limit }
    }

    pub fn count(&self) -> usize {
        self.limit - self.places.available_permits()
    }

    pub async fn all_closed(&self) {
        let _ = self.places.acquire_many(self.limit as u32).await;
    }
}

#[async_trait]
impl Sockets for OpenSockets {
    async fn post(&self, connection: &str, frame: String) -> PortResult<bool> {
        let Some(outbox) = self.outboxes.lock().get(connection).cloned() else { return Ok(false) };
        let posted = outbox.send_timeout(frame, STALLED).await.is_ok();
        if !posted {
            self.close(connection).await?;
        }
        Ok(posted)
    }

    /// The connection sends what is in its outbox first.
    async fn close(&self, connection: &str) -> PortResult<()> {
        self.outboxes.lock().remove(connection);
        Ok(())
    }
}

#[derive(Deserialize)]
pub struct Parameters {
    tenant: Option<String>,
    token: Option<String>,
}

pub async fn upgrade(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    parameters: Result<Query<Parameters>, QueryRejection>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Problem> {
    let Query(Parameters { tenant, token }) =
        parameters.map_err(|error| Error::invalid("query", error.body_text()))?;
    let upgrade =
        upgrade.map_err(|_| Error::invalid("Upgrade", "/v1/ws is a WebSocket; use a WebSocket client"))?;
    let place = site.sockets.places.clone().try_acquire_owned().map_err(|_| overloaded())?;
    let id = keys::generate();
    site.streams.connect(&id, tenant.as_deref(), authorization(&headers), token.as_deref()).await?;
    let (sender, outbox) = mpsc::channel(OUTBOX_FRAMES);
    site.sockets.outboxes.lock().insert(id.clone(), sender);
    let connection = Connection { site, id, outbox, place: Some(place) };
    let upgrade = upgrade.read_buffer_size(INCOMING_BYTES).write_buffer_size(32 << 10);
    Ok(upgrade
        .max_frame_size(INCOMING_BYTES)
        .max_message_size(INCOMING_BYTES)
        .on_upgrade(|socket| connection.run(socket)))
}

struct Connection {
    site: Arc<Site>,
    id: String,
    outbox: mpsc::Receiver<String>,
    place: Option<OwnedSemaphorePermit>,
}

impl Connection {
    async fn run(mut self, mut socket: WebSocket) {
        let (code, reason) = self.exchange(&mut socket).await;
        self.outbox.close();
        let farewell = async {
            let _ = socket.send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
            // The client's own close frame ends this.
            while let Some(Ok(_)) = socket.recv().await {}
        };
        let _ = timeout(FAREWELL, farewell).await;
    }

    /// Passes frames both ways, and returns why that ended.
    async fn exchange(&mut self, socket: &mut WebSocket) -> (u16, &'static str) {
        let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
        // A frame's handler may post to the outbox, so it must not keep this loop from emptying that.
        let mut handling = FuturesUnordered::new();
        loop {
            let sent = tokio::select! {
                first = self.outbox.recv() => match first {
                    None => return (close_code::NORMAL, "connect again to resume"),
                    Some(first) => {
                        // Taken one by one, so that `post` finds room as soon as the reader takes a frame.
                        let rest = iter::from_fn(|| self.outbox.try_recv().ok()).take(OUTBOX_FRAMES);
                        send(socket, iter::once(first).chain(rest).map(Message::text)).await
                    }
                },
                _ = pings.tick() => send(socket, [Message::Ping(Default::default())]).await,
                Some(handled) = handling.next() => match handled {
                    Ok(()) => true,
                    Err(error) => return (close_code::AGAIN, Error::code(&error)),
                },
                received = socket.recv(), if handling.is_empty() => match received {
                    Some(Ok(Message::Text(text))) => {
                        let (streams, id) = (&self.site.streams, &self.id);
                        handling.push(async move { streams.message(id, &text).await });
                        true
                    }
                    Some(Ok(Message::Ping(_) | Message::Pong(_))) => true,
                    Some(Ok(Message::Binary(_))) => return (close_code::UNSUPPORTED, "send text frames"),
                    Some(Err(_)) => return (close_code::POLICY, "send valid text frames of at most 4 KB"),
                    Some(Ok(Message::Close(_))) | None => return (close_code::NORMAL, ""),
                },
                () = self.site.stopping.begun() => return (close_code::AWAY, "the server is stopping"),
            };
            if !sent {
                return (close_code::AGAIN, "too slow; connect again to resume");
            }
        }
    }
}

async fn send(socket: &mut WebSocket, messages: impl IntoIterator<Item = Message>) -> bool {
    for message in messages {
        if !matches!(timeout(STALLED, socket.feed(message)).await, Ok(Ok(()))) {
            return false;
        }
    }
    matches!(timeout(STALLED, socket.flush()).await, Ok(Ok(())))
}

impl Drop for Connection {
    /// Here, so that an upgrade that never completes is cleared away too.
    fn drop(&mut self) {
        self.site.sockets.outboxes.lock().remove(&self.id);
        let (streams, id, place) = (self.site.streams.clone(), self.id.clone(), self.place.take());
        tokio::spawn(async move {
            // If this fails, the next post finds the connection gone.
            let _ = streams.disconnect(&id).await;
            drop(place);
        });
    }
}

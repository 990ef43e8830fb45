//! Bounds the requests at work, and the bytes that requests and answers hold. Past a bound, the answer is 503.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody, to_bytes};
use axum::http::{HeaderValue, Method, Request, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use hookwell_api::{MAX_REQUEST_BYTES, Problem, request_too_large};
use hookwell_shared::Error;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::timeout;
use tower::ServiceExt;

use super::overloaded;
use super::turn::Turn;

const REQUESTS_AT_WORK: usize = 512;
const INCOMING_BYTES: usize = 12 << 20;
const OUTGOING_BYTES: usize = 48 << 20;
/// Bodies up to this size are bounded by the number of connections, and never wait for larger ones.
const SMALL_BYTES: usize = 32 << 10;
/// A burst waits this long for room before it is turned away.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(2);
/// Room is kept for a body this long. A slower one holds only what it has sent.
const RESERVATION: Duration = Duration::from_millis(500);
const DISCARD: Duration = Duration::from_secs(10);

pub struct Admission {
    at_work: Semaphore,
    incoming: Semaphore,
    outgoing: Arc<Semaphore>,
    crowded: AtomicBool,
    /// New connections are waiting for a place.
    pub full: AtomicBool,
    refused: AtomicU64,
}

impl Admission {
    pub fn new() -> Self {
        Self {
            at_work: Semaphore::new(REQUESTS_AT_WORK),
            incoming: Semaphore::new(INCOMING_BYTES),
            outgoing: Arc::new(Semaphore::new(OUTGOING_BYTES)),
            crowded: AtomicBool::new(false),
            full: AtomicBool::new(false),
            refused: AtomicU64::new(0),
        }
    }

    /// Whether a request was turned away since the last call.
    pub fn take_crowded(&self) -> bool {
        self.crowded.swap(false, Relaxed)
    }

    pub fn refused(&self) -> u64 {
        self.refused.load(Relaxed)
    }

    fn overloaded(&self) -> Error {
        self.crowded.store(true, Relaxed);
        self.refused.fetch_add(1, Relaxed);
        overloaded()
    }

    pub async fn answer(&self, request: Request<Incoming>, router: &Router, turn: &Turn) -> Response {
        turn.pass_to_server();
        let answer = self.admit(request, router, turn).await;
        turn.pass_to_client();
        let mut response = answer.unwrap_or_else(|error| Problem::from(error).into_response());
        if self.full.load(Relaxed) {
            response.headers_mut().entry(header::CONNECTION).or_insert(HeaderValue::from_static("close"));
        }
        response
    }

    async fn admit(
        &self,
        request: Request<Incoming>,
        router: &Router,
        turn: &Turn,
    ) -> Result<Response, Error> {
        let (head, mut incoming) = request.into_parts();
        // The body comes first, so that a slow client holds no place among the requests at work.
        let (body, _room) = match self.receive(&mut incoming, turn).await {
            Ok(received) => received,
            Err(error) => {
                // Closing on a client that is still sending would reset the connection, and lose the answer.
                tokio::spawn(timeout(
                    DISCARD,
                    async move { while let Some(Ok(_)) = incoming.frame().await {} },
                ));
                return Err(error);
            }
        };
        turn.pass_to_server();
        let _place = self.wait_for(&self.at_work, 1).await?;
        let is_read = head.method == Method::GET;
        let Ok(response) = router.clone().oneshot(Request::from_parts(head, Body::from(body))).await;
        // The answer to a change is small, and must not be withheld once the change is made.
        if is_read { self.meter(response).await } else { Ok(response) }
    }

    async fn wait_for<'a>(&self, room: &'a Semaphore, amount: usize) -> Result<SemaphorePermit<'a>, Error> {
        let permit = timeout(WAIT_FOR_ROOM, room.acquire_many(amount as u32)).await;
        permit.ok().and_then(Result::ok).ok_or_else(|| self.overloaded())
    }

    async fn receive(
        &self,
        incoming: &mut Incoming,
        turn: &Turn,
    ) -> Result<(Vec<u8>, SemaphorePermit<'_>), Error> {
        let declared = within_limit(incoming.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
        let mut room = self.wait_for(&self.incoming, charge(declared)).await?;
        turn.pass_to_client();
        let mut body = Vec::with_capacity(declared);
        if let Ok(outcome) = timeout(RESERVATION, self.read(incoming, &mut body, &mut room)).await {
            outcome?;
        } else {
            body.shrink_to_fit();
            drop(room.split(room.num_permits() - charge(body.len())));
            self.read(incoming, &mut body, &mut room).await?;
        }
        Ok((body, room))
    }

    async fn read<'a>(
        &'a self,
        incoming: &mut Incoming,
        body: &mut Vec<u8>,
        room: &mut SemaphorePermit<'a>,
    ) -> Result<(), Error> {
        while let Some(frame) = incoming.frame().await {
            let frame =
                frame.map_err(|_| Error::invalid("body", "it ended early, or its framing is broken"))?;
            let Some(data) = frame.data_ref() else { continue };
            let lacking = charge(within_limit(body.len() + data.len())?).saturating_sub(room.num_permits());
            // No waiting here: bodies that each hold a part and wait for more would wait for ever.
            room.merge(self.incoming.try_acquire_many(lacking as u32).map_err(|_| self.overloaded())?);
            body.extend_from_slice(data);
        }
        Ok(())
    }

    /// Counts a large answer until its client has read it.
    async fn meter(&self, response: Response) -> Result<Response, Error> {
        let bytes = charge(response.size_hint().lower() as usize).min(OUTGOING_BYTES);
        if bytes == 0 {
            return Ok(response);
        }
        let room =
            self.outgoing.clone().try_acquire_many_owned(bytes as u32).map_err(|_| self.overloaded())?;
        let (head, body) = response.into_parts();
        let bytes = to_bytes(body, usize::MAX).await.map_err(|_| self.overloaded())?;
        Ok(Response::from_parts(head, Bytes::from_owner(Outgoing { bytes, _room: room }).into()))
    }
}

fn charge(bytes: usize) -> usize {
    if bytes <= SMALL_BYTES { 0 } else { bytes }
}

fn within_limit(bytes: usize) -> Result<usize, Error> {
    if bytes <= MAX_REQUEST_BYTES { Ok(bytes) } else { Err(request_too_large()) }
}

struct Outgoing {
    bytes: Bytes,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Outgoing {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

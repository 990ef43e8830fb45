//! Bringing one connection up to date with its tenant's log.

use std::time::Duration;

use hookwell_shared::domain::credential::{Credential, unauthorized};
use hookwell_shared::domain::task::Envelope;
use hookwell_shared::domain::tenant::Tenant;
use hookwell_shared::store::connections::{self, Connection};
use hookwell_shared::store::lease::{LeaseState, Leased};
use hookwell_shared::store::{Reader, log, tenants};
use hookwell_shared::time::Timestamp;
use hookwell_shared::{App, Error, Result, access, work};

use crate::Streams;
use crate::frame::{Frame, MAX_FRAME_BYTES};

const PAGE: usize = 100;
const RUN_TIME: Duration = Duration::from_secs(15);
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// Fan-out cannot wake a connection whose tenant does not exist yet, so that one keeps looking.
const LOOK_FOR_TENANT: Duration = Duration::from_secs(2);

pub fn lost_place() -> Error {
    Error::refused(503, "reconnect", "connect again, and subscribe with the last `seq` that you saw")
}

pub async fn push(streams: &Streams, envelope: &Envelope, id: &str, check: bool) -> Result<()> {
    let app = &*streams.app;
    let Some(mut connection) = connections::get(app, id).await? else {
        // It may have been put among the listeners just after it was forgotten.
        streams.sockets.close(id).await?;
        return connections::delete(app, id, &envelope.tenant).await;
    };
    let again = match connection.lease(app, envelope.id) {
        // The holder looks for new events when it lets go, but not at the credential. If it is a copy of
        // this message, it may have died.
        LeaseState::Held { own } => (own || check).then(|| app.now() + LOOK_AGAIN),
        LeaseState::Abandoned => return streams.end(id, &lost_place()).await,
        LeaseState::Free => match catch_up(streams, envelope, id, &mut connection).await {
            Ok(again) => again,
            Err(error) => return streams.end(id, &error).await,
        },
    };
    // It keeps its id, in case the lease has gone to a copy of it.
    work::send(app, again.map(|due| envelope.clone().due(due))).await
}

/// Returns when to look again, if there is more to come that no other message will announce.
async fn catch_up(
    streams: &Streams,
    envelope: &Envelope,
    id: &str,
    connection: &mut Leased<Connection>,
) -> Result<Option<Timestamp>> {
    let app = &*streams.app;
    let (mut credential, tenant) = verify(app, connection.state()).await?;
    let Some(cursor) = connection.state().cursor else { return Ok(None) };
    if tenant.generation != connection.state().tenant.generation {
        // In this order, a crash between the two is mended by the message coming again.
        connection.state_mut().tenant = tenant.reference();
        connections::listen(app, id, connection.state()).await?;
        connection.release(app).await?;
        return Ok(Some(app.now()));
    }
    let mut page = log::read(app, &tenant, cursor, PAGE).await?;
    let has_news = |page: &log::Page, connection: &Connection| {
        Some(page.next) != connection.cursor || !connection.caught_up && page.next >= page.latest
    };

    if has_news(&page, connection.state()) {
        if !connection.take(app, envelope.id).await? {
            // Whoever came first may have let go again before this message's event was there.
            return Ok(Some(app.now()));
        }
        let deadline = app.now() + RUN_TIME;
        loop {
            let more = page.more();
            if !send_page(streams, id, &credential, connection.state_mut(), page, deadline).await? {
                return streams.disconnect(id).await.map(|()| None);
            }
            if !more || app.now() >= deadline {
                break;
            }
            credential = verify(app, connection.state()).await?.0;
            page = log::read(app, &tenant, connection.state().cursor.unwrap_or(cursor), PAGE).await?;
        }
        if !connection.release(app).await? {
            return Err(lost_place());
        }
        // Messages that met the lease were dropped.
        page = log::read(app, &tenant, connection.state().cursor.unwrap_or(cursor), 1).await?;
    }
    let wait = if has_news(&page, connection.state()) {
        Some(Duration::ZERO)
    } else if connection.state().awaits_tenant() {
        Some(LOOK_FOR_TENANT)
    } else {
        (page.next < page.latest).then_some(LOOK_AGAIN)
    };
    Ok(wait.map(|wait| app.now() + wait))
}

/// Refuses a connection whose credential, tenant or time has run out.
async fn verify(app: &App, connection: &Connection) -> Result<(Credential, Tenant)> {
    let (credential, own) = access::authenticate(&mut Reader::fresh(), app, &connection.credential).await?;
    if connection.closes_at <= app.now() {
        return Err(lost_place());
    }
    let id = &connection.tenant.id;
    let tenant = match own {
        Some(own) => Some(own),
        None if connection.awaits_tenant() => {
            tenants::get(&mut Reader::fresh(), app, id).await?.or_else(|| Some(Tenant::unused(id)))
        }
        None => tenants::living(app, &connection.tenant).await?,
    };
    Ok((credential, tenant.ok_or_else(|| unauthorized("this tenant has been erased"))?))
}

/// Moves the cursor as far as it gets. `false` if the connection is gone.
async fn send_page(
    streams: &Streams,
    id: &str,
    credential: &Credential,
    connection: &mut Connection,
    page: log::Page,
    deadline: Timestamp,
) -> Result<bool> {
    let app = &*streams.app;
    if page.truncated && !streams.post(id, &Frame::Truncated).await? {
        return Ok(false);
    }
    for logged in page.events.into_iter().filter(|logged| credential.sees(&logged.event)) {
        let seq = logged.event.seq;
        let frame = if logged.payload_bytes() > MAX_FRAME_BYTES && !logged.erased {
            Frame::EventRef { seq }
        } else {
            Frame::Event { event: logged.into_entry(app, &connection.tenant).await? }
        };
        if !streams.post(id, &frame).await? {
            return Ok(false);
        }
        connection.cursor = Some(seq);
        if app.now() >= deadline {
            return Ok(true);
        }
    }
    connection.cursor = Some(page.next);
    if connection.caught_up || page.next < page.latest {
        return Ok(true);
    }
    connection.caught_up = true;
    streams.post(id, &Frame::CaughtUp { latest: page.latest }).await
}

//! Bringing connections up to date with their tenant's log. Those that are at one place share their reads.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use hookwell_shared::domain::credential::{Credential, unauthorized};
use hookwell_shared::domain::task::{Envelope, Task};
use hookwell_shared::domain::tenant::Tenant;
use hookwell_shared::store::connections::{self, Connection};
use hookwell_shared::store::lease::{LeaseState, Leased};
use hookwell_shared::store::{Reader, log, tenants};
use hookwell_shared::{App, Error, Result, access, work};

use crate::Streams;
use crate::page::Page;

const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// Fan-out cannot wake a connection whose tenant does not exist yet, so that one keeps looking.
const LOOK_FOR_TENANT: Duration = Duration::from_secs(2);

pub fn lost_place() -> Error {
    Error::refused(503, "reconnect", "connect again, and subscribe with the last `seq` that you saw")
}

/// A connection that has subscribed, whose credential holds and whose lease is free.
struct Listener<'a> {
    id: &'a str,
    connection: Leased<Connection>,
    credential: Credential,
    tenant: Tenant,
    cursor: u64,
}

/// What is left to do for a connection.
enum Next<T> {
    Nothing,
    /// There may be more to come that no other message will announce.
    LookAgain(Duration),
    Go(T),
}

/// One message's work.
struct Round<'a> {
    streams: &'a Streams,
    envelope: &'a Envelope,
    check: bool,
    again: BTreeMap<Duration, Vec<String>>,
    /// A connection that cannot be ended has the message come again, once the others have been served.
    endings: Vec<Result<()>>,
}

pub async fn push(streams: &Streams, envelope: &Envelope, ids: &[String], check: bool) -> Result<()> {
    let app = &*streams.app;
    let mut round = Round { streams, envelope, check, again: BTreeMap::new(), endings: Vec::new() };
    let found = connections::get_all(app, ids).await?;
    let reader = connections::read_credentials(app, found.iter().flatten().map(Leased::state)).await?;
    let admitting =
        ids.iter().zip(found).map(async |(id, found)| (&**id, round.admit(id, found, &reader).await));
    let admitted = join_all(admitting.collect::<Vec<_>>()).await;
    let listeners = round.sort_out(admitted).await;

    // One page a message bounds its memory. Listeners at other places get messages of their own.
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for listener in listeners {
        places.entry((listener.tenant.generation, listener.cursor)).or_default().push(listener);
    }
    let furthest = places.pop_last();
    let ids_of = |listeners: Vec<Listener>| listeners.iter().map(|it| it.id.to_owned()).collect();
    round.queue(places.into_values().map(|listeners| (Duration::ZERO, ids_of(listeners))).collect()).await?;
    if let Some((_, listeners)) = furthest {
        let ids: Vec<_> = listeners.iter().map(|listener| listener.id).collect();
        if let Err(error) = round.feed(listeners).await {
            // Clients resume at once, while this message would stay away for minutes.
            app.report(&error);
            round.sort_out::<()>(ids.into_iter().map(|id| (id, Err(lost_place()))).collect()).await;
        }
    }
    round.queue(round.again.clone().into_iter().collect()).await?;
    round.endings.into_iter().collect()
}

impl<'a> Round<'a> {
    async fn admit(
        &self,
        id: &'a str,
        found: Option<Leased<Connection>>,
        reader: &Reader,
    ) -> Result<Next<Listener<'a>>> {
        let app = &*self.streams.app;
        let Some(mut connection) = found else {
            // It may have been put among the listeners just after it was forgotten.
            self.streams.sockets.close(id).await?;
            return connections::delete(app, id, &self.envelope.tenant).await.map(|()| Next::Nothing);
        };
        match connection.lease(app, self.envelope.id) {
            // The holder looks for new events when it lets go, but not at the credential. If it is a copy of
            // this message, it may have died.
            LeaseState::Held { own } if own || self.check => return Ok(Next::LookAgain(LOOK_AGAIN)),
            LeaseState::Held { .. } => return Ok(Next::Nothing),
            LeaseState::Abandoned => return Err(lost_place()),
            LeaseState::Free => {}
        }
        let (credential, tenant) = verify(app, connection.state(), &mut reader.clone()).await?;
        let Some(cursor) = connection.state().cursor else { return Ok(Next::Nothing) };
        if tenant.generation != connection.state().tenant.generation {
            // In this order, a crash between the two is mended by the message coming again.
            connection.state_mut().tenant = tenant.reference();
            connections::listen(app, id, connection.state()).await?;
            return connection.release(app).await.map(|_| Next::LookAgain(Duration::ZERO));
        }
        Ok(Next::Go(Listener { id, connection, credential, tenant, cursor }))
    }

    /// The listeners are all at one place in one log.
    async fn feed(&mut self, listeners: Vec<Listener<'a>>) -> Result<()> {
        let (app, tenant) = (&*self.streams.app, listeners[0].tenant.clone());
        let page = Page::read(app, &tenant, listeners[0].cursor).await?;
        let sending =
            listeners.into_iter().map(async |listener| (listener.id, self.send(listener, &page).await));
        let sent = join_all(sending.collect::<Vec<_>>()).await;
        let released = self.sort_out(sent).await;
        if released.is_empty() {
            return Ok(());
        }
        // Messages that met the leases were dropped.
        let latest = log::latest(app, tenant.generation).await?;
        for Listener { id, connection, .. } in released {
            let connection = connection.state();
            if connection.cursor < Some(latest) || !connection.caught_up || connection.awaits_tenant() {
                self.again.entry(Duration::ZERO).or_default().push(id.to_owned());
            }
        }
        Ok(())
    }

    /// Goes on with a listener whose lease it has taken and released.
    async fn send(&self, mut listener: Listener<'a>, page: &Page) -> Result<Next<Listener<'a>>> {
        let (app, Listener { id, connection, credential, .. }) = (&*self.streams.app, &mut listener);
        if !page.has_news_for(connection.state()) {
            return Ok(match () {
                () if connection.state().awaits_tenant() => Next::LookAgain(LOOK_FOR_TENANT),
                () if page.ends_early() => Next::LookAgain(LOOK_AGAIN),
                () => Next::Nothing,
            });
        }
        if !connection.take(app, self.envelope.id).await? {
            // Whoever came first may have let go again before this message's event was there.
            return Ok(Next::LookAgain(Duration::ZERO));
        }
        if !page.send(self.streams, id, credential, connection.state_mut()).await? {
            return self.streams.disconnect(id).await.map(|()| Next::Nothing);
        }
        if connection.release(app).await? { Ok(Next::Go(listener)) } else { Err(lost_place()) }
    }

    /// Ends the connections that have met an error, and returns those that go on.
    async fn sort_out<T>(&mut self, outcomes: Vec<(&str, Result<Next<T>>)>) -> Vec<T> {
        let (mut going, mut ending) = (Vec::new(), Vec::new());
        for (id, outcome) in outcomes {
            match outcome {
                Ok(Next::Nothing) => {}
                Ok(Next::LookAgain(wait)) => self.again.entry(wait).or_default().push(id.to_owned()),
                Ok(Next::Go(it)) => going.push(it),
                Err(error) => ending.push((id, error)),
            }
        }
        let ending = ending.iter().map(|(id, error)| self.streams.end(id, error));
        self.endings.extend(join_all(ending.collect::<Vec<_>>()).await);
        going
    }

    /// Each keeps this message's id, in case a lease has gone to a copy of it.
    async fn queue(&self, groups: Vec<(Duration, Vec<String>)>) -> Result<()> {
        let app = &*self.streams.app;
        let message = |(wait, connections)| {
            let task = Task::Push { connections, check: self.check };
            Envelope { task, ..self.envelope.clone() }.due(app.now() + wait)
        };
        work::send(app, groups.into_iter().map(message).collect::<Vec<_>>()).await
    }
}

/// Refuses a connection whose credential, tenant or time has run out.
async fn verify(app: &App, connection: &Connection, reader: &mut Reader) -> Result<(Credential, Tenant)> {
    let (credential, _) = access::authenticate(reader, app, &connection.credential).await?;
    if connection.closes_at <= app.now() {
        return Err(lost_place());
    }
    let found = tenants::get(reader, app, &connection.tenant.id).await?;
    let tenant = match connection.awaits_tenant() {
        true => found.or_else(|| Some(Tenant::unused(&connection.tenant.id))),
        false => found.filter(|tenant| tenant.generation == connection.tenant.generation),
    };
    Ok((credential, tenant.ok_or_else(|| unauthorized("this tenant has been erased"))?))
}

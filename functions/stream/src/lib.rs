//! The live event stream: replay from `since`, then live, with no gap and no duplicate.
//!
//! A connection is a cursor into the log, under a lease. Where the cursor may be wrong, the connection is
//! closed, and the client resumes from the last `seq` that it saw.

mod frame;
mod page;
mod push;

use std::sync::Arc;
use std::time::Duration;

use frame::{Frame, Request};
use futures_util::future::join_all;
use hookwell_shared::domain::check;
use hookwell_shared::domain::credential::{Access, Presented, unauthorized};
use hookwell_shared::domain::ids::MAX_SEQ;
use hookwell_shared::domain::task::{Envelope, Task};
use hookwell_shared::domain::tenant::{self, Tenant};
use hookwell_shared::ports::{Received, Sockets};
use hookwell_shared::store::connections::{self, Connection};
use hookwell_shared::store::lease::LeaseState;
use hookwell_shared::store::{Reader, table, tenants};
use hookwell_shared::work::{self, Intake};
use hookwell_shared::{App, Error, Result, access, json};

/// API Gateway's limit, kept everywhere so that clients meet it in development.
const LIFETIME: Duration = Duration::from_secs(2 * 3600);

#[derive(Clone)]
pub struct Streams {
    app: Arc<App>,
    sockets: Arc<dyn Sockets>,
}

impl Streams {
    pub fn new(app: Arc<App>, sockets: Arc<dyn Sockets>) -> Self {
        Self { app, sockets }
    }

    /// An error refuses the connection. A tenant's own token needs no `tenant`.
    pub async fn connect(
        &self,
        id: &str,
        tenant: Option<&str>,
        authorization: Option<&str>,
        token: Option<&str>,
    ) -> Result<()> {
        let app = &*self.app;
        let presented = authorization.and_then(Presented::from_header).or(token.map(Presented::from_text));
        let presented =
            presented.ok_or_else(|| unauthorized("send `Authorization: Bearer KEY`, or `?token=KEY`"))?;
        let (credential, own) = access::authenticate(&mut Reader::fresh(), app, &presented).await?;
        credential.authorize(Access::Read, tenant, false)?;
        let tenant = match (own, tenant) {
            (Some(own), _) => own,
            (None, Some(id)) => {
                tenant::check_id(id)?;
                tenants::get(&mut Reader::fresh(), app, id).await?.unwrap_or_else(|| Tenant::unused(id))
            }
            (None, None) => return Err(Error::invalid("tenant", "add `?tenant=ID` to the URL")),
        };

        let expiry = credential.token().and_then(|token| token.expires_at);
        let closes_at = expiry.into_iter().fold(app.now() + LIFETIME, Ord::min);
        let tenant = tenant.reference();
        let timer = work::envelope(app, &tenant, Task::push(id, true)).due(closes_at);
        connections::create(
            app,
            id,
            Connection { tenant, credential: presented, closes_at, cursor: None, caught_up: false },
        )
        .await?;
        work::send(app, [timer]).await
    }

    /// Handles a frame from the client. One that cannot be honoured closes the connection, with the reason.
    pub async fn message(&self, id: &str, text: &str) -> Result<()> {
        let outcome = match json::parse_body(text.as_bytes()) {
            Ok(Request::Subscribe { since }) => self.subscribe(id, since).await,
            Ok(Request::Ping {}) => self.post(id, &Frame::Pong).await.map(drop),
            Err(error) => Err(error),
        };
        match outcome {
            Ok(()) => Ok(()),
            Err(error) => self.end(id, &error).await,
        }
    }

    pub async fn disconnect(&self, id: &str) -> Result<()> {
        match connections::get(&self.app, id).await? {
            Some(connection) => connections::delete(&self.app, id, &connection.state().tenant).await,
            None => Ok(()),
        }
    }

    /// Handles the messages concurrently, and returns the indices of those that must come again.
    pub async fn handle(&self, batch: Vec<Received>) -> Vec<usize> {
        let working = batch.iter().map(|received| self.handle_one(received));
        work::failures(&self.app, join_all(working.collect::<Vec<_>>()).await)
    }

    async fn handle_one(&self, received: &Received) -> Result<()> {
        match work::intake(&self.app, received)? {
            // A client can resume by itself, so it is not kept waiting for a redrive.
            Intake::Early(Envelope { task: Task::Push { connections, .. }, .. }) if received.dead_letter => {
                let reason = push::lost_place();
                table::concurrently(connections.iter().map(|id| self.end(id, &reason)).collect())
                    .await
                    .map(drop)
            }
            Intake::Early(envelope) => self.wait(envelope).await,
            Intake::Ready(envelope) => self.work_on(&envelope).await,
            Intake::Exhausted(_) | Intake::Dropped => Ok(()),
        }
    }

    /// A connection's timer goes no further once it has ended. On each of its trips until then it has the
    /// connection looked at, in case a worker has died with its lease and no message is left to notice.
    async fn wait(&self, envelope: Envelope) -> Result<()> {
        let app = &*self.app;
        let Task::Push { connections: ids, check } = &envelope.task else {
            return work::send(app, [envelope]).await;
        };
        let (mut open, mut messages) = (Vec::new(), Vec::new());
        for (id, found) in ids.iter().zip(connections::get_all(app, ids).await?) {
            match found.map(|connection| connection.lease(app, 0)) {
                None => {
                    self.sockets.close(id).await?;
                    continue;
                }
                Some(LeaseState::Abandoned) => {
                    messages.push(work::envelope(app, &envelope.tenant, Task::push(id, true)))
                }
                Some(_) => {}
            }
            open.push(id.clone());
        }
        messages.extend(Task::pushes(&open, *check).map(|task| Envelope { task, ..envelope.clone() }));
        work::send(app, messages).await
    }

    async fn work_on(&self, envelope: &Envelope) -> Result<()> {
        let app = &*self.app;
        match &envelope.task {
            Task::Push { connections, check } => push::push(self, envelope, connections, *check).await,
            Task::HangUp { token_id } => {
                let connections = connections::of_token(app, token_id).await?;
                let check = |id: &String| work::envelope(app, &envelope.tenant, Task::push(id, true));
                work::send(app, connections.iter().map(check).collect::<Vec<_>>()).await
            }
            _ => Err(Error::Unreadable("a message for the delivery function".into())),
        }
    }

    async fn subscribe(&self, id: &str, since: u64) -> Result<()> {
        let app = &*self.app;
        check::within("since", since, 0..=MAX_SEQ)?;
        let mut connection = connections::get(app, id).await?.ok_or_else(push::lost_place)?;
        if connection.state_mut().cursor.replace(since).is_some() || !connection.release(app).await? {
            return Err(Error::invalid(
                "type",
                "a connection subscribes once; open another to start elsewhere",
            ));
        }
        if !connection.state().awaits_tenant() {
            connections::listen(app, id, connection.state()).await?;
        }
        work::queue(app, &connection.state().tenant, Task::push(id, false)).await
    }

    /// `false` if the connection is gone.
    async fn post(&self, id: &str, frame: &Frame) -> Result<bool> {
        Ok(self.sockets.post(id, frame.text()).await?)
    }

    /// Tells the client why, closes the connection and forgets it.
    async fn end(&self, id: &str, reason: &Error) -> Result<()> {
        if matches!(reason, Error::Refused { .. }) {
            self.post(id, &Frame::Error { code: reason.code(), detail: reason.to_string() }).await.ok();
        } else {
            self.app.report(reason);
        }
        self.sockets.close(id).await?;
        self.disconnect(id).await
    }
}

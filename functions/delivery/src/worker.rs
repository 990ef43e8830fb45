//! Hands each message to the code that does its task.
//!
//! A message is acknowledged only when its work is finished, or something else is sure to go on with it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use hookwell_shared::domain::task::{Envelope, Task};
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::ports::{Received, Transport};
use hookwell_shared::store::table::{self, Fetched};
use hookwell_shared::store::{outbox, runners};
use hookwell_shared::work::{self, Intake};
use hookwell_shared::{App, Error, Result};

use crate::case::Case;
use crate::context::Context;
use crate::room::Limits;
use crate::scheduler::{Scheduler, Unscheduled};
use crate::{first_attempt, format_1, jobs, runner, sweep};

/// A query can miss part of a transaction that has just been committed.
const TRANSACTION_SHOWS_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Worker(Arc<Context>);

impl Worker {
    pub fn new(app: Arc<App>, transport: Arc<dyn Transport>) -> Self {
        Self::sharing(app, transport, Limits::default(), Box::new(Unscheduled))
    }

    /// Its requests share `limits`, and its runners what `scheduler` gives them.
    pub fn sharing(
        app: Arc<App>,
        transport: Arc<dyn Transport>,
        limits: Limits,
        scheduler: Box<dyn Scheduler>,
    ) -> Self {
        Self(Arc::new(Context::new(app, transport, limits, scheduler)))
    }

    /// Wakes the runners and jobs that are overdue. Call it once a minute or more.
    pub async fn sweep(&self) -> Result<()> {
        sweep::wake_overdue(&self.0.app).await
    }

    /// Sends a heartbeat along the path that events take. Call it once a minute.
    pub async fn send_heartbeat(&self) -> Result<()> {
        let app = &*self.0.app;
        table::commit(app, vec![outbox::task(app, &TenantRef::none(), Task::Heartbeat {})]).await.map(drop)
    }

    /// Wakes every runner and job, for a start at which messages may have been lost.
    pub async fn wake_all(&self) -> Result<()> {
        sweep::wake_all(&self.0.app).await
    }

    /// No more requests start. Runners end when those under way have.
    pub fn stop(&self) {
        self.0.stop();
    }

    /// Handles the messages concurrently, and returns the indices of those that must come again.
    pub async fn handle(&self, batch: Vec<Received>) -> Vec<usize> {
        let app = &*self.0.app;
        let intakes: Vec<_> = batch.iter().map(|received| work::intake(app, received)).collect();
        // Deliveries of one batch mostly share their tenant, and their webhook or their event.
        let mut keys = Vec::new();
        for intake in &intakes {
            if let Ok(Intake::Ready(Envelope { tenant, task: Task::Deliver(delivery), .. })) = intake {
                keys.extend(Case::keys(tenant, delivery));
            }
        }
        let fetched = Fetched::read(app, keys).await.inspect_err(|error| app.report(error)).ok();
        let working = intakes.into_iter().map(|intake| self.handle_one(intake, fetched.as_ref()));
        work::failures(app, join_all(working.collect::<Vec<_>>()).await)
    }

    /// Each kind of work is boxed, so that thousands of waiting messages hold only what their own kind needs.
    async fn handle_one(&self, intake: Result<Intake>, fetched: Option<&Fetched>) -> Result<()> {
        match intake? {
            Intake::Ready(envelope) => self.work_on(&envelope, fetched).await,
            Intake::Early(envelope) => Box::pin(self.queue_again(envelope)).await,
            Intake::Exhausted(envelope) => Box::pin(self.last_try(&envelope)).await,
            Intake::Dropped => Ok(()),
        }
    }

    async fn work_on(&self, envelope: &Envelope, fetched: Option<&Fetched>) -> Result<()> {
        let (context, app, tenant) = (&*self.0, &*self.0.app, &envelope.tenant);
        match &envelope.task {
            Task::Deliver(delivery) => {
                Box::pin(first_attempt::deliver(context, envelope, delivery, fetched)).await
            }
            Task::Run { webhook, is_alarm } => {
                Box::pin(runner::run(context, tenant, webhook, is_alarm.then_some(envelope.id))).await
            }
            Task::Changed { webhook } => {
                let again = work::envelope(app, tenant, Task::run(webhook.clone()));
                work::send(app, [again.due(app.now() + TRANSACTION_SHOWS_WITHIN)]).await?;
                Box::pin(runner::run(context, tenant, webhook, None)).await
            }
            Task::Step { job, step } => Box::pin(jobs::advance(context, *job, *step)).await,
            Task::Heartbeat {} => {
                app.metrics.heartbeats.add(1);
                Ok(())
            }
            Task::Format1(task) => Box::pin(format_1::carry_on(app, envelope, task)).await,
            Task::Push { .. } | Task::HangUp { .. } => {
                Err(Error::Unreadable("a message for the stream".into()))
            }
        }
    }

    async fn queue_again(&self, envelope: Envelope) -> Result<()> {
        let app = &*self.0.app;
        if let Task::Run { webhook, is_alarm: true } = &envelope.task
            && runners::is_replaced(app, &envelope.tenant, webhook, envelope.id).await?
        {
            return Ok(());
        }
        work::send(app, [envelope]).await
    }

    /// If even this fails, a first attempt fails as Hookwell's fault. Runners and jobs are left to the sweep.
    async fn last_try(&self, envelope: &Envelope) -> Result<()> {
        let Err(error) = self.work_on(envelope, None).await else { return Ok(()) };
        self.0.app.report(&error);
        tracing::error!(tenant = envelope.tenant.id, "gave up on a message");
        match &envelope.task {
            Task::Deliver(delivery) => first_attempt::give_up(&self.0.app, &envelope.tenant, delivery).await,
            _ => Ok(()),
        }
    }
}

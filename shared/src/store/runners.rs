//! Runners' records: each one's lease, and the alarm that says when it has to run next.

use std::time::Duration;

use super::table::{self, Contention};
use super::{Stored, layout};
use crate::domain::ids::WebhookRef;
use crate::domain::lease::Token;
use crate::domain::runner::{LEASE_TIME, Progress, Runner};
use crate::domain::task::{Envelope, Task};
use crate::domain::tenant::TenantRef;
use crate::ports::{Condition, Item};
use crate::time::Timestamp;
use crate::{App, Result, mark, work};

/// For the deliveries of a deleted webhook that were still on their way.
const KEEP_FOR_DELETED: Duration = Duration::from_secs(86_400);

pub async fn get(app: &App, tenant: &TenantRef, webhook: &WebhookRef) -> Result<Stored<Runner>> {
    let stored = table::get(app, layout::runner(tenant.generation, webhook.number)).await?;
    Ok(stored.unwrap_or_else(|| Stored::unsaved(Runner::new(tenant, webhook))))
}

fn item(app: &App, runner: &mut Runner) -> Item {
    runner.latest_time = runner.latest_time.max(app.now());
    let key = layout::runner(runner.tenant.generation, runner.webhook.number);
    Item { index: runner.expected_at().map(|at| layout::expected(&key, at)), ..Item::of(app, key, runner) }
}

fn is_running(app: &App, runner: &Runner) -> bool {
    app.live_until(runner.lease, LEASE_TIME).is_some()
}

async fn queue_alarm(app: &App, runner: &Runner) -> Result<()> {
    let task = Task::Run { webhook: runner.webhook.clone(), is_alarm: true };
    work::send(app, runner.due.map(|due| Envelope::new(&runner.tenant, task, runner.alarm).due(due))).await
}

/// Sees to it that the runner looks at its backlog again, no later than `due`. Call it after the change
/// that it should find.
pub async fn wake(app: &App, tenant: &TenantRef, webhook: &WebhookRef, due: Timestamp) -> Result<()> {
    let mut contention = Contention::default();
    loop {
        let Stored { value: mut runner, condition } = get(app, tenant, webhook).await?;
        let (due, is_running) = (due.max(app.now()), is_running(app, &runner));
        if runner.lease.is_some() && !is_running {
            // Its holder died, so no message is on its way for a time that was asked of it.
            return work::queue(app, tenant, Task::run(webhook.clone())).await;
        }
        if runner.due.is_some_and(|set| set <= due) {
            return Ok(());
        }
        runner.due = Some(due);
        if !is_running {
            runner.alarm = app.new_token();
        }
        if table::put(app, item(app, &mut runner), condition).await? {
            return if is_running { Ok(()) } else { queue_alarm(app, &runner).await };
        }
        contention.pause(app).await?;
    }
}

/// Whether a later alarm has taken this one's place.
pub async fn is_replaced(app: &App, tenant: &TenantRef, webhook: &WebhookRef, alarm: Token) -> Result<bool> {
    Ok(get(app, tenant, webhook).await?.alarm != alarm)
}

/// The lease on a backlog.
pub struct Run {
    runner: Stored<Runner>,
    /// Times in the backlog may lie further ahead than their schedules allow.
    pub clock_went_back: bool,
}

impl Run {
    /// `None` if someone else will do what the message asks.
    pub async fn start(
        app: &App,
        tenant: &TenantRef,
        webhook: &WebhookRef,
        alarm: Option<Token>,
    ) -> Result<Option<Self>> {
        let mut contention = Contention::default();
        loop {
            let Stored { value: mut runner, condition } = get(app, tenant, webhook).await?;
            match alarm {
                Some(alarm) if alarm != runner.alarm || is_running(app, &runner) => {
                    mark!("an alarm that is no longer needed dies");
                    return Ok(None);
                }
                None if is_running(app, &runner) => {
                    return wake(app, tenant, webhook, app.now()).await.map(|()| None);
                }
                _ if runner.lease.is_some() => mark!("a runner takes over from one that died"),
                _ => {}
            }
            let clock_went_back = runner.is_misdated(app.now());
            let (progress, now) = (&mut runner.progress, app.now());
            progress.troubled_since = work::troubled_since(progress.troubled_since, progress.started_at, now);
            progress.started_at = now;
            (runner.lease, runner.due, runner.latest_time) =
                (Some(app.new_lease(app.new_token())), None, app.now());
            let item = item(app, &mut runner);
            let saved = Condition::Version(item.version);
            if table::put(app, item, condition).await? {
                return Ok(Some(Self {
                    runner: Stored { value: runner, condition: saved },
                    clock_went_back,
                }));
            }
            contention.pause(app).await?;
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.runner.progress
    }

    /// `false` if another has taken over.
    pub async fn renew(&mut self, app: &App) -> Result<bool> {
        let mut contention = Contention::default();
        loop {
            let mut current = get(app, &self.runner.tenant, &self.runner.webhook).await?;
            let Some(lease) = self.runner.lease.filter(|ours| current.lease == Some(*ours)) else {
                return Ok(false);
            };
            current.value.lease = Some(app.new_lease(lease.holder));
            let item = item(app, &mut current.value);
            let saved = Condition::Version(item.version);
            if table::put(app, item, current.condition).await? {
                self.runner = Stored { condition: saved, ..current };
                return Ok(true);
            }
            contention.pause(app).await?;
        }
    }

    /// Lets go, and sets the alarm to `due` or to an earlier time that has been asked for meanwhile.
    pub async fn finish(
        self,
        app: &App,
        progress: Progress,
        due: Option<Timestamp>,
        is_deleted: bool,
    ) -> Result<()> {
        let (lease, mut current) = (self.runner.lease, self.runner);
        let mut contention = Contention::default();
        while current.lease == lease {
            let due = due
                .into_iter()
                .chain(current.due)
                .chain(current.is_misdated(app.now()).then(|| app.now()))
                .min();
            let mut runner = Runner {
                lease: None,
                due,
                alarm: app.new_token(),
                progress: progress.clone(),
                ..current.value
            };
            let mut item = item(app, &mut runner);
            if is_deleted && due.is_none() {
                item = item.expiring(app, app.now() + KEEP_FOR_DELETED);
            }
            if table::put(app, item, current.condition).await? {
                return queue_alarm(app, &runner).await;
            }
            contention.pause(app).await?;
            current = get(app, &runner.tenant, &runner.webhook).await?;
        }
        mark!("a runner has lost its lease");
        Ok(())
    }

    /// For a tenant that has been erased.
    pub async fn forget(self, app: &App) -> Result<()> {
        table::delete_all(app, [layout::runner(self.runner.tenant.generation, self.runner.webhook.number)])
            .await
    }
}

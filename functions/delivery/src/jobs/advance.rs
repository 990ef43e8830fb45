//! Doing a job's steps, and saving its progress after each.

use std::time::Duration;

use hookwell_shared::actions::erase::scrub;
use hookwell_shared::domain::ids::{JobId, WebhookRef};
use hookwell_shared::domain::job::{Job, JobStatus, Work};
use hookwell_shared::store::table::{self, Contention};
use hookwell_shared::store::{Stored, jobs, log, notices, runners, webhooks};
use hookwell_shared::{App, Error, Result, mark, work};

use super::step::Step;
use super::{erase, recover, reindex, repair};
use crate::context::Context;
use crate::format_1;
use crate::scheduler::Turn;

/// After either, a job goes to the back of the queue.
const TURN_TIME: Duration = Duration::from_secs(2);
const STEPS_A_TURN: usize = 20;

/// Does the job's steps from the one that the message names.
pub async fn advance(context: &Context, id: JobId, mut number: u32) -> Result<()> {
    let app = &*context.app;
    let (turn_ends, mut steps) = (app.now() + TURN_TIME, 0);
    loop {
        let Some((old, _turn)) = await_turn(context, id, number).await? else {
            mark!("a job's step has been done by another");
            return Ok(());
        };
        let mut job = Job { step: old.step + 1, ..old.value.clone() };
        let writes = match step(app, &old).await {
            Ok(Step { rest, found, wait, writes }) => {
                (job.found, job.due, job.troubled_since) = (job.found + found, app.now() + wait, None);
                (job.status, job.work) =
                    (if rest.is_some() { JobStatus::Running } else { JobStatus::Done }, rest);
                writes
            }
            Err(error) => {
                app.report(&error);
                postpone(app, &mut job);
                Vec::new()
            }
        };
        if job.status != JobStatus::Running {
            job.finished_at = Some(app.now());
            if let Some(webhook) = old.work.as_ref().and_then(Work::webhook) {
                release(app, &job, webhook).await?;
            }
        }
        if !table::commit(app, [jobs::save(app, &job, old.condition)].into_iter().chain(writes).collect())
            .await?
        {
            job = old.value;
        }
        (number, steps) = (job.step, steps + 1);
        if job.status != JobStatus::Running
            || job.due > app.now()
            || steps == STEPS_A_TURN
            || app.now() >= turn_ends
        {
            return work::send(app, jobs::next_step(app, &job)).await;
        }
    }
}

/// The job, with its turn if this step needs one. `None` if another has done the step, or is about to.
async fn await_turn(context: &Context, id: JobId, step: u32) -> Result<Option<(Stored<Job>, Option<Turn>)>> {
    let app = &*context.app;
    let is_ours = |job: &Stored<Job>| {
        job.status == JobStatus::Running && (job.step == step || job.is_misdated(app.now()))
    };
    let Some(job) = jobs::get(app, id).await?.filter(is_ours) else { return Ok(None) };
    if !job.work.as_ref().is_some_and(Work::is_bulk) {
        return Ok(Some((job, None)));
    }
    let Some(turn) = context.scheduler.bulk_step(&job).await else { return Ok(None) };
    if context.is_stopping() {
        return Err(Error::Stopping);
    }
    // The wait may have been long.
    Ok(jobs::get(app, id).await?.filter(is_ours).map(|job| (job, Some(turn))))
}

async fn step(app: &App, job: &Job) -> Result<Step> {
    let tenant = &job.tenant;
    match job.work.clone() {
        None => Ok(Step::done()),
        Some(Work::Recover(recovery)) => recover::step(app, job, recovery).await,
        Some(Work::Repair(repair)) => repair::step(app, repair).await,
        Some(Work::Drain(drain)) => erase::drain(app, job, drain).await,
        Some(Work::Purge(purge)) => erase::purge(app, tenant, purge).await,
        Some(Work::Reindex(reindex)) => reindex::step(app, tenant, reindex).await,
        Some(Work::Notify { notice, event_id }) => {
            notices::publish(app, notice, event_id).await.map(|()| Step::done())
        }
        Some(Work::Scrub { seq }) => {
            if let Some(erased) = log::get_all(app, tenant.generation, &[seq]).await?.pop() {
                scrub(app, tenant, &erased).await?;
            }
            Ok(Step::done())
        }
        Some(Work::Upgrade { webhook, before }) => {
            Ok(Step { rest: format_1::upgrade(app, tenant, webhook, before).await?, ..Step::done() })
        }
    }
}

/// After an error: it waits the longer the longer it has been failing, and in the end it fails.
fn postpone(app: &App, job: &mut Job) {
    mark!("a job's step fails");
    job.troubled_since = work::troubled_since(job.troubled_since, job.due, app.now());
    let troubled_for = app.now().since(*job.troubled_since.get_or_insert(app.now()));
    job.due = app.now() + work::pause_after_error(troubled_for);
    if troubled_for >= work::GIVE_UP_AFTER {
        tracing::error!(job = %job.id, "a job has failed; `hookwell repair` runs it again");
        job.status = JobStatus::Failed;
    }
}

/// Lets an ordered webhook, which has been waiting for this job, go on.
async fn release(app: &App, job: &Job, reference: &WebhookRef) -> Result<()> {
    let (generation, mut contention) = (job.tenant.generation, Contention::default());
    while let Some(mut webhook) = webhooks::living(app, generation, reference).await? {
        if !webhook.recoveries.contains(&job.id) {
            return runners::wake(app, &job.tenant, reference, app.now()).await;
        }
        webhook.value.recoveries.retain(|id| *id != job.id);
        if !table::commit(app, vec![webhooks::put(app, generation, &webhook, webhook.condition)]).await? {
            contention.pause(app).await?;
        }
    }
    Ok(())
}

//! Starting the jobs that send what is owed: recover, resume and repair.

use super::Actor;
use super::resend::check_active;
use super::webhooks::find;
use crate::domain::check;
use crate::domain::job::{Bound, Choice, Job, Recovery, Repair, RepairStage, Scope, Stage, Work};
use crate::domain::pattern::{MAX_PATTERNS, Pattern};
use crate::domain::tenant::TenantRef;
use crate::domain::webhook::Webhook;
use crate::ports::Write;
use crate::store::table::{self, Contention};
use crate::store::{Stored, backlog, health, jobs, log, webhooks};
use crate::time::Timestamp;
use crate::{App, Error, Result};

const MAX_RECOVERIES: usize = 100;
/// Bounds the time that a resume takes to answer.
const MAX_COUNTED: usize = 100_000;

pub struct Selection {
    pub since: Option<Bound>,
    pub until: Option<Bound>,
    pub events: Option<Vec<Pattern>>,
    pub dry_run: bool,
}

pub async fn recover(app: &App, actor: Actor<'_>, id: &str, selection: Selection) -> Result<Job> {
    let Selection { since, until, events, dry_run } = selection;
    check::at_most("events", events.as_ref().map_or(0, Vec::len), MAX_PATTERNS)?;
    let is_backwards = match (since, until) {
        (Some(Bound::Seq(since)), Some(Bound::Seq(until))) => until < since,
        (Some(Bound::Time(since)), Some(Bound::Time(until))) => until < since,
        _ => false,
    };
    if is_backwards {
        return Err(Error::invalid("until", "it comes before `since`"));
    }
    let mut contention = Contention::default();
    loop {
        let (old, latest) = (find(app, actor, id).await?, log::latest(app, actor.generation()).await?);
        for (field, bound) in [("since", since), ("until", until)] {
            if let Some(Bound::Seq(seq)) = bound
                && seq > latest
            {
                let cure = "for a time, write it like 2027-01-31T09:00:00Z";
                return Err(Error::invalid(
                    field,
                    format!("{seq} is above the latest `seq`, {latest}; {cure}"),
                ));
            }
        }
        check_active(&old)?;
        actor.tenant.check_takes_work()?;
        let (until_seq, until_time) = match until {
            Some(Bound::Seq(seq)) => (seq, None),
            Some(Bound::Time(time)) => (latest, Some(time)),
            None => (latest, None),
        };
        let scope = Scope::Chosen(Choice { since, until_seq, until_time, events: events.clone() });
        let recovery =
            Recovery { webhook: old.reference(), scope, dry_run, stage: Stage::Pending { before: None } };
        let job = jobs::new(app, &actor.tenant.reference(), Work::Recover(recovery));
        let has_started = match dry_run {
            true => table::commit(app, vec![jobs::start(app, &job)]).await?,
            false => start(app, &job, &old, old.value.clone(), None).await?,
        };
        if has_started {
            return Ok(job);
        }
        contention.pause(app).await?;
    }
}

/// Ends a pause or a stop, makes every waiting retry due, and has a job send what failed or was missed.
pub async fn resume(app: &App, actor: Actor<'_>, id: &str) -> Result<Job> {
    let generation = actor.generation();
    let mut contention = Contention::default();
    loop {
        let old = find(app, actor, id).await?;
        // A draining tenant may resume only a paused webhook: a pause can race the drain's start, and would block it.
        if !old.is_paused() {
            actor.tenant.check_takes_work()?;
        }
        // The backlog starts to go at once, so the job would be too late to count it.
        let found = backlog::count(app, generation, old.number, MAX_COUNTED).await? as u64;
        let (health, until) =
            (health::get(app, generation, &old).await?, log::latest(app, generation).await?);
        let after =
            health.owed_from.map(|seq| seq - 1).into_iter().chain(old.stopped_seq).min().unwrap_or(until);
        let was_stopped = old.stopped_seq.is_some();
        let scope = Scope::Missed {
            failed_from: health.unsuccessful_since,
            was_stopped,
            last_version: old.matching.version,
        };
        let recovery =
            Recovery { webhook: old.reference(), scope, dry_run: false, stage: Stage::Log { after, until } };
        let job = Job { found, ..jobs::new(app, &actor.tenant.reference(), Work::Recover(recovery)) };

        let mut new = old.value.clone();
        new.set_paused(false, app.now());
        (new.matching.active, new.stopped_seq, new.updated_at) = (true, None, app.now());
        (new.restarts, new.rounds) = (old.restarts + 1, old.rounds + 1);
        // A worker that is about to fail a delivery as inactive notes that in the health, which sets the job's range.
        let fence = was_stopped.then(|| health::fence(app, generation, old.number, &health));
        if start(app, &job, &old, new, fence).await? {
            return Ok(job);
        }
        contention.pause(app).await?;
    }
}

/// Starts a recovery, and saves its webhook as `new`, with `also`. `false` if another change came first.
pub async fn start(
    app: &App,
    job: &Job,
    old: &Stored<Webhook>,
    mut new: Webhook,
    also: Option<Write>,
) -> Result<bool> {
    if old.recoveries.len() >= MAX_RECOVERIES {
        let detail = format!("{MAX_RECOVERIES} recoveries of this webhook are running; wait for one to end");
        return Err(Error::refused(429, "too_many_jobs", detail));
    }
    new.recoveries.push(job.id);
    webhooks::replace(
        app,
        &job.tenant,
        old,
        &mut new,
        [jobs::start(app, job)].into_iter().chain(also).collect(),
    )
    .await
}

pub async fn repair(app: &App, _: Actor<'_>, since: Timestamp) -> Result<Job> {
    let job =
        jobs::new(app, &TenantRef::none(), Work::Repair(Repair { since, stage: RepairStage::Leftovers }));
    table::commit(app, vec![jobs::start(app, &job)]).await.map(|_| job)
}

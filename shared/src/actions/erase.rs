//! Erasing a payload, and erasing a tenant.

use super::Actor;
use crate::domain::delivery::{Delivery, Ending};
use crate::domain::job::{Drain, Job, JobStatus, Purge, Work};
use crate::domain::tenant::{self, TenantRef};
use crate::store::deliveries::{self, By};
use crate::store::log::{self, Logged};
use crate::store::table::{self, Contention};
use crate::store::{Stored, answers, jobs, listing, tenants, webhooks};
use crate::{App, Error, Result};

/// Erases an event's payload and what receivers answered to it. Safe to repeat.
pub async fn payload(app: &App, actor: Actor<'_>, seq: u64) -> Result<()> {
    let tenant = actor.tenant.reference();
    let mut contention = Contention::default();
    loop {
        let (erased, put) = log::without_payload(app, tenant.generation, seq).await?;
        // For the answers to requests that are under way.
        let again =
            Job { due: app.now() + log::SETTLING_TIME, ..jobs::internal(app, &tenant, Work::Scrub { seq }) };
        if table::commit(app, vec![put, jobs::start(app, &again)]).await? {
            return scrub(app, &tenant, &erased).await;
        }
        contention.pause(app).await?;
    }
}

/// Removes what is left of an erased payload outside its event, and fails its pending deliveries.
pub async fn scrub(app: &App, tenant: &TenantRef, erased: &Logged) -> Result<()> {
    erased.discard_chunks(app, tenant.generation).await?;
    let deliveries = listing::every_delivery_of(app, tenant.generation, &erased.event).await?;
    let scrub = |delivery: &mut Delivery| {
        let answers = delivery.attempts.iter_mut().flat_map(|it| [it.response.take(), it.location.take()]);
        let had_answers = answers.flatten().count() > 0;
        deliveries::end_when_unclaimed(app, delivery, Ending::EventErased) || had_answers
    };
    let scrubbing = deliveries.into_iter().map(|it| deliveries::update(app, tenant, By::Caller, it, scrub));
    table::concurrently(scrubbing.collect()).await?;
    answers::erase_about(app, tenant.generation, erased.event.seq).await
}

/// Replaces what the receiver answered to one attempt with a note that it is gone.
pub async fn response(app: &App, actor: Actor<'_>, delivery: Stored<Delivery>, attempt: usize) -> Result<()> {
    let erase = |delivery: &mut Delivery| {
        let Some(attempt) = delivery.attempts.get_mut(attempt) else { return false };
        (attempt.response, attempt.location) = (Some("EXPUNGED".to_owned()), None);
        true
    };
    let seq = delivery.event.seq;
    deliveries::update(app, &actor.tenant.reference(), By::Caller, delivery, erase).await?;
    answers::erase_about(app, actor.generation(), seq).await
}

/// Puts all that the tenant holds out of reach at once, or with `drain` stops it taking new work. Either
/// way a job does the rest.
pub async fn tenant(app: &App, actor: Actor<'_>, drain: bool) -> Result<Job> {
    tenant::check_not_reserved(&actor.tenant.id)?;
    let tenant = actor.tenant.reference();
    let mut contention = Contention::default();
    loop {
        let mut job = jobs::new(app, &tenant, Work::Purge(Purge::default()));
        let change = match tenants::stored(app, &tenant).await? {
            None => {
                (job.status, job.work, job.finished_at) = (JobStatus::Done, None, Some(app.now()));
                Vec::new()
            }
            Some(old) if drain => {
                check_none_is_paused(app, &tenant).await?;
                job.work = Some(Work::Drain(Drain::CloseLog));
                vec![tenants::start_draining(app, &old)]
            }
            Some(old) => tenants::delete(&old),
        };
        if table::commit(app, [jobs::start(app, &job)].into_iter().chain(change).collect()).await? {
            return Ok(job);
        }
        contention.pause(app).await?;
    }
}

async fn check_none_is_paused(app: &App, tenant: &TenantRef) -> Result<()> {
    match webhooks::list(app, tenant.generation).await?.iter().find(|webhook| webhook.is_paused()) {
        Some(paused) => {
            let detail = format!("drain: the webhook {} is paused; resume or delete it first", paused.id);
            Err(Error::refused(409, "webhook_paused", detail))
        }
        None => Ok(()),
    }
}

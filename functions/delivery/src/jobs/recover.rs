//! Recover walks a webhook's waiting retries, then its failures, then the log. Resume needs only the log.

use std::slice;
use std::time::Duration;

use hookwell_shared::actions::resend::retry_now;
use hookwell_shared::domain::backlog::Section;
use hookwell_shared::domain::delivery::{Delivery, Ending, Origin, Status};
use hookwell_shared::domain::event::Event;
use hookwell_shared::domain::ids::DeliveryKey;
use hookwell_shared::domain::job::{Bound, Choice, Job, Recovery, Scope, Stage, Work};
use hookwell_shared::domain::tenant::Tenant;
use hookwell_shared::domain::webhook::Webhook;
use hookwell_shared::store::deliveries::{self, By, History};
use hookwell_shared::store::log::{self, Logged};
use hookwell_shared::store::matching::{self, Rule};
use hookwell_shared::store::resends::{self, MAX_RESENDS};
use hookwell_shared::store::table::Contention;
use hookwell_shared::store::{Stored, listing, runners, table, tenants, webhooks};
use hookwell_shared::time::CLOCK_TOLERANCE;
use hookwell_shared::{App, Result, mark};

use super::step::{self, PAGE, Step};
use crate::admit;

pub async fn step(app: &App, job: &Job, recovery: Recovery) -> Result<Step> {
    let Some(tenant) = tenants::living(app, &job.tenant).await? else { return Ok(Step::done()) };
    let Some(webhook) = webhooks::living(app, tenant.generation, &recovery.webhook).await? else {
        return Ok(Step::done());
    };
    let walk = Walk { app, job, recovery: &recovery, tenant: &tenant, webhook: &webhook };

    let mut wait = Default::default();
    let (taken, next) = match recovery.stage {
        Stage::Pending { before } => {
            let (retries, before) = walk.page(Status::Pending, before).await?;
            let taken =
                table::concurrently(retries.into_iter().map(|(it, _)| walk.retry_now(it)).collect()).await?;
            (taken, Some(if before.is_some() { Stage::Pending { before } } else { Stage::Failed { before } }))
        }
        Stage::Failed { before } => {
            let (failures, before) = walk.page(Status::Failed, before).await?;
            let resending = failures.iter().map(|(failure, logged)| walk.resend(logged, Some(failure.key)));
            let taken = table::concurrently(resending.collect()).await?;
            (taken, if before.is_some() { Some(Stage::Failed { before }) } else { walk.log_range().await? })
        }
        Stage::Log { after, mut until } => {
            if matches!(recovery.scope, Scope::Missed { .. }) {
                // It missed the events up to where the resume took effect, which its caller could not know.
                until = until.max(webhook.matching.after.unwrap_or(0));
            }
            let mut page = log::read(app, walk.tenant, after, PAGE).await?;
            page.events.retain(|logged| logged.event.seq <= until);
            wait = step::wait_at(&page);
            (
                walk.send_owed(&page.events).await?,
                (page.next < until).then_some(Stage::Log { after: page.next, until }),
            )
        }
    };
    if !taken.is_empty() && !recovery.dry_run {
        runners::wake(app, &job.tenant, &recovery.webhook, app.now()).await?;
    }
    let found = taken.into_iter().filter(|is_taken| *is_taken).count() as u64;
    let rest = next.map(|stage| Work::Recover(Recovery { stage, ..recovery }));
    Ok(Step { rest, found, wait, writes: Vec::new() })
}

struct Walk<'a> {
    app: &'a App,
    job: &'a Job,
    recovery: &'a Recovery,
    tenant: &'a Tenant,
    webhook: &'a Webhook,
}

impl Walk<'_> {
    /// A page of the deliveries that the recovery takes, each with its event, and the cursor of the next.
    async fn page(
        &self,
        status: Status,
        before: Option<DeliveryKey>,
    ) -> Result<(Vec<(Stored<Delivery>, Logged)>, Option<DeliveryKey>)> {
        let (app, generation) = (self.app, self.tenant.generation);
        let mut page =
            listing::page(app, generation, &[self.webhook.number], Some(status), before, PAGE).await?;
        page.deliveries
            .retain(|it| !it.event.is_test() && (status == Status::Failed || !it.attempts.is_empty()));
        let seqs: Vec<_> = page.deliveries.iter().map(|delivery| delivery.event.seq).collect();
        let events = log::get_all(app, generation, &seqs).await?;
        // Only a caller who gives `since` asks for the webhook as it is now.
        let events: Vec<_> = match &self.recovery.scope {
            Scope::Chosen(choice) if choice.since.is_some() && status == Status::Failed => {
                self.matches(&events, Rule::AsNow).await?
            }
            _ => events.iter().collect(),
        };
        let with_event = |delivery: Stored<Delivery>| {
            let logged = *events.iter().find(|logged| logged.event.seq == delivery.event.seq)?;
            self.takes(&logged.event, &delivery).then(|| (delivery, logged.clone()))
        };
        Ok((page.deliveries.into_iter().filter_map(with_event).collect(), page.next))
    }

    async fn matches<'e>(&'e self, events: &'e [Logged], rule: Rule) -> Result<Vec<&'e Logged>> {
        let found =
            matching::matches(self.app, self.tenant.generation, events, slice::from_ref(self.webhook), rule);
        Ok(found.await?.into_iter().map(|(logged, _)| logged).collect())
    }

    /// Whether it takes an event whose latest delivery has failed, for good or so far.
    fn takes(&self, event: &Event, latest: &Delivery) -> bool {
        // One that has been tried since the caller asked needs no further attempt.
        let since_asked = self.job.created_at + Duration::from_millis(1)..self.app.now() + CLOCK_TOLERANCE;
        let is_tried_since = latest.attempts.last().is_some_and(|attempt| since_asked.contains(&attempt.at));
        let is_chosen = match &self.recovery.scope {
            Scope::Chosen(choice) => choice.takes(event, Some(latest.updated_at)),
            Scope::Missed { failed_from, .. } => failed_from.is_some_and(|from| latest.updated_at >= from),
        };
        is_chosen && !is_tried_since && latest.ending != Some(Ending::Cancelled)
    }

    async fn retry_now(&self, retry: Stored<Delivery>) -> Result<bool> {
        if !self.recovery.dry_run {
            let hurry = |delivery: &mut Delivery| retry_now(self.app, self.webhook, delivery);
            deliveries::update(self.app, &self.job.tenant, By::Worker, retry, hurry).await?;
        }
        Ok(true)
    }

    /// The part of the log in which events may never have been sent. `None` if it takes none of those.
    async fn log_range(&self) -> Result<Option<Stage>> {
        let (app, generation) = (self.app, self.tenant.generation);
        let Scope::Chosen(choice @ Choice { since: Some(since), .. }) = &self.recovery.scope else {
            return Ok(None);
        };
        let after = match *since {
            Bound::Seq(seq) => seq,
            Bound::Time(time) => log::last_before(app, generation, time).await?,
        };
        let mut until = choice.until_seq;
        if let Some(time) = choice.until_time {
            until = until.min(log::last_before(app, generation, time + 2 * log::TIME_DISORDER).await?);
        }
        Ok(Some(Stage::Log { after: after.max(self.webhook.created_seq), until }))
    }

    /// Sends the events that were never sent, and those that failed.
    async fn send_owed(&self, events: &[Logged]) -> Result<Vec<bool>> {
        let first_key = |logged: &Logged| logged.event.delivery_key(self.webhook.number);
        let keys: Vec<_> = events.iter().map(first_key).collect();
        let firsts = deliveries::get_all(self.app, self.tenant.generation, &keys).await?;
        let (rule, choice) = match &self.recovery.scope {
            Scope::Chosen(choice) => (Rule::AsNow, Some(choice)),
            Scope::Missed { last_version, .. } => (Rule::Resumed { last_version: *last_version }, None),
        };
        let mut matches = self.matches(events, rule).await?;
        matches.retain(|logged| choice.is_none_or(|choice| choice.takes(&logged.event, None)));

        let is_owed = |logged: &&Logged| {
            let is_match = matches.iter().any(|it| it.event.seq == logged.event.seq);
            match firsts.iter().find(|first| first.key == first_key(logged)) {
                None => is_match,
                Some(first) if first.is_pending() => self.was_stopped(),
                // Recover has taken failures from the index, but that can be behind. A dry run would count them twice.
                Some(first) => {
                    first.status == Status::Failed && (choice.is_none() || is_match && !self.recovery.dry_run)
                }
            }
        };
        table::concurrently(events.iter().filter(is_owed).map(|logged| self.resend(logged, None)).collect())
            .await
    }

    /// Gives the event a new delivery if it is owed one, and says whether it was. With `met`, it does so
    /// only if that is its latest delivery, so that no event is counted twice.
    async fn resend(&self, logged: &Logged, met: Option<DeliveryKey>) -> Result<bool> {
        let mut contention = Contention::default();
        loop {
            if let Some(was_owed) = self.try_resend(logged, met).await? {
                return Ok(was_owed);
            }
            mark!("a recovery races another for an event");
            contention.pause(self.app).await?;
        }
    }

    /// `None` if another has written the event's next delivery first.
    async fn try_resend(&self, logged: &Logged, met: Option<DeliveryKey>) -> Result<Option<bool>> {
        let (app, generation) = (self.app, self.tenant.generation);
        let first = admit::first_delivery(app, self.webhook, logged);
        let History { deliveries: mut earlier, resends } =
            deliveries::history(app, generation, first.key).await?;
        if self.was_stopped()
            && let Some(latest) = earlier.pop()
        {
            earlier.push(self.fence(latest).await?);
        }
        let is_owed = earlier.last().is_none_or(|latest| {
            met.is_none_or(|met| met == latest.key) && self.takes(&logged.event, latest)
        }) && earlier.iter().all(|delivery| delivery.status == Status::Failed)
            && !logged.erased
            && !logged.has_expired(app)
            && resends.len() < MAX_RESENDS
            && resends.iter().all(|resend| resend.recovery != Some(self.job.id));
        // A resend can be seen before the delivery that was written with it.
        let is_whole =
            resends.last().is_none_or(|resend| earlier.iter().any(|delivery| delivery.key == resend.key));
        if !is_owed || !is_whole || self.recovery.dry_run {
            return Ok(Some(is_owed && is_whole));
        }

        // Under the first delivery's own key, a late message from fan-out cannot send it too.
        let mut delivery = Delivery { origin: Origin::Recovery, section: Some(Section::Sequence), ..first };
        if !earlier.is_empty() {
            delivery.redelivery_of = Some(delivery.key);
            delivery.key = DeliveryKey::extra(self.webhook.number, app.now(), app.random().bits(64));
        }
        let note = resends::add(app, generation, &delivery, resends.len(), Some(self.job.id));
        let unsaved = Stored::unsaved(delivery);
        let saved =
            deliveries::save(app, &self.job.tenant, unsaved.before(), unsaved.value, vec![note]).await?;
        Ok(saved.map(|_| true))
    }

    /// A worker that read the webhook while it was inactive may be about to fail a pending delivery. Saving
    /// it anew makes that write miss its condition. Returns the delivery as it then is.
    async fn fence(&self, delivery: Stored<Delivery>) -> Result<Stored<Delivery>> {
        let saving =
            deliveries::update(self.app, &self.job.tenant, By::Worker, delivery, |it| it.is_pending());
        Ok(saving.await?.delivery)
    }

    fn was_stopped(&self) -> bool {
        matches!(self.recovery.scope, Scope::Missed { was_stopped: true, .. })
    }
}

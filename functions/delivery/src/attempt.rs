//! One attempt: claim the delivery, sign and send its request, and record what came of it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hookwell_shared::domain::decide::{self, Conditions};
use hookwell_shared::domain::delivery::{Attempt, Delivery, Ending};
use hookwell_shared::domain::health::Failed;
use hookwell_shared::domain::profile::{BodyTooLarge, Facts, Profile, Rendered};
use hookwell_shared::domain::retry::FailedAttempt;
use hookwell_shared::domain::secret::Secrets;
use hookwell_shared::store::deliveries::{self, By, Updated};
use hookwell_shared::store::table::Contention;
use hookwell_shared::store::{profiles, vault};
use hookwell_shared::time::Timestamp;
use hookwell_shared::{App, Error, Result, mark};

use crate::case::Case;
use crate::context::Context;
use crate::destination::{Failure, Outcome, Refusal, Request, Stage};
use crate::health;
use crate::room::Permit;

/// What a claim must have left after its request's timeout: time to record it, and room for clocks that differ.
const CLAIM_MARGIN: Duration = Duration::from_secs(15);
/// An outcome that is not recorded makes a duplicate, so it is worth a few tries.
const RECORD_TRIES: usize = 4;

/// A delivery that is this worker's to send, with all that its request needs.
pub struct Claimed {
    pub case: Case,
    profile: Arc<Profile>,
    secrets: Secrets,
    payload: Bytes,
    room: Permit,
}

/// A signed request, unless its body could not be made.
pub type Message = Result<Rendered, BodyTooLarge>;

pub struct Sent {
    at: Timestamp,
    pub took: Duration,
    outcome: Outcome,
}

/// All that can fail comes before the claim. `None` if the record has changed since it was loaded.
pub async fn claim(app: &App, mut case: Case, room: Permit) -> Result<Option<Box<Claimed>>> {
    let (generation, webhook) = (case.tenant.generation, &case.state.webhook);
    let profile = profiles::of(app, webhook).await?;
    let secrets = vault::open(app, generation, webhook).await?;
    let Some(event) = case.event.take() else { return Ok(None) };
    let Some(payload) = event.payload(app, generation).await? else {
        let ending = if event.has_expired(app) { Ending::EventExpired } else { Ending::EventErased };
        return Box::pin(case.end(app, ending)).await.map(|_| None);
    };
    let claim = |delivery: &mut Delivery| {
        if delivery.claim.replace(app.new_lease(app.new_token())).is_some() {
            mark!("a claim that ran out is taken over");
            delivery.claims_lost += 1;
        }
    };
    let Some(delivery) = case.save(app, claim).await? else {
        mark!("a claim is lost to another");
        return Ok(None);
    };
    let case = Case { delivery, event: Some(event), ..case };
    Ok(Some(Box::new(Claimed { case, profile, secrets, payload, room })))
}

impl Claimed {
    /// Gives the claim back with no request.
    pub async fn release(self, app: &App) -> Result<()> {
        mark!("a claim is given back");
        let Case { tenant, delivery, .. } = &self.case;
        let release =
            |current: &mut Delivery| current.claim.take_if(|it| Some(*it) == delivery.claim).is_some();
        deliveries::update(app, tenant, By::Worker, delivery.clone(), release).await.map(drop)
    }

    /// Gives up the payload, which the body now holds.
    pub fn sign(&mut self, app: &App) -> Result<Message> {
        let (Case { tenant, delivery, event, .. }, now) = (&self.case, app.now());
        let facts = Facts {
            tenant: &tenant.id,
            event: &delivery.event.name,
            event_id: &delivery.event.id,
            seq: delivery.event.seq,
            created_at: event.as_ref().map_or(delivery.key.created_at, |logged| logged.event.created_at),
            data: &std::mem::take(&mut self.payload),
            delivery_id: &delivery.key.id(tenant.generation).to_string(),
            webhook_id: &delivery.webhook_id,
            attempt: delivery.attempts.len() + 1,
            now,
        };
        match self.case.state.webhook.body(&self.profile, &facts) {
            Ok(body) => self.profile.sign(body, &facts, &self.secrets.signing_at(now)).map(Ok),
            Err(too_large) => Ok(Err(too_large)),
        }
    }

    pub async fn send(&self, context: &Context, message: Message) -> Result<Sent> {
        let (app, Self { case, profile, secrets, .. }) = (&*context.app, self);
        let (webhook, at) = (&case.state.webhook, app.now());
        if context.is_stopping() {
            return Err(Error::Stopping);
        }
        if deliveries::claimed_until(app, &case.delivery) < Some(at + webhook.timeout(profile) + CLAIM_MARGIN)
        {
            return Err(Error::Contended);
        }
        let Case { tenant, delivery, event, .. } = case;
        let traceparent = event.as_ref().and_then(|logged| logged.event.traceparent.as_deref());
        let request = Request { app, tenant, webhook, profile, secrets, delivery, traceparent, began_at: at };
        let outcome = match message {
            Ok(message) => context.destination(webhook).send(&request, message).await?,
            Err(too_large) => Failure::from(too_large).into(),
        };
        let sent = Sent { at, took: app.now().since(at), outcome };
        self.log(app, &sent);
        Ok(sent)
    }

    /// Health comes first, so that whoever sees a 410 or a 429 also sees what it did to the webhook.
    pub async fn record(self, app: &App, sent: Sent) -> Result<Updated> {
        let Case { tenant, state, delivery, .. } = &self.case;
        self.room.note_outcome(sent.outcome.status.is_some());
        let (attempt, failed) = self.judge(app, &sent);
        let mut conditions = state.conditions(false, app.now());
        if health::may_change(&state.health, failed, sent.took) {
            let noting = health::note_attempt(
                app,
                tenant,
                state,
                &self.profile,
                delivery.event.is_test(),
                failed,
                attempt.ended_at(),
            );
            conditions = Box::pin(noting).await.unwrap_or(conditions);
        }

        let record = |current: &mut Delivery| {
            let is_ours = current.claim == delivery.claim;
            if is_ours {
                current.schedule_ends_at = self.schedule_ends_at(sent.at);
                current.record(attempt.clone(), &state.webhook.url);
                file_retry(current, conditions, app.now());
            }
            is_ours
        };
        let mut contention = Contention::default();
        for tries in 1.. {
            match deliveries::update(app, tenant, By::Worker, delivery.clone(), record).await {
                // A try that seemed to fail may have taken it out of the backlog.
                Ok(updated) => {
                    return Ok(Updated { was_waiting: updated.was_waiting || tries > 1, ..updated });
                }
                Err(error) if tries == RECORD_TRIES => return Err(error),
                Err(_) => mark!("a record is tried again"),
            }
            contention.pause(app).await?;
        }
        Err(Error::Contended)
    }

    /// The end of a held retry's schedule. A success of its receiver, a restart or a request to retry now
    /// lifts it.
    fn schedule_ends_at(&self, attempted_at: Timestamp) -> Option<Timestamp> {
        let Case { state, delivery, .. } = &self.case;
        let is_still_failing = state.health.may_be_down(&state.webhook, attempted_at);
        delivery.schedule_ends_at.filter(|_| is_still_failing && !delivery.retry_now)
    }

    fn judge(&self, app: &App, sent @ Sent { at, took, outcome }: &Sent) -> (Attempt, Option<Failed>) {
        let (delivery, now) = (&self.case.delivery, *at + *took);
        let refusal = sent.refusal();
        let wait = refusal.retry_after;
        let could_pass = outcome.failure.as_ref().is_some_and(|it| !matches!(it.stage, Stage::Unsendable));
        let may_retry = could_pass && !refusal.is_gone && !delivery.event.is_test();
        let next_at = may_retry.then(|| self.next_attempt(app, *at, now, outcome.status, wait)).flatten();
        let first_failure = delivery.attempts.first().map_or(now, Attempt::ended_at);
        let failed = outcome.failure.as_ref().map(|_| Failed {
            seq: delivery.event.seq,
            is_gone: refusal.is_gone,
            hold: refusal.hold(),
            final_since: next_at.is_none().then_some(first_failure),
        });
        let Outcome { status, response, location, headers, failure } = outcome.clone();
        let (duration_ms, error) = (took.as_millis() as u64, failure.map(|it| (it.code, it.message)));
        (
            Attempt { at: *at, duration_ms, url: None, location, status, response, error, headers, next_at },
            failed,
        )
    }

    fn next_attempt(
        &self,
        app: &App,
        at: Timestamp,
        now: Timestamp,
        status: Option<u16>,
        retry_after: Option<Duration>,
    ) -> Option<Timestamp> {
        let (webhook, delivery) = (&self.case.state.webhook, &self.case.delivery);
        let next = webhook.retry(&self.profile).next_attempt(FailedAttempt {
            attempts: delivery.attempts.len() + 1,
            started_at: delivery.started_at(webhook.paused_in_all(at), at),
            now,
            status,
            retry_after,
            jitter: app.random().fraction(),
        })?;
        match self.schedule_ends_at(at) {
            Some(last) => (at < last).then(|| next.min(last).max(now + retry_after.unwrap_or_default())),
            None => Some(next),
        }
    }

    fn log(&self, app: &App, Sent { took, outcome, .. }: &Sent) {
        let (Case { tenant, delivery, .. }, failure) = (&self.case, outcome.failure.as_ref());
        if failure.is_none() { &app.metrics.attempts_succeeded } else { &app.metrics.attempts_failed }.add(1);
        tracing::info!(
            tenant = tenant.id,
            webhook = delivery.webhook_id,
            delivery = %delivery.key.id(tenant.generation),
            seq = delivery.event.seq,
            attempt = delivery.attempts.len() + 1,
            status = outcome.status,
            error = failure.map(|failure| &failure.message),
            failed = failure.map(|failure| failure.stage.name()),
            ms = took.as_millis() as u64,
            "attempt"
        );
    }
}

impl Sent {
    pub fn refusal(&self) -> Refusal {
        match &self.outcome.failure {
            Some(Failure { stage: Stage::After(refusal), .. }) => *refusal,
            _ => Refusal::default(),
        }
    }

    pub fn succeeded(&self) -> bool {
        self.outcome.failure.is_none()
    }
}

fn file_retry(delivery: &mut Delivery, conditions: Conditions, now: Timestamp) {
    if delivery.is_pending() {
        (delivery.round, delivery.section) = (conditions.round, None);
        delivery.section = decide::section_for(&delivery.entry(), conditions, now);
    }
}

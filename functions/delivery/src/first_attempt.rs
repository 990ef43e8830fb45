//! The message from fan-out: load, decide, claim, send, record. A delivery that cannot go at once, or
//! does not succeed, is left to its webhook's runner.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, join, select};
use hookwell_shared::domain::backlog::Section;
use hookwell_shared::domain::decide::{Action, Details, decide};
use hookwell_shared::domain::delivery::{Delivery, Ending};
use hookwell_shared::domain::health::SLOW_FROM;
use hookwell_shared::domain::task::{DeliveryRef, Envelope};
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::store::deliveries::{self, By, Updated};
use hookwell_shared::store::table::{Contention, Fetched};
use hookwell_shared::store::webhook_state::WebhookState;
use hookwell_shared::store::{Stored, runners};
use hookwell_shared::time::Timestamp;
use hookwell_shared::{App, Result, mark, work};

use crate::attempt::{self, Claimed};
use crate::case::Case;
use crate::context::Context;
use crate::health;

/// How long a test waits when the process has no room for it.
const WAIT_FOR_ROOM: Duration = Duration::from_millis(250);

/// What is left to do for a message.
enum Next {
    Nothing,
    WakeRunner(Timestamp),
    /// Queue the message again for then.
    ComeAgain(Timestamp),
    /// Its record or its webhook has changed since it was loaded.
    Reload,
}

pub async fn deliver(
    context: &Context,
    envelope: &Envelope,
    named: &DeliveryRef,
    mut fetched: Option<&Fetched>,
) -> Result<()> {
    let (app, tenant) = (&*context.app, &envelope.tenant);
    let mut contention = Contention::default();
    loop {
        let case = match fetched.take() {
            Some(fetched) => Case::within(app, fetched, tenant, named).await?,
            None => Box::pin(Case::load(app, tenant, named)).await?,
        };
        let Some(case) = case.filter(|case| case.delivery.is_pending()) else { return Ok(()) };
        match act_on(context, case).await? {
            Next::Nothing => return Ok(()),
            Next::WakeRunner(due) => {
                return Box::pin(runners::wake(app, tenant, &named.webhook(), due)).await;
            }
            Next::ComeAgain(at) => return Box::pin(work::send(app, [envelope.clone().due(at)])).await,
            Next::Reload => contention.pause(app).await?,
        }
    }
}

async fn act_on(context: &Context, case: Case) -> Result<Next> {
    let app = &*context.app;
    if case.delivery.section.is_some() {
        mark!("a message finds its delivery in the backlog");
        // Whoever put it there may have died before waking the runner.
        return Ok(Next::WakeRunner(app.now()));
    }
    let permit = match case.delivery.event.is_test() {
        true => context.room.reserve_for_test(&case.state, case.delivery.payload_bytes),
        false => context.room.reserve(&case.state, case.delivery.payload_bytes),
    };
    let mut conditions = case.state.conditions(false, app.now());
    conditions.needs_runner |= permit.is_none();
    Ok(match (case.decide(app, conditions), permit) {
        (Action::Send, Some(permit)) => match Box::pin(attempt::claim(app, case, permit)).await? {
            Some(claimed) => attempt(context, claimed).await?,
            None => Next::Reload,
        },
        (Action::Send, None) => Next::ComeAgain(app.now() + WAIT_FOR_ROOM),
        (Action::File(section), _) => match Box::pin(case.file(app, section)).await? {
            Some(filed) if conditions.is_held() => Next::WakeRunner(hold_ends_at(app, &case, &filed).await?),
            Some(_) => Next::WakeRunner(app.now()),
            None => Next::Reload,
        },
        (Action::End(ending), _) => {
            Box::pin(case.end(app, ending)).await?.map_or(Next::Reload, |_| Next::Nothing)
        }
        (Action::Wait(claimed_until), _) => {
            mark!("a message meets a live claim");
            Next::ComeAgain(claimed_until)
        }
    })
}

/// Spares the runner a run for each event of a held webhook. The webhook is read again, since a runner that
/// saw the hold lifted before the delivery was filed has gone back to sleep.
async fn hold_ends_at(app: &App, case: &Case, filed: &Delivery) -> Result<Timestamp> {
    let state = Box::pin(WebhookState::load(app, &case.tenant, &filed.webhook())).await?;
    let decide = |state: WebhookState| {
        decide(&filed.entry(), Details::default(), state.conditions(false, app.now()), app.now())
    };
    Ok(if let Some(Action::Wait(until)) = state.map(decide) { until } else { app.now() })
}

async fn attempt(context: &Context, mut claimed: Box<Claimed>) -> Result<Next> {
    let app = &*context.app;
    let message = claimed.sign(app)?;
    let sent = match select(pin!(claimed.send(context, message)), app.ports.clock.sleep(SLOW_FROM)).await {
        Either::Left((sent, _)) => sent,
        Either::Right(((), sending)) => join(sending, Box::pin(note_hanging(app, &claimed.case))).await.0,
    }?;
    let is_hold = sent.refusal().hold().is_some();
    let Updated { delivery, was_waiting } = Box::pin(claimed.record(app, sent)).await?;
    let retry = delivery.entry();
    Ok(match () {
        // The runner may have been waiting for this very request, and it has to see a hold to pace what follows.
        () if was_waiting || is_hold => Next::WakeRunner(app.now()),
        () if retry.section.is_none() => Next::Nothing,
        () if retry.is_due(retry.round, app.now()) => Next::WakeRunner(app.now()),
        () => Next::WakeRunner(retry.due()),
    })
}

/// Later deliveries then go to the runner, which counts this one. It also shows as pending from now on.
async fn note_hanging(app: &App, case: &Case) {
    mark!("a first attempt hangs");
    if case.delivery.event.is_test() {
        return;
    }
    let file = |delivery: &mut Delivery| {
        let is_ours = delivery.claim == case.delivery.claim && delivery.section.is_none();
        is_ours.then(|| delivery.section = Some(Section::Sequence)).is_some()
    };
    let filing = deliveries::update(app, &case.tenant, By::Worker, case.delivery.clone(), file);
    if let ((), Err(error)) =
        join(health::set_slow(app, &case.tenant, &case.state.webhook, true), filing).await
    {
        app.report(&error);
    }
}

/// Reads as little as it can, since something that the delivery needs may be unreadable.
pub async fn give_up(app: &App, tenant: &TenantRef, named: &DeliveryRef) -> Result<()> {
    mark!("a first attempt is given up");
    let mut first = Delivery::new(named.key, &named.webhook_id, "", named.event.clone(), app.now());
    match Case::load(app, tenant, named).await {
        Ok(None) => return Ok(()),
        Ok(Some(case)) => {
            health::note_unsent(app, tenant, &case.state, named.event.seq).await?;
            first = case.delivery.value;
        }
        Err(error) => app.report(&error),
    }
    let current = deliveries::get(app, tenant.generation, named.key).await?.unwrap_or(Stored::unsaved(first));
    let end = |delivery: &mut Delivery| {
        let is_ours = delivery.section.is_none()
            && deliveries::end_when_unclaimed(app, delivery, Ending::InternalError);
        // No message will come again to end one that is still claimed, so its runner has to.
        delivery.section = delivery.is_pending().then_some(Section::Sequence);
        is_ours
    };
    deliveries::update(app, tenant, By::Caller, current, end).await.map(drop)
}

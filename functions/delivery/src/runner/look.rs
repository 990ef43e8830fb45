//! What a runner reads before each round of decisions.

use std::slice;
use std::time::Duration;

use hookwell_shared::domain::backlog::{Entry, Section};
use hookwell_shared::domain::decide::Conditions;
use hookwell_shared::domain::health::DOWN_ABOVE_RETRIES;
use hookwell_shared::domain::ids::DeliveryKey;
use hookwell_shared::domain::runner::Progress;
use hookwell_shared::store::webhook_state::WebhookState;
use hookwell_shared::store::{backlog, deliveries, log, table};
use hookwell_shared::time::{CLOCK_TOLERANCE, Timestamp};
use hookwell_shared::{Result, mark};

use super::plan::Heads;
use super::tasks::WebhookContext;
use crate::admit;

/// How many entries of each section are read, beside those that the runner has in hand.
pub const HEAD: usize = 32;
const LOG_PAGE: usize = 100;
/// A receiver that is down is tried with one held retry this often.
pub const PROBE_EVERY: Duration = Duration::from_secs(60);

pub struct Request {
    /// How many entries of each section the runner has in hand.
    pub busy: [usize; 4],
    /// Requests of others, to be checked for whether they have ended.
    pub elsewhere: Vec<DeliveryKey>,
    pub reads_log: bool,
}

pub struct Look {
    pub state: WebhookState,
    pub conditions: Conditions,
    pub heads: Heads,
    /// Each of `Request::elsewhere`, and until when it is claimed if it still is.
    pub checked: Vec<(DeliveryKey, Option<Timestamp>)>,
    /// The held retry that may go although its receiver is down.
    pub probe: Option<Entry>,
    pub cursor: u64,
    /// `None` if the log was not read.
    pub log: Option<LogAhead>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogAhead {
    Nothing,
    More,
    /// A publisher may still fill the next slot.
    Hole,
}

/// The webhook is read before its backlog, so all that a job had added by then is seen. `None` if the
/// tenant has been erased.
pub async fn look(of: WebhookContext<'_>, progress: &Progress, request: Request) -> Result<Option<Look>> {
    let (app, generation, number) = (&*of.context.app, of.tenant.generation, of.webhook.number);
    let Some(mut state) = WebhookState::load(app, of.tenant, of.webhook).await? else { return Ok(None) };
    let (mut cursor, mut ahead) = (progress.cursor.max(state.webhook.cursor_from), None);
    if request.reads_log && (state.webhook.ordered || is_unseen(&state, cursor)) {
        let page = log::read(app, &state.tenant, cursor, LOG_PAGE).await?;
        if !page.events.is_empty() {
            // Matching needs a webhook that was read after its events.
            let Some(again) = WebhookState::load(app, of.tenant, of.webhook).await? else { return Ok(None) };
            state = again;
            admit::events(app, of.tenant, &page.events, slice::from_ref(&state.webhook)).await?;
        }
        cursor = page.next;
        ahead = Some(match () {
            () if state.webhook.deleted && !is_unseen(&state, cursor) => LogAhead::Nothing,
            () if page.waiting => LogAhead::Hole,
            () if page.more() => LogAhead::More,
            () => LogAhead::Nothing,
        });
    }

    let others = deliveries::get_all(app, generation, &request.elsewhere).await?;
    let claimed_until = |key| deliveries::claimed_until(app, others.iter().find(|other| other.key == key)?);
    let checked = request.elsewhere.iter().map(|key| (*key, claimed_until(*key))).collect();
    let head = |section: Section| {
        backlog::head(app, generation, number, section, request.busy[section as usize] + HEAD)
    };
    let heads: Heads =
        table::concurrently(Section::ALL.map(head).into()).await?.try_into().unwrap_or_default();

    let [_, schedule, held, _] = &heads;
    let now = app.now();
    let is_down =
        state.health.may_be_down(&state.webhook, now) && schedule.len() + held.len() > DOWN_ABOVE_RETRIES;
    let conditions = state.conditions(is_down, now);
    let mut probe = None;
    if next_probe(progress, &heads, conditions, now).is_some_and(|at| at <= now) {
        mark!("a receiver that is down is probed");
        probe = backlog::least_recently_tried(app, generation, number).await?.or(held.first().copied());
    }
    Ok(Some(Look { state, conditions, heads, checked, probe, cursor, log: ahead }))
}

/// Events that were published just before a deletion still have to fail, and fan-out may not have seen them.
fn is_unseen(state: &WebhookState, cursor: u64) -> bool {
    state.webhook.deleted && !state.webhook.matching.had_begun_at(cursor + 1)
}

/// `None` unless retries are being held, by nothing but a receiver that is down.
pub fn next_probe(
    progress: &Progress,
    heads: &Heads,
    conditions: Conditions,
    now: Timestamp,
) -> Option<Timestamp> {
    let is_free = conditions.stopped.is_none() && !conditions.paused;
    let is_holding = conditions.is_down && is_free && !heads[Section::Held as usize].is_empty();
    let due = if progress.probed_at > now + CLOCK_TOLERANCE { now } else { progress.probed_at + PROBE_EVERY };
    is_holding.then(|| due.max(conditions.held_until.unwrap_or_default()))
}

//! One run: look at the backlog, start what may go, wait, and look again.

use std::time::Duration;

use hookwell_shared::domain::backlog::{Entry, Section};
use hookwell_shared::domain::decide::Conditions;
use hookwell_shared::domain::ids::WebhookRef;
use hookwell_shared::domain::lease::Token;
use hookwell_shared::domain::runner::{LEASE_TIME, Progress};
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::store::runners::{self, Run};
use hookwell_shared::store::webhook_state::WebhookState;
use hookwell_shared::time::Timestamp;
use hookwell_shared::{App, Result, mark, work};

use super::look::{self, LogAhead, Look};
use super::pacer::Pacer;
use super::plan::{Order, plan};
use super::ramp;
use super::tasks::{Busy, Snapshot, Tally, Tasks, WebhookContext};
use crate::context::Context;
use crate::health;

/// No request is made ready later in a run. With the longest attempt, this fits a Lambda invocation.
const RUN_TIME: Duration = Duration::from_secs(5);
/// How often a runner that is waiting for requests, for room or at a hole in the log looks again.
const POLL: Duration = Duration::from_millis(400);
const UPDATES_AT_ONCE: usize = 64;

pub async fn run(
    context: &Context,
    tenant: &TenantRef,
    webhook: &WebhookRef,
    alarm: Option<Token>,
) -> Result<()> {
    let app = &*context.app;
    let Some(mut lease) = Run::start(app, tenant, webhook, alarm).await? else { return Ok(()) };
    let pacer = Pacer::new(lease.progress().next_send_micros);
    let mut runner =
        Runner::new(WebhookContext { context, tenant, webhook, pacer: &pacer }, lease.progress().clone());

    let due = runner.work(&mut lease).await.unwrap_or_else(|error| {
        app.report(&error);
        runner.tasks.tally.errors += 1;
        Some(app.now() + runner.pause_after_error())
    });
    let handed_over = runner.hand_over(lease, due).await;

    // Its successor may be waiting for a place in the window, or have a retry to schedule.
    let (tasks, mut woken) = (&mut runner.tasks, Ok(()));
    loop {
        if tasks.collect().await {
            woken = woken.and(tasks.during(runners::wake(app, tenant, webhook, app.now())).await);
        } else if tasks.is_idle() {
            return handed_over.and(woken);
        } else {
            tasks.next_end().await;
        }
    }
}

struct Runner<'a> {
    of: WebhookContext<'a>,
    app: &'a App,
    tasks: Tasks<'a>,
    progress: Progress,
    started_at: Timestamp,
    /// As of the last look.
    state: Option<WebhookState>,
    is_erased: bool,
    reads_log: bool,
    /// When it last checked on others' requests.
    checked_at: Timestamp,
    /// As much of the tally as the ramp has counted.
    ramped: Tally,
}

/// When a runner has to look again, unless one of its tasks ends first.
#[derive(Clone, Copy, Default)]
struct Next {
    /// So soon that it is worth waiting for.
    soon: Option<Timestamp>,
    later: Option<Timestamp>,
}

impl Next {
    fn earliest(self) -> Option<Timestamp> {
        earliest([self.soon, self.later])
    }
}

fn earliest(times: impl IntoIterator<Item = Option<Timestamp>>) -> Option<Timestamp> {
    times.into_iter().flatten().min()
}

impl<'a> Runner<'a> {
    fn new(of: WebhookContext<'a>, progress: Progress) -> Self {
        let (app, mut tasks) = (&*of.context.app, Tasks::new(of));
        let (started_at, checked_at) = (app.now(), Timestamp::EPOCH);
        tasks.busy.extend(
            progress.open.iter().map(|(key, section)| (*key, (*section, Busy::Elsewhere(started_at)))),
        );
        Self {
            of,
            app,
            tasks,
            progress,
            started_at,
            state: None,
            is_erased: false,
            reads_log: true,
            checked_at,
            ramped: Tally::default(),
        }
    }

    /// Returns when the next run is due.
    async fn work(&mut self, lease: &mut Run) -> Result<Option<Timestamp>> {
        let (app, WebhookContext { context, tenant, webhook, .. }) = (self.app, self.of);
        if lease.clock_went_back
            && let Some(state) = WebhookState::load(app, tenant, webhook).await?
        {
            health::start_round(app, tenant, &state.webhook).await?;
        }
        let time = self.started_at..self.started_at + RUN_TIME;
        let mut used = 0;
        while time.contains(&app.now()) && !context.is_stopping() {
            let Some(slice) = self.next_slice(lease, used).await? else { break };
            self.tasks.collect().await;
            let request = self.request();
            let Some(look) = self.tasks.during(look::look(self.of, &self.progress, request)).await? else {
                self.is_erased = true;
                return Ok(None);
            };
            let taken_before = self.tasks.tally.taken_up;
            let next = self.act_on(look, slice);
            used = self.tasks.tally.taken_up - taken_before;
            if self.tasks.collect().await {
                continue;
            }
            if self.tasks.is_idle() && next.soon.is_none() {
                return Ok(next.later);
            }
            let until =
                earliest([next.earliest(), Some(app.now() + POLL), Some(time.end)]).unwrap_or_default();
            tokio::select! {
                biased;
                () = self.tasks.next_end() => {}
                () = app.ports.clock.sleep(until.since(app.now())) => {}
            }
        }
        Ok(Some(app.now()))
    }

    /// Keeps the lease however long the wait. `None` if it has been lost all the same.
    async fn next_slice(&mut self, lease: &mut Run, used: usize) -> Result<Option<usize>> {
        let mut slice = self.of.context.scheduler.next_slice(self.of.tenant.generation, used);
        loop {
            tokio::select! {
                biased;
                slice = self.tasks.during(&mut slice) => return Ok(Some(slice)),
                () = self.app.ports.clock.sleep(LEASE_TIME / 3) => {}
            }
            if !self.tasks.during(lease.renew(self.app)).await? {
                return Ok(None);
            }
        }
    }

    fn request(&mut self) -> look::Request {
        let (busy, now) = (&self.tasks.busy, self.app.now());
        let in_hand = |section| busy.values().filter(|(its, _)| *its == section).count();
        let mut elsewhere = Vec::new();
        if now >= self.checked_at + POLL {
            elsewhere.extend(
                busy.iter().filter(|(_, (_, it))| matches!(it, Busy::Elsewhere(_))).map(|(key, _)| *key),
            );
            self.checked_at = now;
        }
        look::Request { busy: Section::ALL.map(in_hand), elsewhere, reads_log: self.reads_log }
    }

    /// Takes up no more than `slice` deliveries to send, and as many to fail or move.
    fn act_on(&mut self, look: Look, slice: usize) -> Next {
        let Look { state, conditions, heads, checked, probe, cursor, log } = look;
        let now = self.app.now();
        for (key, claimed_until) in checked {
            match claimed_until {
                Some(until) => {
                    _ = self.tasks.busy.entry(key).and_modify(|(_, busy)| *busy = Busy::Elsewhere(until))
                }
                None => _ = self.tasks.busy.remove(&key),
            }
        }
        // An entry that is changing its section can be missing from both.
        let is_moving = self.tasks.count(|busy| busy == Busy::Updating) > 0;
        let order = Order { cursor, is_unsettled: is_moving || !state.webhook.recoveries.is_empty() };
        let is_busy = |key| self.tasks.busy.contains_key(&key);
        let mut plan = plan(&heads, is_busy, conditions, order, self.progress.last_turn, now);
        let probe = probe.filter(|probe| {
            !is_busy(probe.key) && plan.updates.iter().chain(&plan.ready).all(|it| it.key != probe.key)
        });
        plan.ready.splice(0..0, probe);

        self.set_pace(&state, conditions, !plan.ready.is_empty());
        self.progress.cursor = cursor;

        let snapshot = Snapshot {
            settings: state.webhook.condition,
            is_down: conditions.is_down,
            gives_up: self.troubled_for() >= work::GIVE_UP_AFTER,
            pause_after_error: self.pause_after_error(),
        };
        let room_for_updates =
            UPDATES_AT_ONCE.saturating_sub(self.tasks.count(|busy| busy == Busy::Updating));
        plan.updates
            .iter()
            .take(room_for_updates.min(slice))
            .for_each(|entry| self.tasks.start(*entry, snapshot, None));
        let mut next =
            Next { soon: self.give_turns(&state, &plan.ready, probe, snapshot, slice), later: plan.next };

        self.reads_log = log.map_or(self.reads_log, |ahead| ahead != LogAhead::Nothing) || plan.needs_log;
        match log {
            Some(LogAhead::Hole) => next.later = earliest([next.later, Some(now + POLL)]),
            _ if plan.needs_log || log == Some(LogAhead::More) => next.soon = Some(now),
            _ => {}
        }
        let probe_at = look::next_probe(&self.progress, &heads, conditions, now).map(|at| at.max(now + POLL));
        let left_until = self.tasks.busy.values().map(|(_, busy)| busy.until());
        next.later = earliest(left_until.chain([next.later, probe_at]));
        self.state = Some(state);
        next
    }

    fn set_pace(&mut self, state: &WebhookState, conditions: Conditions, has_ready: bool) {
        let (tally, progress) = (self.tasks.tally, &mut self.progress);
        let since = ramp::Since {
            has_new_round: conditions.round != progress.round,
            is_failing: state.health.may_be_down(&state.webhook, self.app.now()),
            attempts: tally.attempts - self.ramped.attempts,
            successes: tally.succeeded - self.ramped.succeeded,
        };
        let has_backlog = has_ready || self.tasks.count(|busy| busy == Busy::Preparing) > 0;
        progress.ramp = ramp::advance(progress.ramp, conditions, since, has_backlog);
        (progress.round, self.ramped) = (conditions.round, tally);
        let rate = state.rate_limit().into_iter().chain(progress.ramp.map(ramp::rate)).min();
        self.of.pacer.set(rate, conditions.is_held() || conditions.stopped.is_some());
    }

    /// Starts as many as the window, the pace and the room allow. Returns when more might start.
    fn give_turns(
        &mut self,
        state: &WebhookState,
        ready: &[Entry],
        probe: Option<Entry>,
        snapshot: Snapshot,
        slice: usize,
    ) -> Option<Timestamp> {
        let (context, now) = (self.of.context, self.app.now());
        let places = state.webhook.window().saturating_sub(self.tasks.count(|busy| busy != Busy::Updating));
        let (turns, next_turn) = self.of.pacer.turns(now, self.tasks.count(|busy| busy == Busy::Preparing));
        for (started, entry) in ready.iter().enumerate() {
            if started == slice || context.is_stopping() {
                return Some(now);
            }
            if started == places {
                return None;
            }
            if started == turns {
                return Some(next_turn);
            }
            let Some(room) = context.room.reserve(state, entry.payload_bytes) else {
                return Some(now + POLL);
            };
            let is_probe = Some(*entry) == probe;
            if is_probe {
                self.progress.probed_at = now;
            }
            self.progress.last_turn = entry.section;
            self.tasks.start(
                *entry,
                Snapshot { is_down: snapshot.is_down && !is_probe, ..snapshot },
                Some(room),
            );
        }
        // There may be more behind the heads that were read.
        (ready.len() >= look::HEAD / 2).then_some(now)
    }

    fn troubled_for(&self) -> Duration {
        self.progress.troubled_since.map_or(Duration::ZERO, |since| self.progress.started_at.since(since))
    }

    fn pause_after_error(&self) -> Duration {
        work::pause_after_error(self.troubled_for())
    }

    /// Lets go of the lease once only open requests are left, since the next runner knows of nothing else.
    async fn hand_over(&mut self, lease: Run, due: Option<Timestamp>) -> Result<()> {
        let (app, tenant) = (self.app, self.of.tenant);
        while self.tasks.has_unstarted() {
            self.tasks.advance().await;
        }
        let has_news = self.tasks.collect().await;
        if self.is_erased {
            return self.tasks.during(lease.forget(app)).await;
        }
        let tally = self.tasks.tally;
        if let Some(state) = &self.state
            && state.health.slow
            && tally.requests > 0
            && tally.quick * 10 >= tally.requests * 9
        {
            mark!("a slow receiver is quick again");
            self.tasks.during(health::set_slow(app, tenant, &state.webhook, false)).await;
        }

        let mut progress = std::mem::take(&mut self.progress);
        let open = self
            .tasks
            .busy
            .iter()
            .filter(|(_, (_, busy))| matches!(busy, Busy::Sending | Busy::Elsewhere(_)));
        progress.open = open.map(|(key, (section, _))| (*key, *section)).collect();
        progress.next_send_micros = self.of.pacer.next_micros();
        progress.troubled_since = (tally.errors > 0).then(|| progress.troubled_since.unwrap_or(app.now()));
        let (due, is_deleted) =
            (has_news.then(|| app.now()).or(due), self.state.as_ref().is_some_and(|it| it.webhook.deleted));
        self.tasks.during(lease.finish(app, progress, due, is_deleted)).await
    }
}

//! The deliveries that a runner has in hand. Each is loaded, decided, claimed, sent and recorded, as a
//! first attempt is.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, poll};
use hookwell_shared::domain::backlog::{Entry, Section};
use hookwell_shared::domain::decide::Action;
use hookwell_shared::domain::delivery::Ending;
use hookwell_shared::domain::event::EventRef;
use hookwell_shared::domain::health::SLOW_FROM;
use hookwell_shared::domain::ids::{DeliveryKey, WebhookRef};
use hookwell_shared::domain::task::DeliveryRef;
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::ports::Condition;
use hookwell_shared::store::{deliveries, layout};
use hookwell_shared::time::Timestamp;
use hookwell_shared::{Result, mark};

use super::pacer::Pacer;
use crate::attempt::{self, Claimed};
use crate::case::Case;
use crate::context::Context;
use crate::room::Permit;

/// How long an entry is left alone after it has proved to be out of date.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// The webhook whose backlog it is, and what its deliveries share.
#[derive(Clone, Copy)]
pub struct WebhookContext<'a> {
    pub context: &'a Context,
    pub tenant: &'a TenantRef,
    pub webhook: &'a WebhookRef,
    pub pacer: &'a Pacer,
}

/// What the runner knew when it took an entry up.
#[derive(Clone, Copy)]
pub struct Snapshot {
    /// The version of the webhook's settings.
    pub settings: Condition,
    pub is_down: bool,
    /// Hookwell has been failing for so long that another error ends the delivery.
    pub gives_up: bool,
    /// How long the entry is left alone after an error.
    pub pause_after_error: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Busy {
    /// It is being failed or moved, which takes no request.
    Updating,
    /// It has a turn, and its request has not started.
    Preparing,
    Sending,
    /// Someone else has its claim, until then at the latest.
    Elsewhere(Timestamp),
    /// It is left alone until then.
    Resting(Timestamp),
}

impl Busy {
    /// `None` while a task of this runner has it.
    pub fn until(self) -> Option<Timestamp> {
        match self {
            Self::Elsewhere(until) | Self::Resting(until) => Some(until),
            Self::Updating | Self::Preparing | Self::Sending => None,
        }
    }
}

enum Step {
    Claimed(Box<Claimed>),
    Attempted {
        succeeded: bool,
        took: Duration,
    },
    /// Its record was changed without a request.
    Changed,
    Left(Busy),
    Error {
        pause: Duration,
    },
}

/// What has happened in this run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub taken_up: usize,
    pub requests: usize,
    pub quick: usize,
    /// Requests that have ended.
    pub attempts: u32,
    pub succeeded: u32,
    pub errors: usize,
}

pub struct Tasks<'a> {
    of: WebhookContext<'a>,
    running: FuturesUnordered<BoxFuture<'a, (DeliveryKey, Step)>>,
    /// They stay busy until `collect`, since a look that is under way may have read their old entries.
    ended: Vec<(DeliveryKey, Option<Busy>)>,
    pub busy: BTreeMap<DeliveryKey, (Section, Busy)>,
    pub tally: Tally,
}

impl<'a> Tasks<'a> {
    pub fn new(of: WebhookContext<'a>) -> Self {
        Self {
            of,
            running: FuturesUnordered::new(),
            ended: Vec::new(),
            busy: BTreeMap::new(),
            tally: Tally::default(),
        }
    }

    pub fn count(&self, is_counted: impl Fn(Busy) -> bool) -> usize {
        self.busy.values().filter(|(_, busy)| is_counted(*busy)).count()
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Whether any task may yet start a request or move an entry.
    pub fn has_unstarted(&self) -> bool {
        let has_ended = |key: &DeliveryKey| self.ended.iter().any(|(ended, _)| ended == key);
        self.busy
            .iter()
            .any(|(key, (_, busy))| matches!(busy, Busy::Preparing | Busy::Updating) && !has_ended(key))
    }

    /// Takes an entry up. Only with a `turn` may it be sent.
    pub fn start(&mut self, entry: Entry, snapshot: Snapshot, turn: Option<Permit>) {
        let (of, busy) = (self.of, if turn.is_some() { Busy::Preparing } else { Busy::Updating });
        self.tally.taken_up += 1;
        self.busy.insert(entry.key, (entry.section.unwrap_or(Section::Sequence), busy));
        self.push(entry.key, snapshot.pause_after_error, prepare(of, entry, snapshot, turn));
    }

    fn push(
        &mut self,
        key: DeliveryKey,
        pause: Duration,
        work: impl Future<Output = Result<Step>> + Send + 'a,
    ) {
        let app = &*self.of.context.app;
        let report = move |result: Result<_>| result.inspect_err(|error| app.report(error));
        self.running
            .push(work.map(move |result| (key, report(result).unwrap_or(Step::Error { pause }))).boxed());
    }

    /// Waits until a task has moved on. With none, that is for ever.
    pub async fn advance(&mut self) {
        let Some((key, step)) = self.running.next().await else { return std::future::pending().await };
        let context = self.of.context;
        let left = match step {
            Step::Claimed(claimed) => {
                self.busy.entry(key).and_modify(|(_, busy)| *busy = Busy::Sending);
                self.tally.requests += 1;
                return self.push(key, LOOK_AGAIN, send(context, claimed));
            }
            Step::Attempted { succeeded, took } => {
                self.tally.attempts += 1;
                self.tally.succeeded += u32::from(succeeded);
                self.tally.quick += usize::from(took < SLOW_FROM);
                None
            }
            Step::Changed => None,
            Step::Left(busy) => Some(busy),
            Step::Error { pause } => {
                self.tally.errors += 1;
                Some(Busy::Resting(context.app.now() + pause))
            }
        };
        self.ended.push((key, left));
    }

    /// Keeps the tasks going while `work` runs.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                output = &mut work => return output,
                () = self.advance() => {}
            }
        }
    }

    /// Waits until a task has ended.
    pub async fn next_end(&mut self) {
        while self.ended.is_empty() {
            self.advance().await;
        }
    }

    /// Frees the entries whose tasks have ended, or whose rest is over. Returns whether any task had ended.
    pub async fn collect(&mut self) -> bool {
        while poll!(pin!(self.advance())).is_ready() {}
        let (any, now) = (!self.ended.is_empty(), self.of.context.app.now());
        for (key, left) in self.ended.drain(..) {
            match left {
                Some(left) => _ = self.busy.entry(key).and_modify(|(_, busy)| *busy = left),
                None => _ = self.busy.remove(&key),
            }
        }
        self.busy.retain(|_, (_, busy)| !matches!(busy, Busy::Resting(until) if *until <= now));
        any
    }
}

async fn prepare(
    of: WebhookContext<'_>,
    entry: Entry,
    snapshot: Snapshot,
    turn: Option<Permit>,
) -> Result<Step> {
    let WebhookContext { context, tenant, webhook, pacer } = of;
    let (app, generation) = (&*context.app, tenant.generation);
    let out_of_date = || Step::Left(Busy::Resting(app.now() + LOOK_AGAIN));
    let changed = |saved: Option<_>| saved.map_or_else(out_of_date, |_| Step::Changed);

    let Some(case) = Case::load(app, tenant, &named(webhook, &entry)).await? else {
        return Ok(out_of_date());
    };
    if layout::entry(generation, &case.delivery.entry()) != layout::entry(generation, &entry) {
        mark!("an entry disagrees with its record");
        let record = Some(&case.delivery).filter(|delivery| delivery.is_saved());
        return deliveries::delete_stray_entry(app, generation, &entry, record).await.map(|()| out_of_date());
    }
    if case.state.webhook.condition != snapshot.settings {
        mark!("a webhook changes under its runner");
        return Ok(Step::Changed);
    }
    if let Some(until) = deliveries::claimed_until(app, &case.delivery) {
        mark!("a runner meets a live claim");
        return Ok(Step::Left(Busy::Elsewhere(until)));
    }

    match (case.decide(app, case.state.conditions(snapshot.is_down, app.now())), turn) {
        (Action::End(ending), _) => case.end(app, ending).await.map(changed),
        (Action::File(section), _) => case.file(app, section).await.map(changed),
        (Action::Send, Some(room)) => match attempt::claim(app, case, room).await {
            Ok(Some(claimed)) if pacer.wait_turn(app).await => Ok(Step::Claimed(claimed)),
            Ok(Some(claimed)) => claimed.release(app).await.map(|()| Step::Changed),
            Ok(None) => Ok(out_of_date()),
            Err(error) if snapshot.gives_up => give_up(of, &entry).await.and(Err(error)),
            Err(error) => Err(error),
        },
        (Action::Send, None) | (Action::Wait(_), _) => Ok(out_of_date()),
    }
}

async fn send(context: &Context, mut claimed: Box<Claimed>) -> Result<Step> {
    let message = claimed.sign(&context.app)?;
    let sent = claimed.send(context, message).await?;
    let step = Step::Attempted { succeeded: sent.succeeded(), took: sent.took };
    Box::pin(claimed.record(&context.app, sent)).await.map(|_| step)
}

async fn give_up(
    WebhookContext { context, tenant, webhook, .. }: WebhookContext<'_>,
    entry: &Entry,
) -> Result<()> {
    mark!("a runner gives a delivery up");
    let app = &*context.app;
    match Case::load(app, tenant, &named(webhook, entry)).await? {
        Some(case)
            if case.delivery.section.is_some()
                && deliveries::claimed_until(app, &case.delivery).is_none() =>
        {
            case.end(app, Ending::InternalError).await.map(drop)
        }
        _ => Ok(()),
    }
}

/// Enough to find its record, which has the rest. With no expiry, an event that is missing counts as expired.
fn named(webhook: &WebhookRef, entry: &Entry) -> DeliveryRef {
    let event =
        EventRef { seq: entry.seq, id: String::new(), name: String::new(), expires_at: Timestamp::EPOCH };
    DeliveryRef { webhook_id: webhook.id.clone(), key: entry.key, event }
}

//! Putting work on the queue and taking it off.

use std::time::Duration;

use crate::domain::task::{Envelope, Task};
use crate::domain::tenant::TenantRef;
use crate::ports::{Lane, Message, Received};
use crate::time::Timestamp;
use crate::{App, Error, Result, mark};

/// Work that has failed inside Hookwell for this long is given up.
pub const GIVE_UP_AFTER: Duration = Duration::from_secs(2 * 3600);
/// SQS's limit, kept everywhere so that an alarm which has been replaced soon dies.
const LONGEST_DELAY: Duration = Duration::from_secs(900);
const REDRIVE_DELAY: Duration = Duration::from_secs(900);
const MAX_REDRIVES: u32 = (GIVE_UP_AFTER.as_secs() / REDRIVE_DELAY.as_secs()) as u32;

pub fn envelope(app: &App, tenant: &TenantRef, task: Task) -> Envelope {
    Envelope::new(tenant, task, app.new_token())
}

/// Queues a task for now.
pub async fn queue(app: &App, tenant: &TenantRef, task: Task) -> Result<()> {
    send(app, [envelope(app, tenant, task)]).await
}

pub async fn send(app: &App, envelopes: impl IntoIterator<Item = Envelope>) -> Result<()> {
    let now = app.now();
    let to_message = |mut envelope: Envelope| {
        let delay = envelope.not_before.since(now).min(LONGEST_DELAY);
        (envelope.not_before, envelope.queued_at) =
            if delay.is_zero() { Default::default() } else { (envelope.not_before, now) };
        let body = serde_json::to_string(&envelope).expect("an envelope serializes");
        Message { lane: lane(&envelope), group: group(&envelope), delay, body }
    };
    let messages: Vec<_> = envelopes.into_iter().map(to_message).collect();
    if !messages.is_empty() {
        app.ports.queue.send(messages).await?;
    }
    Ok(())
}

/// Since when work has been failing. It is tried each minute, so an hour without a try starts the count
/// again: a clock that jumps ahead must not have it given up.
pub fn troubled_since(since: Option<Timestamp>, last_try: Timestamp, now: Timestamp) -> Option<Timestamp> {
    since.filter(|_| now.since(last_try) < Duration::from_secs(3600))
}

/// The longer work has been failing, the longer it waits.
pub fn pause_after_error(troubled_for: Duration) -> Duration {
    troubled_for.clamp(Duration::from_secs(1), Duration::from_secs(60))
}

fn lane(envelope: &Envelope) -> Lane {
    match envelope.task {
        Task::Deliver(_) | Task::Heartbeat {} => Lane::First,
        Task::Run { .. } | Task::Changed { .. } | Task::Step { .. } | Task::Format1(_) => Lane::Retry,
        Task::Push { .. } | Task::HangUp { .. } => Lane::Stream,
    }
}

fn group(envelope: &Envelope) -> String {
    let generation = envelope.tenant.generation;
    match &envelope.task {
        Task::Deliver(delivery) => format!("{generation}/{}", delivery.key.webhook),
        Task::Run { webhook, .. } | Task::Changed { webhook } => format!("{generation}/{}", webhook.number),
        _ => generation.to_string(),
    }
}

pub enum Intake {
    Ready(Envelope),
    /// It has failed in every redrive. End what it stands for.
    Exhausted(Envelope),
    /// Queue it again as it is.
    Early(Envelope),
    /// It is beyond help.
    Dropped,
}

/// Reads a message, and makes a dead letter wait before it is driven again.
pub fn intake(app: &App, received: &Received) -> Result<Intake> {
    if received.dead_letter {
        app.metrics.dead_letters.add(1);
    }
    let envelope: Envelope = match serde_json::from_str(&received.body) {
        Ok(envelope) => envelope,
        Err(error) if received.dead_letter => {
            tracing::error!(%error, "dropped an unreadable message; run `hookwell repair`");
            return Ok(Intake::Dropped);
        }
        Err(error) => return Err(Error::Unreadable(format!("a queue message: {error}"))),
    };
    Ok(match received.dead_letter {
        true if envelope.redrives >= MAX_REDRIVES => Intake::Exhausted(envelope),
        true => {
            mark!("a dead letter is driven again");
            Intake::Early(
                Envelope { redrives: envelope.redrives + 1, ..envelope }.due(app.now() + REDRIVE_DELAY),
            )
        }
        false if envelope.is_early(app.now()) => Intake::Early(envelope),
        false => Intake::Ready(envelope),
    })
}

/// Logs each error, and returns where they are.
pub fn failures(app: &App, results: impl IntoIterator<Item = Result<()>>) -> Vec<usize> {
    let report = |(index, result): (usize, Result<()>)| {
        result.inspect_err(|error| app.report(error)).err().map(|_| index)
    };
    results.into_iter().enumerate().filter_map(report).collect()
}

//! What goes wrong in a run, how often, and until when.

use std::collections::BTreeMap;
use std::time::Duration;

use hookwell_shared::time::Timestamp;

use crate::dice::Dice;
use crate::shape::{Shape, Size};
use crate::spans::{NEVER, Span, overlap, seconds};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The invocation dies just before or just after a port call.
    Crash,
    /// A call is refused, and does nothing.
    Throttle,
    /// A call takes seconds.
    Stall,
    /// A call does its work, and times out.
    LostAnswer,
    /// A write times out, and is applied afterwards.
    LateWrite,
    /// The adapter repeats a call that had succeeded: a condition fails, a counter adds twice.
    OwnRetry,
    /// A transaction keeps colliding until the adapter gives up.
    Conflict,
    /// A transaction's items appear over a second or two, and not over milliseconds.
    SlowCommit,
    StaleIndex,
    /// Only some messages of a batch are queued.
    PartialBatch,
    /// A stream record or a message comes twice.
    Repeat,
    /// A stream record or a message is overtaken.
    Reorder,
    /// An instance's clock is off by up to `MAX_SKEW` either way.
    Skew,
    KmsOutage,
    TableOutage,
    /// The table reads but does not write.
    WriteOutage,
    /// Writes of items hang until it is over. Counters still count.
    WriteStall,
    QueueOutage,
    /// Nothing reads the queue of first attempts.
    IdleQueue,
    /// Stream records and delivery messages vanish, which is what `repair` is for.
    Loss,
    /// Every clock goes back a minute, for good.
    ClockBack,
    /// Every clock is a day ahead for some seconds.
    ClockAhead,
}

use Fault::*;

pub const MAX_SKEW: Duration = seconds(3);
pub const LONGEST_INDEX_LAG: Duration = seconds(30);
/// How long after its timeout a write may still land.
pub const LATEST_WRITE: Duration = seconds(5);

/// Faults that strike single calls. Those with fewer chances to strike get higher odds.
pub const WEIGHTS: [(Fault, f64); 13] = [
    (Crash, 0.5),
    (Throttle, 1.0),
    (Stall, 1.0),
    (LostAnswer, 2.0),
    (LateWrite, 2.0),
    (OwnRetry, 3.0),
    (Conflict, 5.0),
    (SlowCommit, 20.0),
    (StaleIndex, 5.0),
    (PartialBatch, 4.0),
    (Repeat, 6.0),
    (Reorder, 5.0),
    (Skew, 100.0),
];

/// Faults that last, with the seconds that they may last. A run has one at most. 40 minutes make dead
/// letters, 80 outlast any wait of an hour, and 8 hours are more than Hookwell promises to ride out.
pub const EPISODES: [(Fault, &[u64]); 9] = [
    (KmsOutage, &[3, 100, 4800, 8 * 3600]),
    (TableOutage, &[3, 100, 2400]),
    (WriteOutage, &[3, 100, 2400]),
    (WriteStall, &[8, 15, 20]),
    (QueueOutage, &[3, 100, 2400]),
    (IdleQueue, &[100, 4800]),
    (Loss, &[3, 100]),
    (ClockBack, &[60]),
    (ClockAhead, &[8]),
];

impl Fault {
    /// Whether it can make work fail, so that it has to come again. The others only delay or repeat it.
    pub fn fails_work(self) -> bool {
        !matches!(self, Stall | SlowCommit | StaleIndex | Repeat | Reorder | Skew | IdleQueue)
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    odds: BTreeMap<Fault, f64>,
    until: Duration,
    episode: Option<(Fault, Span)>,
}

impl Plan {
    /// Each run has only some kinds of fault, since a frequent one would hide what a rare one does.
    pub fn draw(dice: &Dice, shape: &Shape) -> Self {
        let rate = dice.pick(&[0.001, 0.005, 0.02, 0.05]);
        let kinds = WEIGHTS.into_iter().filter(|_| dice.chance(0.5));
        let odds = kinds.map(|(fault, weight)| (fault, rate * weight)).collect();
        Self { odds, until: seconds(dice.pick(&[15, 100, 1500])), episode: draw_episode(dice, shape) }
    }

    /// By chance alone, too few runs would have Hookwell give a delivery up.
    pub fn without_kms_for_long() -> Self {
        let from = Duration::from_millis(100);
        Self { episode: Some((KmsOutage, from..from + seconds(8 * 3600))), ..Self::default() }
    }

    pub fn odds(&self, fault: Fault, now: Duration) -> f64 {
        match self.episode(fault) {
            Some(during) if during.contains(&now) => 1.0,
            _ if now < self.until => self.odds.get(&fault).copied().unwrap_or(0.0),
            _ => 0.0,
        }
    }

    pub fn episode(&self, fault: Fault) -> Option<Span> {
        self.episode.clone().filter(|(kind, _)| *kind == fault).map(|(_, during)| during)
    }

    pub fn calm_from(&self) -> Duration {
        self.episode.as_ref().map_or(self.until, |(_, during)| during.end.max(self.until))
    }

    /// The start of an outage so long that Hookwell may give deliveries up, or `NEVER`.
    pub fn hopeless_from(&self) -> Duration {
        let long = self.episode.as_ref().filter(|(_, during)| during.end - during.start > seconds(2 * 3600));
        long.map_or(NEVER, |(_, during)| during.start)
    }

    pub fn clock_step(&self) -> Option<(Fault, Span)> {
        self.episode.clone().filter(|(fault, _)| matches!(fault, ClockBack | ClockAhead))
    }

    pub fn clock_steps_in(&self, span: &Span) -> bool {
        self.clock_step().is_some_and(|(_, during)| overlap(&during, span))
    }

    /// What a clock reads now, if it read `start` at the start.
    pub fn clock(&self, start: Timestamp, now: Duration) -> Timestamp {
        match &self.episode {
            Some((ClockBack, during)) if now >= during.start => start + now - (during.end - during.start),
            Some((ClockAhead, during)) if during.contains(&now) => start + now + seconds(86_400),
            _ => start + now,
        }
    }
}

fn draw_episode(dice: &Dice, shape: &Shape) -> Option<(Fault, Span)> {
    // A burst of thousands is itself what makes a table slow.
    let is_overloaded = shape.size == Size::Thousands && dice.chance(0.7);
    let kinds = EPISODES.into_iter().filter(|(fault, _)| match fault {
        _ if is_overloaded => *fault == WriteStall,
        // Nothing can repair an event that has expired, and a clock that steps would blur when it did.
        Loss | ClockBack | ClockAhead => !shape.has_expiry(),
        _ => true,
    });
    let (fault, lengths) = dice.pick(&kinds.collect::<Vec<_>>());
    let from = if is_overloaded { shape.burst_at - dice.millis(0..=1000) } else { dice.millis(0..=10_000) };
    (is_overloaded || dice.chance(0.35)).then(|| (fault, from..from + seconds(dice.pick(lengths))))
}

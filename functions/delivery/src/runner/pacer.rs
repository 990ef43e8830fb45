//! Spacing requests evenly, so that no second holds more than the rate allows.

use std::time::Duration;

use hookwell_shared::App;
use hookwell_shared::time::Timestamp;
use parking_lot::Mutex;

/// A second is taken as a little longer, to pay for catching up and for jitter on the way.
const SECOND_MICROS: u64 = 1_030_000;
/// Timers are late by a millisecond or two, which would halve a high rate if it could not be made up.
const CATCH_UP_MICROS: u64 = 5_000;
/// A delivery is loaded and claimed no longer than this before its request.
const LOOK_AHEAD_MICROS: u64 = 100_000;
/// A turn that takes longer to come shows that the rate has been lowered since.
const PATIENCE_MICROS: u64 = 5 * LOOK_AHEAD_MICROS;
/// No rate is slower than one a second, so a later turn was set by a clock that has since gone back.
const LONGEST_WAIT_MICROS: u64 = 10_000_000;

pub struct Pacer(Mutex<Pace>);

struct Pace {
    /// 0 when there is no limit.
    interval_micros: u64,
    next_micros: u64,
    is_held: bool,
}

impl Pace {
    fn next_micros(&self, now_micros: u64) -> u64 {
        if self.interval_micros == 0 || self.next_micros > now_micros + LONGEST_WAIT_MICROS {
            0
        } else {
            self.next_micros
        }
    }
}

impl Pacer {
    pub fn new(next_micros: u64) -> Self {
        Self(Mutex::new(Pace { interval_micros: 0, next_micros, is_held: false }))
    }

    pub fn set(&self, per_second: Option<u32>, is_held: bool) {
        let mut pace = self.0.lock();
        pace.interval_micros = per_second.map_or(0, |rate| SECOND_MICROS.div_ceil(rate.into()));
        pace.is_held = is_held;
    }

    /// In Unix microseconds.
    pub fn next_micros(&self) -> u64 {
        self.0.lock().next_micros
    }

    /// How many more requests may be made ready beside those that are, and when one more may.
    pub fn turns(&self, now: Timestamp, being_prepared: usize) -> (usize, Timestamp) {
        let (pace, now_micros) = (self.0.lock(), now.0 * 1000);
        if pace.interval_micros == 0 {
            return (usize::MAX, now);
        }
        let first =
            pace.next_micros(now_micros).max(now_micros) + being_prepared as u64 * pace.interval_micros;
        let turns = (now_micros + LOOK_AHEAD_MICROS).saturating_sub(first).div_ceil(pace.interval_micros);
        let after = first + turns * pace.interval_micros;
        (turns as usize, Timestamp((after - LOOK_AHEAD_MICROS / 2) / 1000))
    }

    /// `false` if the request has lost its turn to a hold or a lower rate.
    pub async fn wait_turn(&self, app: &App) -> bool {
        let mut patience = Duration::from_micros(PATIENCE_MICROS);
        while !self.0.lock().is_held {
            // The turn is taken after the wait and not before, so that those who wake late do not go together.
            let Some(wait) = self.take_turn(app.now().0 * 1000) else { return true };
            let Some(left) = patience.checked_sub(wait) else { break };
            patience = left;
            app.ports.clock.sleep(wait).await;
        }
        false
    }

    /// Returns how long to wait if it has not come yet.
    fn take_turn(&self, now_micros: u64) -> Option<Duration> {
        let mut pace = self.0.lock();
        let next = pace.next_micros(now_micros);
        if next > now_micros {
            return Some(Duration::from_millis((next - now_micros).div_ceil(1000)));
        }
        pace.next_micros = next.max(now_micros.saturating_sub(CATCH_UP_MICROS)) + pace.interval_micros;
        None
    }
}

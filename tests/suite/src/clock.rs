//! Time that moves only when a test, or a handler's `sleep`, moves it.

use std::sync::atomic::{AtomicIsize, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use async_trait::async_trait;
use hookwell_shared::ports::Clock;
use hookwell_shared::time::Timestamp;
use parking_lot::Mutex;

/// Where every scenario starts, in Unix milliseconds: 2030-01-01T00:00:00.250Z.
pub const START: u64 = 1_893_456_000_250;

pub const SECOND: u64 = 1000;
pub const MINUTE: u64 = 60 * SECOND;
pub const HOUR: u64 = 60 * MINUTE;
pub const DAY: u64 = 24 * HOUR;

/// How many real milliseconds a sleeper gives calls in flight.
const PATIENCE: usize = 5000;

/// Calls to ports take no virtual time: a sleeper moves the clock only once they have answered.
pub struct VirtualClock {
    now: AtomicU64,
    alarms: Mutex<Vec<u64>>,
    calls_in_flight: AtomicIsize,
}

impl Default for VirtualClock {
    fn default() -> Self {
        Self { now: START.into(), alarms: Mutex::default(), calls_in_flight: 0.into() }
    }
}

impl VirtualClock {
    pub fn millis(&self) -> u64 {
        self.now.load(SeqCst)
    }

    /// Moves the time and runs nothing.
    pub fn advance(&self, millis: u64) {
        self.now.fetch_add(millis, SeqCst);
    }

    pub fn step_back(&self, millis: u64) {
        self.now.fetch_sub(millis, SeqCst);
    }

    pub fn advance_to(&self, millis: u64) {
        self.now.fetch_max(millis, SeqCst);
    }

    /// Waits beside other tasks, as a handler's `sleep` does.
    pub async fn pause(&self, millis: u64) {
        let alarm = Alarm::set(self, self.millis() + millis);
        let mut waited = 0;
        while self.millis() < alarm.at {
            tokio::time::sleep(Duration::from_millis(1)).await;
            waited += 1;
            let quiet = self.calls_in_flight.load(SeqCst) <= 0 || waited > PATIENCE;
            if quiet && self.alarms.lock().iter().all(|other| *other >= alarm.at) {
                self.advance_to(alarm.at);
            }
        }
    }

    pub(crate) fn hold(&self) -> CallInFlight<'_> {
        self.calls_in_flight.fetch_add(1, SeqCst);
        CallInFlight(self, 1)
    }

    /// For a request that a receiver keeps waiting on purpose: time goes on meanwhile.
    pub(crate) fn let_run(&self) -> CallInFlight<'_> {
        self.calls_in_flight.fetch_sub(1, SeqCst);
        CallInFlight(self, -1)
    }

    /// As an operator or a time server might.
    pub fn set_back(&self, millis: u64) {
        self.now.fetch_sub(millis, SeqCst);
    }
}

#[async_trait]
impl Clock for VirtualClock {
    fn now(&self) -> Timestamp {
        Timestamp(self.millis())
    }

    async fn sleep(&self, duration: Duration) {
        self.pause(duration.as_micros().div_ceil(1000) as u64).await;
    }
}

pub(crate) struct CallInFlight<'a>(&'a VirtualClock, isize);

impl Drop for CallInFlight<'_> {
    fn drop(&mut self) {
        self.0.calls_in_flight.fetch_sub(self.1, SeqCst);
    }
}

struct Alarm<'a> {
    clock: &'a VirtualClock,
    at: u64,
}

impl<'a> Alarm<'a> {
    fn set(clock: &'a VirtualClock, at: u64) -> Self {
        clock.alarms.lock().push(at);
        Self { clock, at }
    }
}

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        let mut alarms = self.clock.alarms.lock();
        let position = alarms.iter().position(|at| *at == self.at).unwrap();
        alarms.swap_remove(position);
    }
}

/// Unix milliseconds as RFC 3339.
pub fn rfc3339(millis: u64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(millis as i64).unwrap())
}

/// An RFC 3339 time in UTC, from the API, as Unix milliseconds.
#[track_caller]
pub fn millis_of(time: &serde_json::Value) -> u64 {
    let text = time.as_str().filter(|text| text.ends_with('Z'));
    let time: jiff::Timestamp = text.unwrap_or_else(|| panic!("{time} is no UTC time")).parse().unwrap();
    time.as_millisecond() as u64
}

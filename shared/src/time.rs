//! Instants in milliseconds, and durations as operators type them.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Two clocks differ by less. A time that is further ahead shows that a clock has been set back.
pub const CLOCK_TOLERANCE: Duration = Duration::from_secs(15);

/// Unix milliseconds. Stored as a number; `Display` and `FromStr` use RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub u64);

impl Timestamp {
    pub const EPOCH: Self = Self(0);

    pub fn unix_seconds(self) -> u64 {
        self.0 / 1000
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(time: jiff::Timestamp) -> Self {
        Self(time.as_millisecond().try_into().unwrap_or(0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis() as u64))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_millis() as u64))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", jiff::Timestamp::from_millisecond(self.0 as i64).unwrap_or(jiff::Timestamp::MAX))
    }
}

impl FromStr for Timestamp {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let time = text.trim().parse::<jiff::Timestamp>();
        time.map(Self::from).map_err(|_| format!("{text:?} is not a time like 2027-01-31T09:00:00Z"))
    }
}

/// Reads `90s`, `15m`, `12h` or `30d`, from one second to ten years.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let typed = text.trim().to_ascii_lowercase();
    [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)]
        .into_iter()
        .find_map(|(unit, seconds)| {
            typed.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(seconds)
        })
        .filter(|seconds| (1..=3650 * 86_400).contains(seconds))
        .map(Duration::from_secs)
        .ok_or_else(|| {
            format!("{text:?} is not a duration from 1s to 3650d; use a whole number and s, m, h or d")
        })
}

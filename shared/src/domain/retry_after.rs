//! The `Retry-After` header, in every spelling that servers use.

use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

use crate::time::Timestamp;

const LONGEST: Duration = Duration::from_secs(86_400);
/// HTTP's two obsolete dates, and the usual one as it comes out of a hand-written format. All are in UTC.
const DATES: [&str; 5] = [
    "%A, %d-%b-%y %H:%M:%S",
    "%a %b %e %H:%M:%S %Y",
    "%a, %d-%b-%Y %H:%M:%S",
    "%a, %d %b %Y %H:%M:%S",
    "%Y-%m-%d %H:%M:%S",
];

/// `None` if it is neither a number of seconds nor a date.
pub fn parse(value: &str, now: Timestamp) -> Option<Duration> {
    let value = value.trim().trim_matches('"');
    let wait = match date(value) {
        Some(date) => Timestamp::from(date).since(now),
        None => match (seconds(value)? * 1000.0).ceil() as u64 {
            // No one means a wait of decades, so this is a Unix time.
            time if time >= (now - LONGEST).0 => Timestamp(time).since(now),
            millis => Duration::from_millis(millis),
        },
    };
    Some(wait.min(LONGEST))
}

fn date(value: &str) -> Option<jiff::Timestamp> {
    let without_zone = value.trim_end_matches("GMT").trim_end_matches("UTC").trim_end();
    let in_format = |format| {
        let mut parts = strtime::parse(format, without_zone).ok()?;
        parts.set_weekday(None);
        TimeZone::UTC.to_timestamp(parts.to_datetime().ok()?).ok()
    };
    let usual = DateTimeParser::new().relaxed_weekday(true).parse_timestamp(value);
    usual.or_else(|_| value.parse()).ok().or_else(|| DATES.into_iter().find_map(in_format))
}

/// A proxy can repeat the header's value after a comma, and some servers add the unit.
fn seconds(value: &str) -> Option<f64> {
    let first = value.split([',', ';']).next()?.trim_end();
    let number = ["seconds", "second", "sec", "s"].iter().find_map(|unit| first.strip_suffix(unit));
    number.unwrap_or(first).trim_end().parse().ok().filter(|it: &f64| it.is_finite() && it.is_sign_positive())
}

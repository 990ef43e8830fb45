//! The values of flags, as people type them.

use hookwell_shared::ports::{Clock, System};
use hookwell_shared::time::{Timestamp, parse_duration};
use indexmap::IndexMap;
use serde::Serialize;

/// Seconds, from `90` or from a duration such as `15m`.
pub fn seconds(typed: &str) -> Result<u64, String> {
    match typed.trim().trim_end_matches(['s', 'S']).parse() {
        Ok(seconds) => Ok(seconds),
        Err(_) => Ok(parse_duration(typed)?.as_secs()),
    }
}

/// An RFC 3339 time, the start of a day in UTC, or a duration ago.
pub fn time(typed: &str) -> Result<Timestamp, String> {
    let typed = typed.trim();
    let ago = || parse_duration(typed.trim_end_matches("ago")).map(|duration| System.now() - duration);
    typed.parse().or_else(|_| format!("{typed}T00:00:00Z").parse()).or_else(|_| ago()).map_err(|_| {
        "use a time with its zone (2027-01-31T09:00:00Z), a day in UTC (2027-01-31) or a time ago (6h)".into()
    })
}

/// A place in the log.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Position {
    Seq(u64),
    Time(String),
}

pub fn position(typed: &str) -> Result<Position, String> {
    match typed.trim().parse() {
        Ok(seq) => Ok(Position::Seq(seq)),
        Err(_) => Ok(Position::Time(time(typed).map_err(|cure| format!("{cure}, or a seq"))?.to_string())),
    }
}

/// `Name: value`.
pub fn header(typed: &str) -> Result<(String, String), String> {
    let (name, value) = typed.split_once(':').ok_or("write a header as 'Name: value'")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// `name=value`.
pub fn pair(typed: &str) -> Result<(String, String), String> {
    let (name, value) = typed.split_once('=').ok_or("write it as name=value")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// The pairs of a repeated flag, or `None` if it was not given.
pub fn given_pairs(pairs: Vec<(String, String)>) -> Option<IndexMap<String, String>> {
    (!pairs.is_empty()).then(|| pairs.into_iter().collect())
}

/// The items of a comma-separated flag, without the spaces and empty items that typing leaves.
pub fn items(typed: &[String]) -> Vec<&str> {
    typed.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// Like `items`, but `None` if the flag was not given.
pub fn given_items(typed: &[String]) -> Option<Vec<&str>> {
    (!typed.is_empty()).then(|| items(typed))
}

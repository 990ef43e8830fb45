//! Event patterns: an exact name, `*`, or `family.*`.

use serde::{Deserialize, Serialize};

use super::event;
use crate::Result;

pub const MAX_PATTERNS: usize = 200;
/// They all read as `.`.
const SEPARATORS: [char; 3] = ['.', ':', '/'];

/// Kept as it was written; compared in its canonical form.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(String);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        let name = text.strip_suffix('*').and_then(|family| family.strip_suffix(SEPARATORS)).unwrap_or(text);
        if text == "*" || event::is_name(name) {
            return Ok(Self(text.to_owned()));
        }
        Err(format!("{text:?} is not a pattern; use an event's name, `*` or `family.*`"))
    }
}

impl Pattern {
    pub fn matches(&self, event: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some(family) => {
                event.len() > family.len()
                    && event.get(..family.len()).is_some_and(|start| same(start, family))
            }
            None => same(&self.0, event),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Of those that match one event, a name is the highest, then the longest family, then `*`.
    pub fn specificity(&self) -> (bool, usize) {
        (!self.0.ends_with('*'), self.0.len())
    }

    /// Whether this matches all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self.matches(&other.0)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        same(&self.0, &other.0)
    }
}

/// The spelling under which two names are one event type.
pub fn canonical(name: &str) -> String {
    name.chars().map(fold).collect()
}

fn same(one: &str, other: &str) -> bool {
    one.len() == other.len() && one.chars().map(fold).eq(other.chars().map(fold))
}

fn fold(c: char) -> char {
    if SEPARATORS.contains(&c) { '.' } else { c.to_ascii_lowercase() }
}

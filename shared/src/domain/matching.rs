//! The settings that say which events a webhook gets. Each change of them is a new version.

use serde::{Deserialize, Serialize};

use super::event::Event;
use super::filter::Filter;
use super::pattern::Pattern;
use crate::json::is_default;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Matching {
    pub version: u32,
    /// It holds for events after this `seq`, until the next version does. `None` between an edit's two writes.
    pub after: Option<u64>,
    pub active: bool,
    /// What the webhook's `events` and its profile come to, so that fan-out needs no profile.
    pub patterns: Vec<Pattern>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub filter: Filter,
    #[serde(default, skip_serializing_if = "is_default")]
    pub channels: Vec<String>,
}

impl Matching {
    pub fn differs_from(&self, other: &Self) -> bool {
        (self.active, &self.patterns, &self.filter, &self.channels)
            != (other.active, &other.patterns, &other.filter, &other.channels)
    }

    pub fn had_begun_at(&self, seq: u64) -> bool {
        self.after.is_some_and(|after| after < seq)
    }

    /// All of matching but `active` and the filter, which needs the payload.
    pub fn subscribes_to(&self, event: &Event) -> bool {
        let shares_channel =
            self.channels.is_empty() || self.channels.iter().any(|it| event.channels.contains(it));
        !event.poll_only && shares_channel && self.patterns.iter().any(|pattern| pattern.matches(&event.name))
    }
}

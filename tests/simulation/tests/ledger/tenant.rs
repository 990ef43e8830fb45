//! A tenant, its events and its readers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::answers::Delivery;
use crate::spans::Span;

#[derive(Default)]
pub struct Tenant {
    pub id: String,
    /// Every `seq` that the observer has seen in its log.
    pub log: BTreeSet<u64>,
    /// By id, each as the observer last saw it.
    pub deliveries: BTreeMap<String, Delivery>,
    pub erasure: Option<Erasure>,
    /// When the observer first found that it had been erased.
    pub gone_at: Option<Duration>,
}

impl Tenant {
    /// Text that is in its payloads and URLs, and nowhere else.
    pub fn watermark(&self) -> String {
        format!("private-to-{}", self.id)
    }
}

pub struct Erasure {
    pub drains: bool,
    pub call: Span,
}

pub struct Event {
    pub tenant: usize,
    pub name: &'static str,
    /// A field of its payload, for filters.
    pub colour: &'static str,
    pub recipient: Option<&'static str>,
    /// It got its `seq` within this, if it got one.
    pub published: Span,
    pub is_accepted: bool,
    /// Known once it has been accepted or seen.
    pub seq: Option<u64>,
    /// The call that erased its payload.
    pub erased: Option<Span>,
}

/// What one poller or stream client was given.
#[derive(Default)]
pub struct Reading {
    pub name: &'static str,
    pub tenant: usize,
    /// `None` for one that may see everything.
    pub subject: Option<&'static str>,
    pub seen: Vec<u64>,
    /// When it was told that events had expired, and among which numbers.
    pub truncations: Vec<(Duration, RangeInclusive<u64>)>,
}

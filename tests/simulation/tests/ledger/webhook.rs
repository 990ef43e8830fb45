//! A webhook: what its owner asked for, and what its receiver got.

use std::collections::BTreeMap;
use std::time::Duration;

use super::answers::Delivery;
use super::tenant::Event;
use crate::spans::{NEVER, Span, Spans, overlap};

#[derive(Default)]
pub struct Webhook {
    pub id: String,
    pub tenant: usize,
    pub receiver: Receiver,
    pub delays: Vec<u32>,
    pub timeout: Duration,
    /// The first is its creation.
    pub changes: Vec<Change>,
    /// The calls that cancelled a delivery or may have, by its `seq`.
    pub cancels: Vec<(u64, Span)>,
    pub resends: Vec<Resend>,
    /// In the order of their starts.
    pub requests: Vec<Request>,
    /// For each event, the place of its latest request.
    pub latest_request: BTreeMap<usize, usize>,
    /// Its pending deliveries, as the observer saw them in passing.
    pub glances: Vec<(Duration, Vec<Delivery>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Receiver {
    #[default]
    Healthy,
    /// It answers 200 just in time.
    Slow,
    /// It answers 200 after this long.
    Takes(Duration),
    /// It fails each first attempt, and takes the retry.
    Reluctant,
    Flaky,
    Dead,
    /// It is healthy from this time on.
    DeadUntil(Duration),
    Hanging,
    /// Sooner or later it answers 410.
    Leaving,
}

/// The default stands for no webhook: one that is not yet made, or deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    pub exists: bool,
    pub active: bool,
    /// The start of the names that it takes, like `order.`. Empty for all.
    pub family: &'static str,
    /// Its filter.
    pub colour: Option<&'static str>,
    pub ordered: bool,
    pub rate_limit: Option<usize>,
    pub max_concurrency: Option<usize>,
    pub paused: bool,
    /// How often its URL has been changed.
    pub moves: usize,
}

impl Settings {
    pub fn matches(&self, event: &Event) -> bool {
        event.name.starts_with(self.family) && self.colour.is_none_or(|colour| colour == event.colour)
    }
}

pub struct Change {
    pub call: Span,
    pub settings: Settings,
    /// It ends a disabling by Hookwell.
    pub enables: bool,
}

pub struct Resend {
    pub kind: ResendKind,
    /// One try. A caller who tries again has asked twice.
    pub call: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ResendKind {
    Redeliver {
        seq: u64,
    },
    /// With no `since`.
    Recover,
    RecoverSinceStart,
    Resume,
}

#[derive(Debug)]
pub struct Request {
    /// The event's place in the ledger.
    pub n: usize,
    pub delivery: String,
    pub attempt: usize,
    pub body: bytes::Bytes,
    pub during: Span,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    pub invocation: usize,
}

impl Request {
    pub fn succeeded(&self) -> bool {
        self.status == Some(200)
    }
}

impl Webhook {
    /// Each of its settings, with when they may have held: from their call until the next one's answer.
    fn versions(&self) -> impl Iterator<Item = (Span, Settings)> {
        let made = self.changes.iter().map(|change| (change.call.start, change.settings));
        let all = [(Duration::ZERO, Settings::default())].into_iter().chain(made);
        all.enumerate().map(|(next, (from, settings))| {
            let replaced = self.changes[next..].iter().map(|change| change.call.end).min();
            (from..replaced.unwrap_or(NEVER), settings)
        })
    }

    /// The settings that it may have had at some time in the span.
    pub fn settings_in(&self, span: &Span) -> impl Iterator<Item = Settings> {
        self.versions().filter(move |(held, _)| overlap(held, span)).map(|(_, settings)| settings)
    }

    pub fn maybe(&self, is_so: impl Fn(Settings) -> bool) -> Spans {
        self.versions().filter(|(_, settings)| is_so(*settings)).map(|(held, _)| held).collect()
    }

    pub fn surely(&self, is_so: impl Fn(Settings) -> bool) -> Spans {
        self.maybe(|settings| !is_so(settings)).gaps()
    }
}

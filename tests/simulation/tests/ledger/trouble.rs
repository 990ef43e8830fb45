//! The faults that struck: which invocations they hit, and for how long they explain a delay.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hookwell_shared::ports::Key;

use super::webhook::Request;
use crate::faults::{Fault, LONGEST_INDEX_LAG};
use crate::spans::{Span, Spans, moment, seconds};
use crate::template::TEMPLATE;

/// Time for a lease to run out, and for the next sweep to see that.
const TO_NOTICE: Duration = seconds(150);
/// How long after it was due a lost message is made up for.
const TO_SWEEP: Duration = seconds(80);
/// Time to record an outcome, even if a slow commit or two come first.
const TO_RECORD: Duration = seconds(6);
/// The longest delay of a message, and the wait before a dead letter is driven again.
const LONGEST_DELAY: Duration = seconds(900);

#[derive(Default)]
pub struct Trouble {
    pub faults: BTreeMap<Fault, usize>,
    pub dead_letters: usize,
    /// When a fault explains why work is late.
    pub delays: Spans,
    /// When the index may have been far behind the table.
    pub stale_index: Spans,
    /// When a queue's workers were all busy. `share.rs` is what bounds that.
    pub crowded: Vec<Span>,
    /// By delivery id, where its record is. It is looked up only where it can matter.
    pub records: BTreeMap<String, Vec<Key>>,
    struck: BTreeSet<usize>,
    /// Those that met a fault which they could survive.
    hindered: BTreeSet<usize>,
    /// When others that share its instance may have been let go by one whose fetch of the key was held up.
    key_waits: Spans,
    died_at: BTreeMap<usize, Duration>,
    bad_calls: BTreeMap<usize, Vec<BadCall>>,
}

/// A table call that failed or stalled.
struct BadCall {
    keys: Vec<Key>,
    ended_at: Duration,
    stalled: bool,
}

impl Trouble {
    pub fn is_none(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn add_fault(&mut self, fault: Fault, invocation: usize, now: Duration) {
        *self.faults.entry(fault).or_default() += 1;
        self.struck.insert(invocation);
        self.hindered.extend((fault != Fault::Crash).then_some(invocation));
        if fault == Fault::StaleIndex {
            self.stale_index.push(now..now + LONGEST_INDEX_LAG + TO_RECORD);
        }
        match fault {
            Fault::Skew => {}
            _ if fault.fails_work() => self.delays.push(now..now + TEMPLATE.visibility + TO_NOTICE),
            _ => self.delays.push(now..now + TO_NOTICE),
        }
    }

    pub fn add_death(&mut self, invocation: usize, now: Duration) {
        self.died_at.insert(invocation, now);
        self.struck.insert(invocation);
        self.delays.push(now..now + TEMPLATE.visibility + TO_NOTICE);
    }

    pub fn add_key_fetch(&mut self, invocation: usize, ended_at: Duration) {
        if self.struck.contains(&invocation) {
            self.key_waits.push(ended_at..ended_at + seconds(1));
        }
    }

    /// A fault of long ago may have lost the message that was due now, and only the sweep finds that work.
    pub fn add_swept_work(&mut self, now: Duration) {
        if !self.is_none() {
            self.delays.push(now.saturating_sub(TO_SWEEP)..now);
        }
    }

    /// For what may have sent a message away for as long as the queue allows.
    pub fn add_long_delay(&mut self, now: Duration) {
        self.delays.push(now..now + LONGEST_DELAY + TO_NOTICE);
    }

    pub fn add_bad_call(&mut self, invocation: usize, keys: Vec<Key>, ended_at: Duration, stalled: bool) {
        // A call can stall behind another's slow commit.
        self.struck.insert(invocation);
        self.hindered.insert(invocation);
        self.bad_calls.entry(invocation).or_default().push(BadCall { keys, ended_at, stalled });
    }

    pub fn lacks_record_of(&self, request: &Request) -> bool {
        self.bad_calls.contains_key(&request.invocation) && !self.records.contains_key(&request.delivery)
    }

    /// Whether any fault hit the invocation that made the request.
    pub fn struck(&self, request: &Request) -> bool {
        self.struck.contains(&request.invocation) || self.key_waits.touch(&moment(request.during.start))
    }

    /// Whether a fault may have kept the request's outcome from its delivery's record: its invocation
    /// died before it could record that, or a call of that invocation on that record stalled, or failed after the request.
    pub fn may_have_lost(&self, request: &Request) -> bool {
        let record = self.records.get(&request.delivery).map_or(&[][..], Vec::as_slice);
        let mut calls = self.bad_calls.get(&request.invocation).into_iter().flatten();
        let died_too_soon = |at: &Duration| {
            *at < request.during.end + TO_RECORD || self.hindered.contains(&request.invocation)
        };
        self.died_at.get(&request.invocation).is_some_and(died_too_soon)
            || calls.any(|call| {
                (call.stalled || call.ended_at >= request.during.end)
                    && call.keys.iter().any(|key| record.contains(key))
            })
    }
}

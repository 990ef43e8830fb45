//! `recover` sends what the webhook has missed.

use std::time::Duration;

use super::history::{EventHistory, History, REACTION};
use crate::findings::Findings;
use crate::ledger::{Resend, ResendKind};
use crate::spans::{NEVER, moment};

/// An event that a call promised to send, from the time of its answer.
pub struct Promise<'a> {
    pub event: &'a EventHistory<'a>,
    pub kind: ResendKind,
    pub from: Duration,
}

impl Promise<'_> {
    /// When it was sent, or may have ceased to be owed. `NEVER` if the promise was broken.
    pub fn settled_at(&self, history: &History) -> Duration {
        let erased_at = history.tenant.erasure.as_ref().map_or(NEVER, |erasure| erasure.call.start);
        let unwanted = history.webhook.maybe(|settings| !settings.matches(self.event.event));
        let after = moment(self.from).end;
        let ends = [erased_at, unwanted.first_from(self.from), history.cut_short_at(self.event, after)];
        ends.into_iter().fold(self.event.first_request_from(self.from), Duration::min)
    }
}

pub fn promises<'a>(history: &'a History) -> impl Iterator<Item = Promise<'a>> {
    let answered = history.webhook.resends.iter().filter(|resend| resend.call.end < NEVER);
    answered.flat_map(move |resend| {
        let events = history.events.iter().filter(move |event| is_promised(history, resend, event));
        events.map(|event| Promise { event, kind: resend.kind, from: resend.call.end })
    })
}

fn is_promised(history: &History, Resend { kind, call }: &Resend, event: &EventHistory) -> bool {
    // A request around the time of the call may be the one that keeps the promise.
    let is_seen_to = event.requests().any(|request| {
        let is_recent = request.during.end + REACTION >= call.start || history.trouble.struck(request);
        request.during.start <= call.end && (request.succeeded() || is_recent)
    });
    let published = &event.event.published;
    match kind {
        ResendKind::Redeliver { .. } => false,
        ResendKind::RecoverSinceStart => {
            !is_seen_to && history.webhook.changes[0].call.end < published.start && published.end < call.start
        }
    }
}

pub fn each_sent_what_it_owed(history: &History, findings: &mut Findings) {
    for promise in promises(history) {
        let (id, Promise { event, kind, from }) = (history.id, &promise);
        let detail = format_args!("{kind:?} at {from:?} never sent {} to {id}", event.seq);
        findings.require(promise.settled_at(history) < NEVER, "not resent", detail);
    }
}

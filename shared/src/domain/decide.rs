//! What is to be done with a pending delivery. Fan-out's messages and runners both ask this one function.

use super::backlog::{Entry, Section};
use super::delivery::Ending;
use super::health::Health;
use super::webhook::Webhook;
use crate::time::Timestamp;

/// What its webhook asks of every delivery just now.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    /// It is deleted or inactive.
    pub stopped: Option<Ending>,
    pub paused: bool,
    pub ordered: bool,
    /// Only its runner can keep its limits, or wait for its slow receiver.
    pub needs_runner: bool,
    /// A 429 holds it.
    pub held_until: Option<Timestamp>,
    pub is_down: bool,
    pub round: u32,
}

impl Conditions {
    pub fn of(webhook: &Webhook, health: &Health, is_down: bool, now: Timestamp) -> Self {
        let inactive = (!webhook.is_active()).then_some(Ending::WebhookInactive);
        Self {
            stopped: webhook.deleted.then_some(Ending::WebhookDeleted).or(inactive),
            paused: webhook.is_paused(),
            ordered: webhook.ordered,
            needs_runner: webhook.rate_limit.is_some() || webhook.max_concurrency.is_some() || health.slow,
            held_until: health.hold(now),
            is_down,
            round: health.round(webhook),
        }
    }

    /// No request may start but a test's.
    pub fn is_held(self) -> bool {
        self.paused || self.held_until.is_some()
    }
}

/// What the delivery's record and event show, and its entry does not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Details {
    pub claimed_until: Option<Timestamp>,
    /// It has been cancelled, or its event is erased or gone.
    pub ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Fail it, with no request.
    End(Ending),
    /// Put it in this section of the backlog.
    File(Section),
    /// Nothing, before this time or a change of its webhook.
    Wait(Timestamp),
    /// Claim it and make an attempt. If it is in the backlog, its runner says when its turn has come.
    Send,
}

pub fn decide(entry: &Entry, details: Details, conditions: Conditions, now: Timestamp) -> Action {
    if let Some(until) = details.claimed_until {
        return Action::Wait(until);
    }
    let is_test = entry.is_test();
    let stopped = conditions.stopped.filter(|stopped| !is_test || *stopped == Ending::WebhookDeleted);
    let expired = (entry.expires_at <= now).then_some(Ending::EventExpired);
    if let Some(ending) = details.ending.or(stopped).or(expired) {
        return Action::End(ending);
    }
    if is_test {
        return Action::Send;
    }
    if let Some(section) = section_for(entry, conditions, now).filter(|it| Some(*it) != entry.section) {
        return Action::File(section);
    }
    match () {
        () if !entry.is_due(conditions.round, now) => Action::Wait(entry.due()),
        () if conditions.paused => Action::Wait(entry.expires_at),
        () if let Some(until) = conditions.held_until => Action::Wait(until),
        () if conditions.is_down && entry.section == Some(Section::Held) && now < entry.last_chance() => {
            Action::Wait(entry.last_chance())
        }
        () => Action::Send,
    }
}

/// Where it belongs. `None` for a first attempt that nothing constrains.
pub fn section_for(entry: &Entry, conditions: Conditions, now: Timestamp) -> Option<Section> {
    let is_retry = entry.scheduled_at.is_some();
    let is_constrained = conditions.needs_runner || conditions.held_until.is_some();
    match entry.section {
        _ if conditions.ordered => Some(if entry.is_copy { Section::Copies } else { Section::Sequence }),
        _ if !entry.is_due(conditions.round, now) => Some(Section::Schedule),
        _ if conditions.paused => Some(Section::Sequence),
        Some(Section::Schedule) if conditions.is_down && is_retry => Some(Section::Held),
        Some(section) => Some(section),
        None if is_retry => Some(Section::Schedule),
        None => is_constrained.then_some(Section::Sequence),
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::Section::*;
    use super::*;
    use crate::domain::delivery::Ending::*;
    use crate::domain::ids::DeliveryKey;

    const EARLIER: Timestamp = Timestamp(50);
    const NOW: Timestamp = Timestamp(100);
    const SOON: Timestamp = Timestamp(110);
    const LATER: Timestamp = Timestamp(500);
    const EXPIRY: Timestamp = Timestamp(1000);

    const FIRST: Entry = Entry {
        key: DeliveryKey { created_at: EARLIER, serial: 7, webhook: 1, stripe: 0 },
        seq: 7,
        section: None,
        round: 0,
        scheduled_at: None,
        tried_at: None,
        schedule_ends_at: None,
        expires_at: EXPIRY,
        is_copy: false,
        payload_bytes: 2,
    };
    const TEST: Entry = Entry { seq: 0, is_copy: true, ..FIRST };
    const COPY: Entry = Entry { is_copy: true, ..FIRST };
    const QUEUED: Entry = Entry { section: Some(Sequence), ..FIRST };
    const EXPIRED: Entry = Entry { expires_at: NOW, ..QUEUED };
    const DUE_RETRY: Entry = Entry { section: Some(Schedule), scheduled_at: Some(EARLIER), ..FIRST };
    const LATER_RETRY: Entry = Entry { scheduled_at: Some(LATER), ..DUE_RETRY };
    const HELD: Entry = Entry { section: Some(Held), schedule_ends_at: Some(LATER), ..DUE_RETRY };

    #[test]
    fn the_webhook_decides_where_and_when() {
        let plain = Conditions::default();
        let limited = Conditions { needs_runner: true, ..plain };
        let paused = Conditions { paused: true, ..plain };
        let ordered = Conditions { ordered: true, ..plain };
        let told_429 = Conditions { held_until: Some(SOON), ..plain };
        let down = Conditions { is_down: true, ..plain };
        let next_round = Conditions { round: 1, ..plain };
        let inactive = Conditions { stopped: Some(WebhookInactive), ..paused };
        let deleted = Conditions { stopped: Some(WebhookDeleted), ..plain };
        for (case, entry, conditions, action) in [
            ("a first attempt goes at once", FIRST, plain, Send),
            ("even to a receiver that is down", FIRST, down, Send),
            ("but not past a limit", FIRST, limited, File(Sequence)),
            ("nor a pause", FIRST, paused, File(Sequence)),
            ("nor the order", FIRST, ordered, File(Sequence)),
            ("nor a 429", FIRST, told_429, File(Sequence)),
            ("what is in the backlog stays there", QUEUED, plain, Send),
            ("a 429 holds the backlog", QUEUED, told_429, Wait(SOON)),
            ("a pause holds it until it expires", QUEUED, paused, Wait(EXPIRY)),
            ("and then it fails", EXPIRED, paused, End(EventExpired)),
            ("a retry waits for its time", LATER_RETRY, plain, Wait(LATER)),
            ("or for the next round", LATER_RETRY, next_round, Send),
            ("or for its event to expire", Entry { expires_at: SOON, ..LATER_RETRY }, plain, Wait(SOON)),
            ("a due retry goes", DUE_RETRY, plain, Send),
            ("from the backlog", Entry { section: None, ..DUE_RETRY }, plain, File(Schedule)),
            ("in a pause it lines up, oldest first", DUE_RETRY, paused, File(Sequence)),
            ("ordering takes in earlier retries", LATER_RETRY, ordered, File(Sequence)),
            (
                "and lets them go again",
                Entry { section: Some(Sequence), ..LATER_RETRY },
                plain,
                File(Schedule),
            ),
            ("a copy stands outside the order", COPY, ordered, File(Copies)),
            ("a receiver that is down is spared a retry", DUE_RETRY, down, File(Held)),
            ("once it has fallen due", LATER_RETRY, down, Wait(LATER)),
            ("until its schedule would have ended", HELD, down, Wait(LATER)),
            ("when it gets its last attempt", Entry { schedule_ends_at: Some(NOW), ..HELD }, down, Send),
            ("or until the receiver is back", HELD, plain, Send),
            ("an inactive webhook receives nothing", LATER_RETRY, inactive, End(WebhookInactive)),
            ("but for a test", TEST, Conditions { ordered: true, needs_runner: true, ..inactive }, Send),
            ("a deleted one not even that", TEST, deleted, End(WebhookDeleted)),
        ] {
            assert_eq!(decide(&entry, Details::default(), conditions, NOW), action, "{case}");
        }
    }

    #[test]
    fn nothing_shortens_a_live_claim() {
        let deleted = Conditions { stopped: Some(WebhookDeleted), ..Conditions::default() };
        let cancelled = Details { claimed_until: None, ending: Some(Cancelled) };
        assert_eq!(
            decide(&EXPIRED, Details { claimed_until: Some(SOON), ..cancelled }, deleted, NOW),
            Wait(SOON)
        );
        assert_eq!(decide(&EXPIRED, cancelled, deleted, NOW), End(Cancelled));
    }
}

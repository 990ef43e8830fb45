//! What a runner does with the heads of its backlog. This does no I/O.

use std::collections::VecDeque;

use hookwell_shared::domain::backlog::{Entry, Section};
use hookwell_shared::domain::decide::{Action, Conditions, Details, decide};
use hookwell_shared::domain::ids::DeliveryKey;
use hookwell_shared::time::Timestamp;

/// The first entries of each section, in the order of `Section::ALL`.
pub type Heads = [Vec<Entry>; 4];

#[derive(Debug, Default)]
pub struct Plan {
    /// To be failed or moved, which takes no request.
    pub updates: Vec<Entry>,
    /// Those that may be sent, in the order of their turns.
    pub ready: Vec<Entry>,
    /// When one of the others needs looking at.
    pub next: Option<Timestamp>,
    /// The next in order lies beyond the cursor.
    pub needs_log: bool,
}

/// What keeps an ordered webhook's next delivery from going.
#[derive(Clone, Copy, Debug, Default)]
pub struct Order {
    /// Beyond this, an earlier event may have no entry yet.
    pub cursor: u64,
    /// A job is adding earlier events, or the runner is moving some.
    pub is_unsettled: bool,
}

pub fn plan(
    heads: &Heads,
    is_busy: impl Fn(DeliveryKey) -> bool,
    conditions: Conditions,
    order: Order,
    last_turn: Option<Section>,
    now: Timestamp,
) -> Plan {
    let mut plan = Plan::default();
    let mut ready: [VecDeque<Entry>; 4] = Default::default();
    for (head, ready) in heads.iter().zip(&mut ready) {
        for entry in head.iter().filter(|entry| !is_busy(entry.key)) {
            match decide(entry, Details::default(), conditions, now) {
                Action::End(_) | Action::File(_) => plan.updates.push(*entry),
                Action::Wait(until) => plan.next = plan.next.into_iter().chain([until]).min(),
                Action::Send => ready.push_back(*entry),
            }
        }
    }

    if conditions.ordered {
        let [sequence, schedule, held, _] = heads;
        // Retries from before it was ordered have to be in the sequence before its first can be known.
        let first =
            sequence.first().filter(|_| schedule.is_empty() && held.is_empty() && !order.is_unsettled);
        ready[0].retain(|entry| Some(entry) == first);
        plan.needs_log = ready[0].pop_front_if(|entry| entry.seq > order.cursor).is_some();
    }

    // The sections take turns, so that neither retries nor first attempts starve.
    ready.rotate_left(last_turn.map_or(0, |section| section as usize + 1));
    while ready.iter().any(|section| !section.is_empty()) {
        plan.ready.extend(ready.iter_mut().filter_map(VecDeque::pop_front));
    }
    plan
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp(100);
    const ORDERED: Order = Order { cursor: 9, is_unsettled: false };

    fn entry(section: Section, seq: u64, scheduled_at: Option<u64>) -> Entry {
        Entry {
            key: DeliveryKey { created_at: NOW, serial: seq, webhook: 1, stripe: 0 },
            seq,
            section: Some(section),
            round: 0,
            scheduled_at: scheduled_at.map(Timestamp),
            tried_at: None,
            schedule_ends_at: None,
            expires_at: Timestamp(1000),
            is_copy: section == Section::Copies,
            payload_bytes: 0,
        }
    }

    fn heads(entries: &[Entry]) -> Heads {
        Section::ALL.map(|section| entries.iter().filter(|it| it.section == Some(section)).copied().collect())
    }

    fn seqs(entries: &[Entry]) -> Vec<u64> {
        entries.iter().map(|entry| entry.seq).collect()
    }

    fn in_order(entries: &[Entry], order: Order, busy: u64) -> Plan {
        let conditions = Conditions { ordered: true, ..Conditions::default() };
        plan(&heads(entries), |key| key.serial == busy, conditions, order, None, NOW)
    }

    #[test]
    fn retries_and_first_attempts_take_turns() {
        let firsts = [4, 5, 6].map(|seq| entry(Section::Sequence, seq, None));
        let retries = [(1, 10), (2, 20), (3, 300)].map(|(seq, at)| entry(Section::Schedule, seq, Some(at)));
        let heads = heads(&[firsts, retries].concat());
        let after = |last| plan(&heads, |_| false, Conditions::default(), Order::default(), Some(last), NOW);
        assert_eq!(seqs(&after(Section::Sequence).ready), [1, 4, 2, 5, 6]);
        assert_eq!(seqs(&after(Section::Copies).ready), [4, 1, 5, 2, 6]);
        assert_eq!(after(Section::Sequence).next, Some(Timestamp(300)));
    }

    #[test]
    fn a_retry_that_a_wrong_clock_has_put_off_is_due() {
        let retry = |seq, at| Entry { tried_at: Some(at), ..entry(Section::Schedule, seq, Some(300)) };
        let heads = heads(&[retry(1, NOW), retry(2, NOW + std::time::Duration::from_secs(60))]);
        assert_eq!(
            seqs(&plan(&heads, |_| false, Conditions::default(), Order::default(), None, NOW).ready),
            [2]
        );
    }

    #[test]
    fn only_the_first_in_order_may_go() {
        let [first, second] = [4, 5].map(|seq| entry(Section::Sequence, seq, None));
        let (waiting, copy) = (entry(Section::Sequence, 3, Some(300)), entry(Section::Copies, 1, None));
        assert_eq!(seqs(&in_order(&[first, second], ORDERED, 0).ready), [4]);
        assert_eq!(seqs(&in_order(&[first, second], ORDERED, 4).ready), [0; 0]);
        assert_eq!(seqs(&in_order(&[waiting, first, copy], ORDERED, 0).ready), [1]);
        assert_eq!(seqs(&in_order(&[first], Order { is_unsettled: true, ..ORDERED }, 0).ready), [0; 0]);

        let beyond = in_order(&[first], Order { cursor: 3, ..ORDERED }, 0);
        assert!(beyond.ready.is_empty() && beyond.needs_log);
        let switched_on = in_order(&[first, entry(Section::Schedule, 2, Some(300))], ORDERED, 0);
        assert_eq!((seqs(&switched_on.ready), seqs(&switched_on.updates)), (vec![], vec![2]));
    }
}

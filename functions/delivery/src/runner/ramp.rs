//! The rising rate at which a backlog goes when a hold ends, so that the receiver meets no stampede.

use std::f64::consts::LN_2;

use hookwell_shared::domain::decide::Conditions;

/// Requests a second when a hold ends.
const START: u32 = 10;

/// What has happened since the ramp was last worked out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Since {
    /// Waiting retries have been made due.
    pub has_new_round: bool,
    /// Every attempt has failed for a minute.
    pub is_failing: bool,
    pub attempts: u32,
    pub successes: u32,
}

/// How many requests have raised the rate. `None` once there is no backlog to catch up on.
pub fn advance(ramp: Option<u32>, conditions: Conditions, since: Since, has_backlog: bool) -> Option<u32> {
    if conditions.ordered {
        return None;
    }
    if conditions.is_held() || since.has_new_round {
        return Some(0);
    }
    // A receiver that keeps failing still gets every first attempt, so those must not wait for a success.
    let gained = if since.is_failing { since.attempts } else { since.successes };
    ramp.filter(|_| has_backlog).map(|before| before.saturating_add(gained))
}

/// Requests a second. Adding ln 2 for each request doubles the rate each second.
pub fn rate(ramp: u32) -> u32 {
    START + (f64::from(ramp) * LN_2) as u32
}

#[cfg(test)]
mod tests {
    use hookwell_shared::time::Timestamp;

    use super::*;

    #[test]
    fn a_ramp_starts_at_a_hold_and_lasts_while_there_is_a_backlog() {
        let free = Conditions::default();
        let (down, held) = (Conditions { is_down: true, ..free }, Some(Timestamp(1)));
        let since = Since { has_new_round: false, is_failing: false, attempts: 5, successes: 2 };
        for (before, conditions, since, has_backlog, after) in [
            (None, free, since, true, None),
            (None, down, since, true, None),
            (None, Conditions { paused: true, ..free }, since, false, Some(0)),
            (Some(9), Conditions { held_until: held, ..down }, since, false, Some(0)),
            (Some(9), free, Since { has_new_round: true, ..since }, true, Some(0)),
            (Some(9), free, since, true, Some(11)),
            (Some(9), free, Since { is_failing: true, ..since }, true, Some(14)),
            (Some(9), free, since, false, None),
            (Some(9), Conditions { ordered: true, held_until: held, ..free }, since, true, None),
        ] {
            assert_eq!(advance(before, conditions, since, has_backlog), after, "{before:?} {conditions:?}");
        }
    }
}

//! Retry schedules, walked from the first failure to the last.

use std::time::Duration;

use hookwell_shared::domain::profile::Profile;
use hookwell_shared::domain::retry::{FailedAttempt, RetryPolicy};
use hookwell_shared::domain::retry_after::parse as parse_retry_after;
use hookwell_shared::time::Timestamp;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;

const START: Timestamp = Timestamp(1_800_000_000_000);
const DAY: u64 = 86_400;

fn delays() -> impl Strategy<Value = Vec<u32>> {
    vec(prop_oneof![0..10_u32, 0..=30 * DAY as u32], 0..=50)
}

fn jitter() -> impl Strategy<Value = f64> {
    prop_oneof![Just(0.0), Just(1.0), 0.0..1.0]
}

fn plain(delays_seconds: Vec<u32>) -> RetryPolicy {
    RetryPolicy { delays_seconds, max_delay_seconds: None, deadline_seconds: None, statuses: None }
}

fn failed(attempts: usize, now: Timestamp, jitter: f64) -> FailedAttempt {
    FailedAttempt { attempts, started_at: START, now, status: Some(500), retry_after: None, jitter }
}

/// The waits, in milliseconds, of a delivery whose every attempt fails at once.
fn waits(policy: &RetryPolicy, jitter: f64, retry_after: Option<u64>) -> Vec<u64> {
    let (mut waits, mut now, retry_after) = (Vec::new(), START, retry_after.map(Duration::from_secs));
    while let Some(next) =
        policy.next_attempt(FailedAttempt { retry_after, ..failed(waits.len() + 1, now, jitter) })
    {
        assert!(waits.len() < 100, "it goes on for ever");
        waits.push(next.0 - now.0);
        now = next;
    }
    waits
}

fn is_within_jitter(wait: u64, seconds: u32) -> bool {
    wait.abs_diff(u64::from(seconds) * 1000) <= u64::from(seconds) * 100 + 1
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn every_delay_is_used_once_give_or_take_a_tenth(delays in delays(), jitter in jitter()) {
        let waits = waits(&plain(delays.clone()), jitter, None);
        prop_assert_eq!(waits.len(), delays.len());
        prop_assert!(waits.into_iter().zip(delays).all(|(wait, delay)| is_within_jitter(wait, delay)));
    }

    #[test]
    fn jitter_goes_both_ways(delay in 1..100_000_u32) {
        let [low, none, high] = [0.0, 0.5, 1.0].map(|jitter| waits(&plain(vec![delay]), jitter, None)[0]);
        prop_assert!(low < none && none < high);
        prop_assert_eq!(none, u64::from(delay) * 1000);
    }

    #[test]
    fn retry_after_is_a_lower_bound_and_adds_no_attempt(delays in delays(), jitter in jitter(), asked in 0..=DAY) {
        let policy = plain(delays);
        let expected: Vec<_> = waits(&policy, jitter, None).into_iter().map(|wait| wait.max(asked * 1000)).collect();
        prop_assert_eq!(waits(&policy, jitter, Some(asked)), expected);
    }

    #[test]
    fn nothing_passes_the_cap(delays in delays(), cap in 1..100_000_u32, jitter in jitter(), asked in option::of(0..=DAY)) {
        let free = plain(delays);
        let capped = RetryPolicy { max_delay_seconds: Some(cap), ..free.clone() };
        let expected: Vec<_> = waits(&free, jitter, asked).into_iter().map(|wait| wait.min(u64::from(cap) * 1000)).collect();
        prop_assert_eq!(waits(&capped, jitter, asked), expected);
    }

    #[test]
    fn the_last_attempt_is_at_the_deadline(
        delays in vec(1..5000_u32, 1..10), cap in option::of(1..5000_u32), deadline in 1..200_000_u32,
        jitter in jitter(), asked in option::of(0..5000_u64),
    ) {
        let policy = RetryPolicy { max_delay_seconds: cap, deadline_seconds: Some(deadline), ..plain(delays) };
        let total: u64 = waits(&policy, jitter, asked).into_iter().sum();
        prop_assert!(total <= u64::from(deadline) * 1000);
        // A policy that would run out of attempts first must be refused.
        prop_assert!(total == u64::from(deadline) * 1000 || policy.check().is_err());
    }

    #[test]
    fn only_polpo_and_chats_are_choosy_about_statuses(status in option::of(300..600_u16)) {
        for profile in Profile::all_built_in() {
            let expected = !["polpo", "slack", "discord", "teams"].contains(&profile.name.as_str()) || matches!(status, None | Some(408 | 429 | 500..));
            let next = profile.retry.next_attempt(FailedAttempt { status, ..failed(1, START, 0.5) });
            prop_assert_eq!(next.is_some(), expected, "{}", &profile.name);
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_up_to_a_day(seconds in 0..2 * DAY, huge in "[1-9]([0-9]{5,8}|[0-9]{10,30})") {
        let expected = Some(Duration::from_secs(seconds.min(DAY)));
        prop_assert_eq!(parse_retry_after(&seconds.to_string(), START), expected);
        let then = jiff::Timestamp::from_second((START.unix_seconds() + seconds) as i64).unwrap();
        let dates = [
            "%a, %d %b %Y %H:%M:%S GMT", "%a, %d %b %Y %H:%M:%S UTC", "%a, %d %b %Y %H:%M:%S +0000", "%a, %d-%b-%Y %H:%M:%S GMT",
            "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%s",
        ];
        let numbers = ["N.0", "N.000", " +N ", "0N", "N, N", "\"N\"", "Ns", "N seconds"];
        let dates = dates.map(|format| then.strftime(format).to_string());
        for text in numbers.map(|number| number.replace('N', &seconds.to_string())).iter().chain(&dates) {
            prop_assert_eq!(parse_retry_after(text, START), expected, "{}", text);
        }
        prop_assert_eq!(parse_retry_after("0.25", START), Some(Duration::from_millis(250)));
        prop_assert_eq!(parse_retry_after(&huge, START), Some(Duration::from_secs(DAY)));
    }

    #[test]
    fn any_other_retry_after_is_ignored(text in "-[0-9]{1,5}|[0-9]{1,3} minutes|[a-z ]{0,8}") {
        prop_assert_eq!(parse_retry_after(&text, START), None);
    }
}

use std::collections::HashMap;
use std::time::Duration;

use hookwell_local::Receipt;
use hookwell_shared::ports::{Clock, Lane, MAX_RECEIVES, Message, Queue, Received};
use hookwell_shared::time::Timestamp;

use crate::{Rig, START};

pub fn message(group: &str, delay_seconds: u64, body: &str) -> Message {
    Message {
        lane: Lane::First,
        group: group.into(),
        delay: Duration::from_secs(delay_seconds),
        body: body.into(),
    }
}

fn take_all(rig: &Rig) -> Vec<(Receipt, Received)> {
    std::iter::from_fn(|| rig.store.queue.take(Lane::First).unwrap()).collect()
}

/// Sends, takes, failures and restarts in a seeded order, against a map of what is owed and when.
#[tokio::test]
async fn every_message_comes_once_and_never_early() {
    let mut seed = 7u64;
    let mut below = |bound: u64| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) % bound
    };
    let (mut rig, mut owed, mut running) = (Rig::new(), HashMap::<String, Timestamp>::new(), Vec::new());
    for step in 0.. {
        let winding_down = step > 1500;
        match below(20) {
            0..3 if !winding_down => {
                let group = format!("group-{}", below(4));
                let count = [1, 3, 30, 400][below(4) as usize];
                let numbered = |number| {
                    message(&group, [0, 0, 0, 5, 60][below(5) as usize], &format!("{step}-{number}"))
                };
                let messages: Vec<_> = (0..count).map(numbered).collect();
                owed.extend(
                    messages.iter().map(|message| (message.body.clone(), rig.clock.now() + message.delay)),
                );
                rig.store.queue.send(messages).await.unwrap();
            }
            3 => rig.clock.set(rig.clock.now() + Duration::from_secs(below(10))),
            4 if below(10) == 0 => {
                running.clear();
                rig = rig.restart();
                owed.values_mut().for_each(|due| *due = rig.clock.now());
            }
            _ => {
                for (receipt, Received { body, .. }) in take_all(&rig) {
                    assert!(*owed.get(&body).expect("it came twice") <= rig.clock.now(), "{body} came early");
                    running.push((receipt, body));
                }
                for _ in 0..below(running.len() as u64 + 1) {
                    let (receipt, body) = running.swap_remove(below(running.len() as u64) as usize);
                    let succeeded = below(10) > 0;
                    assert!(!succeeded || owed.remove(&body).is_some(), "{body} ran twice");
                    rig.store.queue.finish(receipt, succeeded);
                }
            }
        }
        assert_eq!(
            rig.store.queue.waiting_and_running(Lane::First),
            (owed.len() - running.len(), running.len())
        );
        if winding_down && owed.is_empty() {
            break;
        }
        assert!(step < 100_000, "{} messages never came", owed.len());
    }
    assert_eq!(rig.restart().store.queue.next_due(), None);
}

#[tokio::test]
async fn owners_take_turns_and_then_their_groups_however_many_messages_run() {
    let rig = Rig::new();
    rig.store.queue.send(vec![message("a/1", 0, "hangs"); 10_000]).await.unwrap();
    let hanging = take_all(&rig);
    assert_eq!(hanging.len(), 10_000);
    for (group, count) in [("a/1", 3), ("a/2", 1), ("a/3", 1), ("b/1", 2), ("c", 1)] {
        rig.store.queue.send(vec![message(group, 0, "m"); count]).await.unwrap();
    }
    let taken = take_all(&rig);
    let groups: Vec<_> = taken.iter().map(|(receipt, _)| receipt.group()).collect();
    assert_eq!(groups, ["a/1", "b/1", "c", "a/2", "b/1", "a/3", "a/1", "a/1"]);
}

#[tokio::test]
async fn slow_streams_leave_room_for_another_tenants() {
    let rig = Rig::new();
    let queue = &rig.store.queue;
    let mut stuck = Vec::new();
    for tenant in 0..100 {
        let push = Message { lane: Lane::Stream, ..message(&tenant.to_string(), 0, "m") };
        queue.send(vec![push; 40]).await.unwrap();
        let before = stuck.len();
        stuck.extend(std::iter::from_fn(|| queue.take(Lane::Stream).unwrap()));
        assert!((1..=32).contains(&(stuck.len() - before)));
    }
    assert!(stuck.len() < 200, "{} run at once", stuck.len());
}

#[tokio::test]
async fn messages_that_were_saved_under_a_clock_that_was_ahead_come_after_a_restart() {
    let rig = Rig::new();
    rig.clock.set(START + Duration::from_secs(86_400));
    rig.store.queue.send(vec![message("group", 1, "saved")]).await.unwrap();
    rig.clock.set(START);
    let rig = rig.restart();
    rig.store.queue.send(vec![message("group", 10, "later")]).await.unwrap();
    assert_eq!(take_all(&rig).into_iter().map(|(_, received)| received.body).collect::<Vec<_>>(), ["saved"]);
    assert_eq!(rig.store.queue.next_due(), Some(START + Duration::from_secs(10)));
}

#[tokio::test]
async fn failures_back_off_and_are_counted_across_restarts() {
    let mut rig = Rig::new();
    rig.store.queue.send(vec![message("group", 0, "m")]).await.unwrap();
    for failures in 0..=MAX_RECEIVES {
        let (receipt, received) = take_all(&rig).pop().unwrap();
        assert_eq!(received.dead_letter, failures == MAX_RECEIVES);
        rig.store.queue.finish(receipt, false);
        assert!(take_all(&rig).is_empty());
        let due = rig.store.queue.next_due().unwrap();
        assert_eq!(due.since(rig.clock.now()).as_secs(), 1 << failures);
        rig = rig.restart();
    }
}

#[tokio::test]
async fn a_clock_that_is_set_back_neither_repeats_nor_strands_messages() {
    let rig = Rig::new();
    rig.store.queue.send(vec![message("group", 0, "before")]).await.unwrap();
    let _running = take_all(&rig);
    let earlier = START - Duration::from_secs(3600);
    rig.clock.set(earlier);
    rig.store.queue.send(vec![message("group", 10, "after")]).await.unwrap();
    assert_eq!(rig.store.queue.next_due(), Some(earlier + Duration::from_secs(10)));
    rig.clock.set(START + Duration::from_secs(1));
    assert_eq!(take_all(&rig).into_iter().map(|(_, received)| received.body).collect::<Vec<_>>(), ["after"]);
}

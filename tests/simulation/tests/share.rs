//! Invariant 6 at scale: what one tenant's bad receivers do to another tenant, on the template's workers.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::actors::{self, Client, Owner, admin, publisher};
use crate::dice::Dice;
use crate::faults::Plan;
use crate::ledger::{Ledger, Receiver, Request, Settings, Webhook};
use crate::marks;
use crate::shape::{LONG_RETENTION, Shape, Size};
use crate::spans::seconds;
use crate::template::TEMPLATE;
use crate::world::{World, in_virtual_time};

/// In the burst for the bad receivers, all together.
const DELIVERIES: usize = 10_000;
const WATCHED_SECONDS: usize = 180;
const BOUND: Duration = seconds(30);
const RETRY_SECONDS: u32 = 5;
/// Just under the 5 s that one might take as the line between quick and slow.
const SLOW: Receiver = Receiver::Takes(Duration::from_millis(4900));

async fn publish(client: &Client, count: usize) {
    let events: Vec<_> = (0..count).map(|_| publisher::new_event(client, "order.paid", None)).collect();
    assert!(publisher::publish(client, &events).await);
}

/// The other tenant publishes an event a second, to a receiver that takes each at its second attempt.
async fn play(receiver: Receiver, webhooks: usize) -> Ledger {
    let dice = Dice::new(0);
    let shape =
        Shape { workers: TEMPLATE.workers, retention: LONG_RETENTION, ..Shape::draw(&dice, Size::Small) };
    let world = World::new(dice, shape, Plan::default(), false);
    let _log = marks::listen(&world);
    let (admin, observer) = actors::deploy(&world);
    let (other, bad) = (admin::add_tenant(&admin), admin::add_tenant(&admin));
    admin::add_profile(&admin).await;
    for (client, receiver) in
        [(&other, Receiver::Reluctant)].into_iter().chain(vec![(&bad, receiver); webhooks])
    {
        let webhook =
            Webhook { receiver, delays: vec![RETRY_SECONDS], timeout: seconds(15), ..Webhook::default() };
        let settings = Settings { exists: true, active: true, ..Settings::default() };
        Owner::create(client, &observer, webhook, settings).await;
    }

    join_all((0..DELIVERIES / webhooks / 100).map(|_| publish(&bad, 100))).await;
    for _ in 0..WATCHED_SECONDS {
        publish(&other, 1).await;
        sleep(seconds(1)).await;
    }
    sleep(2 * BOUND + seconds(10)).await;
    std::mem::take(&mut *world.ledger.lock())
}

fn assert_spares_others(receiver: Receiver, webhooks: usize) {
    let ledger = in_virtual_time(play(receiver, webhooks));
    assert!(ledger.findings.0.is_empty(), "{:?}", ledger.findings);
    assert!(ledger.webhooks[1..].iter().all(|bad| !bad.requests.is_empty()), "a bad receiver got nothing");

    let requests = &ledger.webhooks[0].requests;
    let due = |request: &Request| match requests.iter().find(|first| first.n == request.n) {
        Some(first) if request.attempt > 1 => first.during.end + seconds(RETRY_SECONDS.into()),
        _ => ledger.events[request.n].published.start,
    };
    let worst = [(1, "first attempts"), (2, "retries")].map(|(attempt, name)| {
        let made = requests.iter().filter(|request| request.attempt == attempt);
        let mut waits: Vec<_> =
            made.map(|request| request.during.start.saturating_sub(due(request))).collect();
        assert_eq!(waits.len(), WATCHED_SECONDS, "the other tenant's {name}");
        waits.sort();
        let (median, worst) = (waits[waits.len() / 2], waits[waits.len() - 1]);
        println!(
            "{webhooks} of {receiver:?}: another tenant's {name} wait {median:?}, and {worst:?} at worst"
        );
        worst
    });
    assert!(worst.iter().all(|worst| *worst <= BOUND));
}

#[test]
fn a_receiver_that_hangs() {
    assert_spares_others(Receiver::Hanging, 1);
}

#[test]
fn a_slow_receiver() {
    assert_spares_others(SLOW, 1);
}

#[test]
fn a_hundred_receivers_that_hang() {
    assert_spares_others(Receiver::Hanging, 100);
}

#[test]
fn a_hundred_slow_receivers() {
    assert_spares_others(SLOW, 100);
}

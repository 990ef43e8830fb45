//! Invariant 6 at scale: what a burst for a bad receiver does to another tenant, on the template's workers.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::actors::{self, Client, Owner, admin, publisher};
use crate::dice::Dice;
use crate::faults::Plan;
use crate::ledger::{Receiver, Settings, Webhook};
use crate::shape::{LONG_RETENTION, Shape, Size};
use crate::spans::seconds;
use crate::template::TEMPLATE;
use crate::world::{World, in_virtual_time};

const DELIVERIES: usize = 10_000;
const WATCHED_SECONDS: usize = 360;
const BOUND: Duration = seconds(30);

async fn publish(client: &Client, count: usize) {
    let events: Vec<_> = (0..count).map(|_| publisher::new_event(client, "order.paid", None)).collect();
    assert!(publisher::publish(client, &events).await);
}

/// From publishing to the request, for a healthy webhook that gets an event a second. Sorted.
async fn waits_beside(receiver: Receiver) -> Vec<Duration> {
    let dice = Dice::new(0);
    let shape =
        Shape { workers: TEMPLATE.workers, retention: LONG_RETENTION, ..Shape::draw(&dice, Size::Small) };
    let world = World::new(dice, shape, Plan::default(), false);
    let (admin, observer) = actors::deploy(&world);
    let (healthy, bad) = (admin::add_tenant(&admin), admin::add_tenant(&admin));
    admin::add_profile(&admin).await;
    for (client, receiver) in [(&healthy, Receiver::Healthy), (&bad, receiver)] {
        let webhook = Webhook { receiver, delays: vec![5], timeout: seconds(15), ..Webhook::default() };
        Owner::create(
            client,
            &observer,
            webhook,
            Settings { exists: true, active: true, ..Settings::default() },
        )
        .await;
    }

    join_all((0..DELIVERIES / 100).map(|_| publish(&bad, 100))).await;
    for _ in 0..WATCHED_SECONDS {
        publish(&healthy, 1).await;
        sleep(seconds(1)).await;
    }
    sleep(BOUND).await;

    let ledger = world.ledger.lock();
    let requests = ledger.webhooks[0].requests.iter();
    let mut waits: Vec<_> =
        requests.map(|one| one.during.start - ledger.events[one.n].published.start).collect();
    waits.sort();
    waits
}

fn assert_spares_others(receiver: Receiver) {
    let waits = in_virtual_time(waits_beside(receiver));
    assert_eq!(waits.len(), WATCHED_SECONDS);
    let (median, worst) = (waits[waits.len() / 2], waits[waits.len() - 1]);
    println!("{receiver:?}: a healthy webhook waits {median:?} at the median, {worst:?} at worst");
    assert!(worst <= BOUND);
}

#[test]
fn a_hanging_receiver_spares_other_tenants() {
    assert_spares_others(Receiver::Hanging);
}

#[test]
fn a_slow_receiver_spares_other_tenants() {
    assert_spares_others(Receiver::Slow);
}

//! Publishers that race each other, and sometimes themselves.

use futures_util::future::{join, join_all};
use serde_json::{Value, json};

use super::client::{Client, back_off};
use crate::ledger::Event;
use crate::shape::Size;
use crate::spans::seconds;

const NAMES: [&str; 3] = ["order.paid", "order.paid", "user.left"];
const BATCH: usize = 100;

/// A few events, singly and in batches.
pub async fn trickle(client: Client) {
    let (world, dice) = (client.world(), &client.world().dice);
    for _ in 0..dice.roll(1..=3) {
        world.pause(0..=dice.pick(&[5, 300, 4000, 4000, 40_000])).await;
        let names: Vec<_> = (0..dice.pick(&[1, 1, 1, 2, 4])).map(|_| dice.pick(&NAMES)).collect();
        publish_somehow(&client, &names).await;
    }
}

/// The run's burst, in full batches that all start together.
pub async fn burst(client: Client) {
    let (world, dice) = (client.world(), &client.world().dice);
    let name = |_| match world.shape.size {
        Size::Thousands if dice.chance(0.97) => "page.viewed",
        _ => dice.pick(&NAMES),
    };
    let names: Vec<_> = (0..world.shape.burst).map(name).collect();
    world.wait_until(world.shape.burst_at).await;
    join_all(names.chunks(BATCH).map(|names| publish_somehow(&client, names))).await;
}

async fn publish_somehow(client: &Client, names: &[&'static str]) {
    let dice = &client.world().dice;
    let has_ids = dice.chance(0.5);
    let draft = |name: &&'static str| {
        let mut event = new_event(client, name, dice.pick(&[None, None, Some("ann"), Some("bob")]));
        if has_ids {
            event["eventId"] = format!("event-{}", event["data"]["n"]).into();
        }
        if dice.chance(0.01 / names.len() as f64) {
            // Too large for its own item, and for a frame.
            event["data"]["padding"] = "x".repeat(33_000).into();
        }
        event
    };
    let events: Vec<_> = names.iter().map(draft).collect();
    if !has_ids {
        // Nothing makes a second try safe, so there is none.
        publish(client, &events).await;
    } else if dice.chance(0.3) {
        join(insist(client, &events), insist(client, &events)).await;
    } else {
        insist(client, &events).await;
    }
}

pub fn new_event(client: &Client, name: &'static str, recipient: Option<&'static str>) -> Value {
    let (world, tenant) = (client.world(), client.tenant);
    let (mut ledger, colour) = (world.ledger.lock(), world.dice.pick(&["red", "red", "blue"]));
    let data =
        json!({ "n": ledger.events.len(), "colour": colour, "of": ledger.tenants[tenant].watermark() });
    let published = world.now()..world.now();
    ledger.events.push(Event {
        tenant,
        name,
        colour,
        recipient,
        published,
        is_accepted: false,
        seq: None,
        erased: None,
    });
    json!({ "event": name, "data": data, "recipients": recipient.map(|subject| [subject]) })
}

async fn insist(client: &Client, events: &[Value]) {
    let world = client.world();
    // An `eventId` makes a second try safe only while the first one's event is kept.
    let deadline = world.now() + world.shape.retention / 2;
    for tries in 0..20 {
        if world.now() > deadline || publish(client, events).await {
            return;
        }
        back_off(tries).await;
    }
}

/// Returns whether it was answered.
pub async fn publish(client: &Client, events: &[Value]) -> bool {
    let world = client.world();
    let answer = match events {
        [event] => client.try_call("POST", "events", event).await,
        _ => client.try_call("POST", "events/batch", &json!({ "events": events })).await,
    };
    let (ledger, mut last) = (&mut *world.ledger.lock(), 0);
    for (index, event) in events.iter().enumerate() {
        let n = event["data"]["n"].as_u64().unwrap() as usize;
        let event = &mut ledger.events[n];
        let Some(answer) = answer.as_ref().filter(|answer| answer.is_ok()) else {
            if !event.is_accepted {
                // A write can land some seconds after its call has failed.
                event.published.end = world.now() + seconds(6);
            }
            continue;
        };
        if !std::mem::replace(&mut event.is_accepted, true) {
            event.published.end = world.now();
        }
        let receipt = if events.len() == 1 { &answer.body } else { &answer.body["events"][index] };
        let seq = receipt["seq"].as_u64().unwrap_or(0);
        // One that outlasts its tenant's erasure may be numbered by what is left of the log, where nobody reads.
        let is_erased = ledger.tenants[client.tenant].erasure.as_ref().is_some_and(|erasure| !erasure.drains);
        let is_right = seq > last && *event.seq.get_or_insert(seq) == seq || is_erased;
        ledger.findings.require(
            is_right,
            "log",
            format_args!("event {n} got {seq}: out of order, or a second"),
        );
        last = seq;
    }
    answer.is_some()
}

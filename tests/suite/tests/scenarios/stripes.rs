//! A webhook's deliveries are dealt over partitions, so that DynamoDB takes 1,000 of them a second.

use std::collections::HashMap;

use hookwell_shared::domain::event::Event;
use hookwell_shared::domain::ids::{DeliveryKey, Generation};
use hookwell_shared::ports::Key;
use hookwell_shared::store::layout;

use crate::prelude::*;

async fn no_partition_takes_two_writes_for_each_delivery(w: &mut World) {
    w.hook("h", json!({ "events": ["even"] })).await;
    let pair = ["odd", "even"].map(|name| json!({ "event": name, "data": {} }));
    for _ in 0..4 {
        let events: Vec<_> = pair.iter().cycle().take(100).collect();
        w.api.post("events/batch", json!({ "events": events })).await.is(202);
    }
    let earlier = w.table.written().len();
    w.drain().await;

    let mut writes = HashMap::<String, usize>::new();
    for item in w.table.written().drain(earlier..) {
        *writes.entry(item.key.partition).or_default() += 1;
    }
    // An even deal gives 200, and 280 is over five standard deviations from that.
    assert!(writes.values().all(|count| *count < 280), "{writes:?}");
    let listed = w.api.list("webhooks/h/deliveries?limit=7").await;
    assert_eq!(seqs_of(&listed), (1..=200).rev().map(|n| 2 * n).collect::<Vec<_>>());
    for delivery in &listed[..30] {
        assert_eq!(w.api.delivery(&delivery["id"]).await["seq"], delivery["seq"]);
    }
}

#[test]
fn a_delivery_of_format_1_keeps_its_place() {
    let event = json!({ "seq": 7, "id": "e", "name": "a", "at": 1_798_896_907_000_u64, "until": 0 });
    let key = serde_json::from_value::<Event>(event).unwrap().delivery_key(3);
    assert_eq!(serde_json::from_value::<DeliveryKey>(json!([1_798_896_907_000_u64, 7, 3])).unwrap(), key);
    let generation = Generation(0x1234_5678_9abc_def0);
    assert_eq!(
        layout::delivery(generation, key),
        Key::new("d/123456789abcdef0/3", "068b5a71cbe00000000000007")
    );
    assert_eq!(key.id(generation).to_string(), "10833e52-524c-85cb-b6a8-5ca926c98b6c");
}

on_both_back_ends!(no_partition_takes_two_writes_for_each_delivery);

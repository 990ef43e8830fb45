//! Which webhooks get an event: patterns, filters, and when the webhook was made.

use crate::prelude::*;

fn sorted_names(w: &World, path: &str, field: &str) -> Vec<String> {
    let mut names: Vec<_> =
        w.receiver.requests(path).iter().map(|r| text(&r.json()[field]).to_owned()).collect();
    names.sort();
    names
}

async fn publish_names(w: &World, names: &[&str]) {
    let events: Vec<_> = names.iter().map(|name| json!({ "event": name, "data": 0 })).collect();
    w.api.post("events/batch", json!({ "events": events })).await.is(202);
    w.drain().await;
}

async fn patterns_choose_by_name_and_family(w: &mut World) {
    let names = ["ORDER:Paid", "order", "order.item.added", "order.paid", "orders.paid", "user.created"];
    let cases: [(&[&str], &[&str]); 7] = [
        (&["*"], &names),
        (&[], &[]),
        (&["order"], &["order"]),
        (&["Order.paid"], &["ORDER:Paid", "order.paid"]),
        (&["order.*"], &["ORDER:Paid", "order.item.added", "order.paid"]),
        (&["ORDER:item:*"], &["order.item.added"]),
        (&["user.*", "user.created", "USER.CREATED"], &["user.created"]),
    ];
    for (n, (patterns, _)) in cases.iter().enumerate() {
        w.hook(&format!("h{n}"), json!({ "events": patterns })).await;
    }
    publish_names(w, &names).await;
    for (n, (patterns, expected)) in cases.iter().enumerate() {
        assert_eq!(sorted_names(w, &format!("/h{n}"), "type"), *expected, "{patterns:?}");
    }
}

async fn weave_has_its_own_default_and_aliases(w: &mut World) {
    w.hook("default", json!({ "profile": "weave" })).await;
    w.hook("push", json!({ "profile": "weave", "events": ["push"] })).await;
    w.hook("promotion", json!({ "profile": "weave", "events": ["promotion.*"] })).await;
    w.hook("standard", json!({ "events": ["push", "promotion.*"] })).await;
    publish_names(w, &["workstream.weaved", "workstream.promoted", "workstream.created"]).await;
    assert_eq!(sorted_names(w, "/default", "event"), ["workstream.weaved"]);
    assert_eq!(sorted_names(w, "/push", "event"), ["workstream.weaved"]);
    assert_eq!(sorted_names(w, "/promotion", "event"), ["workstream.promoted"]);
    assert_eq!(w.receiver.count("/standard"), 0);
}

async fn a_filter_matches_every_pointer_by_type_and_value(w: &mut World) {
    let payloads = [
        r#"{"n":1, "region":"eu", "a/b":{"~":true}}"#,
        r#"{"n":"1", "region":"\u0065u", "items":[{"sku":"x"}]}"#,
        r#"{"n":1.0, "region":"us", "gone":null}"#,
        r#"{"n":9007199254740993}"#,
        r#"{"n":9007199254740992}"#,
        r#""eu""#,
    ];
    let cases: [(Value, &[u64]); 10] = [
        (json!({ "/n": 1 }), &[1, 3]),
        (json!({ "/n": "1" }), &[2]),
        (json!({ "/n": 9_007_199_254_740_993_u64 }), &[4]),
        (json!({ "/region": ["eu", "us"] }), &[1, 2, 3]),
        (json!({ "/region": "eu", "/n": 1 }), &[1]),
        (json!({ "/region": "EU" }), &[]),
        (json!({ "/a~1b/~0": true }), &[1]),
        (json!({ "/items/0/sku": "x" }), &[2]),
        (json!({ "/gone": null }), &[3]),
        (json!({ "": "eu" }), &[6]),
    ];
    for (n, (filter, _)) in cases.iter().enumerate() {
        w.hook(&format!("h{n}"), json!({ "filter": filter, "ordered": n % 2 == 1 })).await;
    }
    for data in payloads {
        w.api.post_data(data).await.is(202);
    }
    w.drain().await;
    for (n, (filter, expected)) in cases.iter().enumerate() {
        assert_eq!(w.receiver.sorted_seqs(&format!("/h{n}")), *expected, "{filter}");
    }
}

async fn a_filter_reads_a_large_payload(w: &mut World) {
    w.hook("h", json!({ "filter": { "/last": true } })).await;
    let padding = noise(100_000);
    let wanted = w.api.publish(json!({ "event": "e", "data": { "padding": padding, "last": true } })).await;
    w.api.publish(json!({ "event": "e", "data": { "padding": padding, "last": false } })).await;
    w.drain().await;
    assert_eq!(w.receiver.seqs("/h"), [wanted]);
}

async fn a_webhook_gets_only_its_tenants_events_from_after_its_creation(w: &mut World) {
    w.api.publish_one().await;
    w.hook("h", json!({})).await;
    w.hook("line", json!({ "ordered": true })).await;
    w.hook("off", json!({ "active": false })).await;
    let after = w.api.publish_one().await;
    w.api.tenant("acme2").publish_many(3).await;
    w.drain().await;
    assert_eq!((w.receiver.seqs("/h"), w.receiver.seqs("/line")), (vec![after], vec![after]));
    assert_eq!(w.receiver.count("/off"), 0);
}

async fn matching_uses_the_webhook_as_it_stood_when_the_event_was_published(w: &mut World) {
    w.hook("h", json!({})).await;
    w.hook("ordered", json!({ "ordered": true })).await;
    // More edits than one read of the earlier versions brings, and all before fan-out.
    let edits = [
        json!({ "events": ["other"] }),
        json!({ "events": null, "filter": { "/n": 1 } }),
        json!({ "filter": null }),
    ];
    let mut matching = Vec::new();
    for round in 0..12 {
        for id in ["h", "ordered"] {
            w.another_api().patch(&format!("webhooks/{id}"), edits[round % 3].clone()).await.is(200);
        }
        for n in [1, 2] {
            let seq = w.api.publish(json!({ "event": "order.paid", "data": { "n": n } })).await;
            matching.extend((n <= round % 3).then_some(seq));
        }
    }
    w.drain().await;
    assert_eq!((w.receiver.sorted_seqs("/h"), w.receiver.seqs("/ordered")), (matching.clone(), matching));
}

async fn an_event_from_just_before_a_stop_or_a_deletion_fails_and_says_why(w: &mut World) {
    w.hook("stopped", json!({})).await;
    w.hook("deleted", json!({})).await;
    w.api.publish_one().await;
    w.api.patch("webhooks/stopped", json!({ "active": false })).await.is(200);
    w.api.delete("webhooks/deleted").await.is(204);
    w.api.publish_one().await;
    w.drain().await;
    let deliveries = w.api.list("deliveries").await;
    assert_eq!(column(&deliveries, "lastErrorCode"), json!(["webhook_deleted", "webhook_inactive"]));
    assert_eq!((column(&deliveries, "seq"), w.receiver.total()), (json!([1, 1]), 0));
}

async fn nothing_is_queued_for_the_records_after_one_that_fails(w: &mut World) {
    w.errors_expected = true;
    w.hook("h", json!({})).await;
    let seqs = w.api.publish_many(3).await;
    let mut records = w.take_records();
    records.sort_by_key(|item| item.key.clone());
    let mut damaged = records.clone();
    damaged[1].body = "damaged".into();
    assert_eq!(w.try_fan_out(&damaged).await, [1, 2]);
    for _ in 0..3 {
        assert_eq!(w.try_fan_out(&damaged[1..]).await, [0, 1]);
    }
    w.fan_out(&records[1..]).await;
    w.drain().await;
    assert_eq!((w.receiver.sorted_seqs("/h"), w.queue_trips()), (seqs, 3));
}

async fn repeated_stream_records_send_nothing_twice(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.script("/h", &[status(500)]);
    let seqs = w.api.publish_many(4).await;
    let mut records = w.take_records();
    for _ in 0..3 {
        w.fan_out(&records).await;
        w.settle().await;
        records.reverse();
    }
    assert_eq!(w.receiver.sorted_seqs("/h"), seqs);
    w.drain().await;
    assert_eq!(w.receiver.count("/h"), 5);
    assert_eq!(column(&w.api.deliveries("h").await, "status"), json!(vec!["delivered"; 4]));
}

async fn a_webhook_with_channels_gets_only_events_that_name_one(w: &mut World) {
    w.hook("any", json!({})).await;
    w.hook("some", json!({ "channels": ["eu", " us "] })).await;
    w.hook("ordered", json!({ "channels": ["us"], "ordered": true })).await;
    for channels in [json!(null), json!(["eu"]), json!(["asia", "us"]), json!(["EU"])] {
        w.api.publish(merged(order_paid(), json!({ "channels": channels }))).await;
    }
    w.api.patch("webhooks/some", json!({ "channels": null })).await.is(200);
    w.api.publish_one().await;
    w.drain().await;
    let seqs = ["/any", "/some", "/ordered"].map(|path| w.receiver.sorted_seqs(path));
    assert_eq!(seqs, [vec![1, 2, 3, 4, 5], vec![2, 3, 5], vec![3]]);

    let named = |channels: Value| merged(order_paid(), json!({ "eventId": "one", "channels": channels }));
    for (channels, status) in [(json!(["a", "b"]), 202), (json!(["b", "a"]), 200), (json!(["a"]), 409)] {
        w.api.post("events", named(channels)).await.is(status);
    }
    w.api.post("events", named(json!(vec!["a"; 11]))).await.refused(400, "channels");
    w.api.patch("webhooks/some", json!({ "channels": [""] })).await.refused(400, "channels");
}

async fn names_may_hold_slashes_and_inner_spaces(w: &mut World) {
    w.hook("family", json!({ "events": ["orders/*"] })).await;
    w.hook("named", json!({ "events": ["orders.create", "invoice paid"] })).await;
    // API Gateway hands `%2F` over as `/`.
    for (name, status) in [("orders%2Fcreate", 201), ("orders/create", 200), ("Invoice%20Paid", 201)] {
        w.api.put(&format!("/v1/events/catalog/{name}"), json!({})).await.is(status);
    }
    assert_eq!(
        column(&w.api.list("/v1/events/catalog?limit=1").await, "event"),
        json!(["Invoice Paid", "orders/create"])
    );
    for name in ["orders/create", "Invoice Paid", "orders.lost"] {
        w.api.publish(json!({ "event": name, "data": {} })).await;
    }
    w.settle().await;
    assert_eq!(["/family", "/named"].map(|path| w.receiver.sorted_seqs(path)), [[1, 3], [1, 2]]);
    w.api.post("events", json!({ "event": "paid ", "data": {} })).await.refused(400, "event");
}

async fn a_filter_matches_an_array_if_any_element_does(w: &mut World) {
    w.hook("tags", json!({ "filter": { "/tags": ["vip", 2] } })).await;
    w.hook("skus", json!({ "filter": { "/items/sku": "b" } })).await;
    w.hook("first", json!({ "filter": { "/items/0/sku": "b" } })).await;
    for data in [
        r#"{"tags": ["new", "vip"], "items": [{"sku": "a"}, {"sku": "b"}]}"#,
        r#"{"tags": [2.0], "items": [{"sku": ["b"]}]}"#,
        r#"{"tags": [], "items": ["b", {"other": "b"}]}"#,
    ] {
        w.api.post_data(data).await.is(202);
    }
    w.settle().await;
    assert_eq!(
        ["/tags", "/skus", "/first"].map(|path| w.receiver.sorted_seqs(path)),
        [vec![1, 2], vec![1, 2], vec![2]]
    );
}

on_both_back_ends!(
    patterns_choose_by_name_and_family,
    weave_has_its_own_default_and_aliases,
    a_filter_matches_every_pointer_by_type_and_value,
    a_filter_reads_a_large_payload,
    a_webhook_gets_only_its_tenants_events_from_after_its_creation,
    matching_uses_the_webhook_as_it_stood_when_the_event_was_published,
    an_event_from_just_before_a_stop_or_a_deletion_fails_and_says_why,
    nothing_is_queued_for_the_records_after_one_that_fails,
    repeated_stream_records_send_nothing_twice,
    a_webhook_with_channels_gets_only_events_that_name_one,
    names_may_hold_slashes_and_inner_spaces,
    a_filter_matches_an_array_if_any_element_does,
);

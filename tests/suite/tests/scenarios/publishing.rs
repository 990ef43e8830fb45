//! Publishing, singly and in batches: payload bytes, numbers and idempotency.

use crate::prelude::*;

const ODD_JSON: &str = r#"{"z":1, "a":2.50, "id":9007199254740993123}"#;

async fn a_published_event_is_in_the_log(w: &mut World) {
    let answer = w.api.post("events", json!({ "event": "Order:Paid", "data": { "total": 5 } })).await.is(202);
    assert_has(&answer, json!({ "seq": 1, "event": "Order:Paid" }));
    assert_uuid(&answer["eventId"]);
    assert_eq!(millis_of(&answer["createdAt"]), START);

    let entry = merged(answer, json!({ "tenant": "acme", "data": { "total": 5 } }));
    assert_eq!(w.api.get("events/1").await.is(200), entry);
    assert_eq!(w.api.log().await, [entry]);
    assert_eq!(w.api.tenant("other").publish_one().await, 1);
    w.api.get("events/2").await.refused(404, "");
}

async fn the_same_bytes_are_signed_and_sent_on_retry_and_redelivery(w: &mut World) {
    let hook = w.hook("h", json!({})).await;
    w.receiver.script("/h", &[status(500)]);
    w.api.post_data(ODD_JSON).await.is(202);
    w.drain().await;
    w.api.act_on(&w.api.only_delivery("h").await, "redeliver").await.is(202);
    w.drain().await;

    let requests = w.receiver.requests("/h");
    assert_eq!(requests.len(), 3);
    for request in &requests {
        assert!(request.body.contains(&format!(r#""data":{ODD_JSON},"#)), "{}", request.body);
        assert_eq!(request.body, requests[0].body);
        assert_signed(request, &[&hook.secret]);
    }
}

async fn any_json_value_reaches_receivers_and_readers_unchanged(w: &mut World) {
    let hook = w.hook("h", json!({ "profile": "haystack" })).await;
    let payloads = [
        r#"{"t":"🦀"}"#,
        r#""text""#,
        "[1]",
        "null",
        "false",
        "-0.0E+999",
        r#""""#,
        r#"{"a":1,"a":2}"#,
        "{\r\n\t\"spaced\" : [ ]\n}",
        r#""\u0000 \ud83e\udd80 \/ \ud800 {data} {timestamp}""#,
        "\"\u{fffe}\u{ffff}\u{2028}\"",
    ];
    for data in payloads {
        let seq = w.api.post_data(data).await.is(202)["seq"].clone();
        w.settle().await;
        let request = w.receiver.last("/h");
        assert_eq!(request.body, data);
        assert_eq!(request.header("content-length"), data.len().to_string());
        let time = request.at / SECOND;
        let signature = hex_signature(&hook.secret, &format!("{time}.{data}"));
        assert_eq!(request.header("x-haystack-signature"), format!("t={time},v1={signature}"));
        for path in [format!("events/{seq}"), "events?since=0".into()] {
            assert!(w.api.get(&path).await.text.contains(&format!(r#""data":{data}"#)), "{path}: {data}");
        }
    }
}

async fn ten_large_events_at_once_are_all_delivered(w: &mut World) {
    w.hook("h", json!({ "profile": "haystack", "ordered": false })).await;
    let mut payloads: Vec<_> = (0..10).map(|_| format!("\"{}\"", noise(200_000))).collect();
    for answer in join_all(payloads.iter().map(|data| w.api.post_data(data))).await {
        answer.is(202);
    }
    w.drain().await;
    let mut bodies: Vec<_> = w.receiver.requests("/h").into_iter().map(|request| request.body).collect();
    bodies.sort();
    payloads.sort();
    assert!(bodies == payloads);
}

async fn a_bad_event_is_refused_by_field(w: &mut World) {
    for (change, field) in [
        (json!({ "event": "" }), "event"),
        (json!({ "event": "order paid " }), "event"),
        (json!({ "event": "order.*" }), "event"),
        (json!({ "event": 5 }), "event"),
        (json!({ "eventId": "" }), "eventId"),
        (json!({ "eventId": "é" }), "eventId"),
        (json!({ "eventId": "a\r\nb" }), "eventId"),
        (json!({ "tags": "one" }), "tags"),
        (json!({ "recipients": [1] }), "recipients"),
        (json!({ "eventID": "x" }), "eventID"),
    ] {
        w.api.post("events", merged(order_paid(), change)).await.refused(400, field);
    }
    w.api.post("events", json!({ "data": {} })).await.refused(400, "event");
    w.api.post("events", json!({ "event": "order.paid" })).await.refused(400, "data");
    assert_eq!(w.api.log().await.len(), 0);
}

fn claimed() -> Value {
    json!({ "event": "order.paid", "data": { "n": 1 }, "eventId": "o/1 #?", "tags": ["t"], "recipients": ["ann"] })
}

async fn a_repeated_event_id_answers_with_the_first_result(w: &mut World) {
    w.hook("h", json!({})).await;
    let first = w.api.post("events", claimed()).await.is(202);
    w.run_for(HOUR).await;
    assert_eq!(w.another_api().post("events", claimed()).await.is(200), first);
    w.api.tenant("other").post("events", claimed()).await.is(202);
    w.drain().await;
    assert_eq!((w.api.log().await.len(), w.receiver.count("/h")), (1, 1));
}

async fn a_repeated_event_id_with_other_content_is_a_conflict(w: &mut World) {
    w.api.publish(claimed()).await;
    for change in [
        json!({ "event": "order.sent" }),
        json!({ "data": { "n": 2 } }),
        json!({ "tags": ["u"] }),
        json!({ "recipients": ["bob"] }),
    ] {
        w.api.post("events", merged(claimed(), change)).await.refused(409, "eventId");
    }
    assert_eq!(column(&w.api.log().await, "data"), json!([{ "n": 1 }]));
}

async fn one_event_id_published_twenty_times_at_once_is_one_event(w: &mut World) {
    w.hook("h", json!({})).await;
    let apis = [w.api.clone(), w.another_api(), w.another_api()];
    let answers = join_all((0..20).map(|n| apis[n % 3].post("events", claimed()))).await;
    w.drain().await;

    let log = w.api.log().await;
    assert_eq!((log.len(), w.receiver.count("/h")), (1, 1));
    assert_eq!(answers.iter().filter(|answer| answer.status == 202).count(), 1);
    for answer in answers {
        assert_eq!(answer.is(if answer.status == 202 { 202 } else { 200 })["seq"], log[0]["seq"]);
    }
}

async fn an_event_id_is_free_again_after_its_publisher_died(w: &mut World) {
    w.hook("h", json!({})).await;
    w.table.stall_next_event().kill(w.api.post("events", claimed())).await;
    let seq = w.another_api().publish(claimed()).await;
    w.run_for(MINUTE).await;
    assert_eq!(seqs_of(&w.api.log().await), [seq]);
    assert_eq!(w.receiver.seqs("/h"), [seq]);
}

async fn a_stalled_publisher_and_its_retry_make_one_event(w: &mut World) {
    let retry = async { drop(w.another_api().post("events", claimed()).await.is(202)) };
    let late =
        w.table.stall_next_event().interrupt(w.api.post("events", claimed()), retry.boxed_local()).await;
    assert_eq!(json!([late.is(200)["seq"]]), column(&w.api.log().await, "seq"));
}

fn batch(ids: &[&str]) -> Value {
    let events: Vec<_> =
        ids.iter().map(|id| json!({ "event": "order.paid", "data": id, "eventId": id })).collect();
    json!({ "events": events })
}

async fn a_batch_is_numbered_in_the_order_given(w: &mut World) {
    w.hook("h", json!({})).await;
    let answer = w.api.post("events/batch", batch(&["c", "a", "b"])).await.is(202);
    let results = array(&answer["events"]);
    assert_eq!(column(results, "eventId"), json!(["c", "a", "b"]));
    let log = w.api.log().await;
    assert_eq!(column(&log, "data"), json!(["c", "a", "b"]));
    assert_eq!(seqs_of(&log), seqs_of(results));
    w.drain().await;
    assert_eq!(w.receiver.sorted_seqs("/h"), seqs_of(results));
}

async fn a_batch_can_be_sent_again(w: &mut World) {
    let first = w.api.post("events/batch", batch(&["a", "b"])).await.is(202);
    let again = w.api.post("events/batch", batch(&["a", "b", "c"])).await.is(202);
    assert_eq!(array(&again["events"])[..2], *array(&first["events"]));

    let mut changed = batch(&["a"]);
    changed["events"][0]["data"] = json!("other");
    w.api.post("events/batch", changed).await.refused(409, "eventId");
    assert_eq!(column(&w.api.log().await, "data"), json!(["a", "b", "c"]));
}

async fn an_event_id_twice_in_one_batch_is_never_stored_twice(w: &mut World) {
    let answer = w.api.post("events/batch", batch(&["a", "a"])).await;
    let stored = w.api.log().await.len();
    assert!(matches!((answer.status, stored), (202, 1) | (400, 0)), "{stored} stored after {}", answer.text);
}

async fn one_invalid_entry_stores_nothing_of_a_batch(w: &mut World) {
    let mut request = batch(&["a", "b", "c"]);
    request["events"][2]["event"] = json!("no*stars");
    w.api.post("events/batch", request).await.refused(400, "events[2]");
    w.api.post("events/batch", batch(&[])).await.refused(400, "events");
    assert_eq!(w.api.log().await.len(), 0);
    w.api.post("events", json!({ "event": "other", "data": 0, "eventId": "a" })).await.is(202);
}

async fn a_batch_that_loses_a_slot_still_comes_out_in_order(w: &mut World) {
    let seal = async {
        w.clock.advance(MINUTE);
        w.another_api().log().await;
    };
    let request = w.api.post("events/batch", batch(&["a", "b", "c"]));
    let answer = w.table.stall_next_event().interrupt(request, seal.boxed_local()).await.is(202);
    w.clock.advance(MINUTE);
    let log = w.api.log().await;
    assert_eq!(column(&log, "data"), json!(["a", "b", "c"]));
    assert_eq!(seqs_of(&log), seqs_of(array(&answer["events"])));
}

async fn a_repeat_takes_over_from_a_publisher_that_stalled_after_its_claim(w: &mut World) {
    let event = merged(order_paid(), json!({ "eventId": "a", "tags": ["t"] }));
    let gate = w.table.stall_next_event();
    let repeat = async {
        gate.reached().await;
        w.clock.advance(SECOND);
        let answer = w.api.post("events", event.clone()).await.is(202);
        gate.open();
        answer
    };
    let (first, second) = tokio::join!(w.api.post("events", event.clone()), repeat);
    assert_eq!(first.is(200), second);
    assert_eq!(seqs_of(&w.api.log().await), [2]);
    assert_eq!(
        column(w.api.get("events?tag=t").await.is(200)["events"].as_array().unwrap(), "seq"),
        json!([2])
    );
}

on_both_back_ends!(
    a_published_event_is_in_the_log,
    the_same_bytes_are_signed_and_sent_on_retry_and_redelivery,
    any_json_value_reaches_receivers_and_readers_unchanged,
    ten_large_events_at_once_are_all_delivered,
    a_bad_event_is_refused_by_field,
    a_repeated_event_id_answers_with_the_first_result,
    a_repeated_event_id_with_other_content_is_a_conflict,
    one_event_id_published_twenty_times_at_once_is_one_event,
    an_event_id_is_free_again_after_its_publisher_died,
    a_stalled_publisher_and_its_retry_make_one_event,
    a_batch_is_numbered_in_the_order_given,
    a_batch_can_be_sent_again,
    an_event_id_twice_in_one_batch_is_never_stored_twice,
    one_invalid_entry_stores_nothing_of_a_batch,
    a_batch_that_loses_a_slot_still_comes_out_in_order,
    a_repeat_takes_over_from_a_publisher_that_stalled_after_its_claim,
);

//! Whatever a receiver answers, or fails to.

use hookwell_shared::ports::Lane;

use crate::prelude::*;

/// Sends one event to a receiver that answers so, and returns the delivery.
async fn answered(w: &World, reply: Reply) -> Value {
    w.receiver.always("/h", reply);
    w.api.publish_one().await;
    w.drain().await;
    w.api.delivery(&w.api.deliveries("h").await[0]["id"]).await
}

#[track_caller]
fn assert_delivered_at_once(delivery: &Value) {
    assert_has(delivery, json!({ "status": "delivered", "attempts": 1 }));
}

async fn any_2xx_is_a_success(w: &mut World) {
    w.hook("h", json!({})).await;
    for code in [201, 204, 299] {
        let delivery = answered(w, status(code)).await;
        assert_delivered_at_once(&delivery);
        assert_eq!(delivery["lastStatusCode"], code);
    }
    assert_eq!(w.receiver.count("/h"), 3);
}

async fn a_redirect_is_a_failure_and_is_not_followed(w: &mut World) {
    w.hook("h", no_retries()).await;
    for code in [301, 302, 307, 308] {
        let delivery = answered(w, status(code).header("Location", &w.receiver.url("/moved"))).await;
        assert_has(&delivery, json!({ "status": "failed", "attempts": 1, "lastStatusCode": code }));
    }
    assert_eq!(w.receiver.count("/moved"), 0);
}

async fn a_binary_answer_leaves_a_valid_attempt_log(w: &mut World) {
    w.hook("h", json!({})).await;
    let delivery = answered(w, status(200).body(b"\x00\xff\x1f")).await;
    assert_delivered_at_once(&delivery);
    assert_eq!(delivery["attemptLog"][0]["responseBody"], "\0\u{fffd}\u{1f}");
}

async fn only_a_kibibyte_of_an_answer_is_read(w: &mut World) {
    w.hook("h", json!({})).await;
    let replies = [status(200).body(&vec![b'x'; 5_000_000]), Reply::Endless];
    for reply in replies {
        let delivery = answered(w, reply).await;
        assert_delivered_at_once(&delivery);
        assert_eq!(delivery["attemptLog"][0]["responseBody"], "x".repeat(1024));
    }
    let cut_in_a_character = answered(w, status(200).body(format!("x{}", "🦀".repeat(300)).as_bytes())).await;
    assert!(text(&cut_in_a_character["attemptLog"][0]["responseBody"]).len() <= 1024);
    assert_eq!(w.receiver.count("/h"), 3);
}

async fn a_gzip_answer_is_not_inflated(w: &mut World) {
    // A mebibyte of `A` as gzip. Members may follow one another.
    let zeros = "00".repeat(1015);
    let member = format!("1f8b0800000000000203edc13101000000c2a06ceb5fca10be4001{zeros}7c06c9bef68100001000");
    let gigabyte = hex::decode(member).unwrap().repeat(1024);

    w.hook("h", json!({})).await;
    let delivery = answered(w, status(200).header("Content-Encoding", "gzip").body(&gigabyte)).await;
    assert_delivered_at_once(&delivery);
    assert!(text(&delivery["attemptLog"][0]["responseBody"]).starts_with('\u{1f}'));
    assert_eq!(w.receiver.only("/h").values("accept-encoding"), [""; 0]);
}

async fn a_2xx_is_a_success_whatever_its_body_then_does(w: &mut World) {
    w.hook("h", json!({})).await;
    assert_delivered_at_once(&answered(w, Reply::Stalled).await);
}

async fn a_dripping_receiver_times_out_and_harms_no_other(w: &mut World) {
    w.hook("fast-1", json!({})).await;
    w.hook("slow", merged(no_retries(), json!({ "timeoutSeconds": 2 }))).await;
    w.hook("fast-2", json!({})).await;
    w.receiver.always("/slow", Reply::Dripping);
    w.api.publish_one().await;
    w.drain().await;

    let delivery = w.api.only_delivery("slow").await;
    assert_eq!(delivery["status"], "failed");
    assert_eq!(delivery["attemptLog"][0]["errorCode"], "timeout");
    for id in ["fast-1", "fast-2"] {
        assert_delivered_at_once(&w.api.only_delivery(id).await);
    }
}

async fn the_rest_of_a_batch_goes_out_while_one_receiver_hangs(w: &mut World) {
    let mut gates = Vec::new();
    for id in ["a", "b", "c"] {
        gates.push(w.receiver.hold_next(&w.hook(id, json!({})).await.path));
    }
    w.api.publish_one().await;
    let open_once_all_are_waiting = async {
        join_all(gates.iter().map(Gate::reached)).await;
        gates.iter().for_each(Gate::open);
    };
    tokio::join!(w.settle(), open_once_all_are_waiting);
    assert_eq!(column(&w.api.list("deliveries").await, "status"), json!(vec!["delivered"; 3]));
}

#[track_caller]
fn assert_failed_once(delivery: &Value, code: &str) {
    assert_has(delivery, json!({ "status": "delivered", "attempts": 2 }));
    let first = &delivery["attemptLog"][0];
    assert_has(first, json!({ "status": "failed", "errorCode": code, "statusCode": null }));
    assert!(!text(&first["error"]).is_empty());
}

async fn a_name_that_fails_to_resolve_once_is_retried(w: &mut World) {
    w.hook("h", json!({})).await;
    w.egress.break_next_name();
    assert_failed_once(&answered(w, status(200)).await, "dns");
}

async fn a_port_that_is_shut_once_is_retried(w: &mut World) {
    let socket = shut_port();
    w.hook("h", json!({ "url": format!("http://{}/h", socket.local_addr().unwrap()) })).await;
    w.api.publish_one().await;
    w.settle().await;
    let receiver = Receiver::start(socket, None, &w.clock);
    w.drain().await;
    assert_failed_once(&w.api.only_delivery("h").await, "connection");
    assert_eq!(receiver.count("/h"), 1);
}

async fn a_receiver_that_hangs_up_is_retried_by_the_schedule_alone(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.script("/h", &[Reply::HangUp]);
    w.api.publish_one().await;
    w.drain().await;
    assert_failed_once(&w.api.only_delivery("h").await, "connection");
    assert_eq!(w.receiver.count("/h"), 2);
}

/// Publishes an event, and returns the lane whose worker sent it.
async fn sending_lane(w: &World) -> Lane {
    let before = w.receiver.count("/h");
    w.api.publish_one().await;
    w.fan_out_all().await;
    w.work(&w.take_messages()).await;
    let lane = if w.receiver.count("/h") > before { Lane::First } else { Lane::Retry };
    w.settle().await;
    assert_eq!(w.receiver.count("/h"), before + 1);
    lane
}

async fn a_slow_receiver_leaves_the_lane_of_first_attempts_while_its_request_hangs(w: &mut World) {
    w.hook("h", json!({})).await;
    assert_eq!(sending_lane(w).await, Lane::First);
    let gate = w.receiver.hold_next("/h");
    w.api.publish_one().await;
    let meanwhile = async {
        assert_has(&w.api.deliveries("h").await[0], json!({ "seq": 2, "status": "pending", "attempts": 0 }));
        while w.api.list("deliveries?status=pending").await.is_empty() {
            w.clock.pause(SECOND).await;
        }
        w.clock.pause(SECOND).await;
        assert_eq!(sending_lane(w).await, Lane::Retry);
    };
    gate.interrupt(w.settle().boxed_local(), meanwhile.boxed_local()).await;
    w.settle().await;
    assert_eq!(sending_lane(w).await, Lane::First, "it has answered quickly since");
}

async fn success_statuses_say_what_is_delivered(w: &mut World) {
    w.hook("h", merged(no_retries(), json!({ "successStatuses": ["200", 302, " 4XX"] }))).await;
    let moved = answered(w, status(302).header("Location", &w.receiver.url("/moved"))).await;
    assert_delivered_at_once(&moved);
    assert_eq!(
        (text(&moved["attemptLog"][0]["location"]), w.receiver.count("/moved")),
        (&*w.receiver.url("/moved"), 0)
    );
    assert_delivered_at_once(&answered(w, status(410)).await);
    assert!(text(&answered(w, status(202)).await["lastError"]).contains("successStatuses"));
    for statuses in [json!([]), json!(["ok"]), json!(["1xx"]), json!(["20x"])] {
        w.api
            .patch("webhooks/h", json!({ "successStatuses": statuses }))
            .await
            .refused(400, "successStatuses");
    }
}

async fn a_profile_sets_the_content_type_and_the_success_statuses(w: &mut World) {
    w.api
        .put(
            "/v1/profiles/own",
            json!({ "contentType": "application/vnd.acme+json", "successStatuses": ["303"] }),
        )
        .await
        .is(201);
    w.hook("h", json!({ "profile": "own" })).await;
    assert_delivered_at_once(&answered(w, status(303)).await);
    let request = w.receiver.only("/h");
    assert_eq!(
        (request.header("content-type"), request.headers[0].0.as_str()),
        ("application/vnd.acme+json", "host")
    );
}

on_both_back_ends!(
    any_2xx_is_a_success,
    a_redirect_is_a_failure_and_is_not_followed,
    a_binary_answer_leaves_a_valid_attempt_log,
    only_a_kibibyte_of_an_answer_is_read,
    a_gzip_answer_is_not_inflated,
    a_2xx_is_a_success_whatever_its_body_then_does,
    a_dripping_receiver_times_out_and_harms_no_other,
    the_rest_of_a_batch_goes_out_while_one_receiver_hangs,
    a_name_that_fails_to_resolve_once_is_retried,
    a_port_that_is_shut_once_is_retried,
    a_receiver_that_hangs_up_is_retried_by_the_schedule_alone,
    a_slow_receiver_leaves_the_lane_of_first_attempts_while_its_request_hangs,
    success_statuses_say_what_is_delivered,
    a_profile_sets_the_content_type_and_the_success_statuses,
);

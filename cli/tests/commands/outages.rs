//! Pausing, resuming, recovering and retrying, and the jobs that they start.

use std::io::Write;
use std::net::TcpListener;

use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::harness::{Server, User, eventually, has, text};
use crate::mock::{Mock, status};

/// Its requests' bodies are the bare payloads.
fn register(user: &User, url: &str, flags: &str) {
    user.ok(&format!("webhooks register --id main --profile github --url {url} {flags}"));
}

fn publish(user: &User, event: &str, numbers: impl IntoIterator<Item = u32>) {
    for number in numbers {
        user.ok(&format!("events publish {event} --data {number}"));
    }
}

/// Waits until this many deliveries pass the test, and returns them, oldest first.
#[track_caller]
fn deliveries(user: &User, count: usize, passes: impl Fn(&Value) -> bool) -> Vec<Value> {
    eventually(|| {
        let found: Vec<_> = user.items("webhooks deliveries").into_iter().rev().filter(&passes).collect();
        (found.len() == count).then_some(found)
    })
}

fn bodies(receiver: &Mock) -> Vec<String> {
    receiver.seen().into_iter().map(|request| request.body).collect()
}

/// What stands under a heading in a table's first row.
#[track_caller]
fn cell(table: &str, heading: &str) -> String {
    let (headings, rows) = table.split_once('\n').unwrap();
    let start = headings.find(&format!("  {heading}  ")).unwrap();
    rows[start..].split_whitespace().next().unwrap().to_owned()
}

fn failing_at_first(failures: usize) -> Mock {
    Mock::answering(move |earlier| status(if earlier < failures { 503 } else { 200 }))
}

#[test]
fn a_pause_holds_events_and_resume_sends_them_in_order() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    register(&user, &receiver.url, "--ordered");
    has(user.ok("webhooks pause"), "Its events wait");
    publish(&user, "a", 1..=3);
    let held = deliveries(&user, 3, |it| it["heldBy"] == "paused");
    let list = user.ok("webhooks list");
    assert_eq!([cell(&list, "STATE"), cell(&list, "WAITING")], ["paused", "3"]);
    assert_eq!(cell(&list, "OLDEST WAITING"), held[0]["createdAt"]);
    assert_eq!(cell(&user.ok("webhooks deliveries"), "HELD BY"), "paused");
    has(user.ok(&format!("webhooks retry {}", text(&held[0]["id"]))), "until the webhook is resumed");
    has(user.fails("tenants delete acme --drain --yes"), "main is paused");
    user.ok("webhooks test --data 0");
    assert_eq!(bodies(&receiver), ["0"]);

    has(user.ok("webhooks resume"), "sending 3 deliveries");
    deliveries(&user, 4, |it| it["status"] == "delivered");
    assert_eq!(bodies(&receiver), ["0", "1", "2", "3"]);
    has(user.ok("webhooks resume"), "owed nothing");
}

#[test]
fn resume_sends_what_a_disabled_webhook_refused_and_missed() {
    let server = Server::start();
    let receiver = Mock::answering(|earlier| status(if earlier == 0 { 410 } else { 200 }));
    let user = server.user();
    user.ok(&format!("webhooks register --url {}", receiver.url));
    publish(&user, "a", [1]);
    deliveries(&user, 1, |it| it["status"] == "failed");
    eventually(|| (cell(&user.ok("webhooks list"), "STATE") == "disabled").then_some(()));
    publish(&user, "a", 2..=3);
    has(user.fails("webhooks recover"), "resume it");

    let job = &user.json("webhooks resume")["job"];
    assert_eq!(json!([job["kind"], job["status"], job["found"]]), json!(["resume", "done", 3]));
    deliveries(&user, 3, |it| it["status"] == "delivered");
    assert_eq!(receiver.seen().len(), 4);
}

#[test]
fn recover_counts_first_and_resolves_the_failures_that_it_was_asked_for() {
    let (server, receiver) = (Server::start(), failing_at_first(3));
    let user = server.user();
    register(&user, &receiver.url, "--retry ''");
    publish(&user, "invoice.paid", [1]);
    publish(&user, "user.created", 2..=3);
    deliveries(&user, 3, |it| it["status"] == "failed");
    has(user.ok("webhooks recover --dry-run"), "Would recover 3 deliveries");
    has(user.ok("webhooks recover --dry-run --until 2"), "Would recover 2 deliveries");
    has(user.fails("webhooks recover --since 1798896907"), "above the latest");
    has(user.fails("webhooks recover --events ''"), "names no event");
    assert_eq!(receiver.seen().len(), 3);

    has(user.ok("webhooks recover --events 'invoice.*, other'"), "sending 1 delivery.");
    let resend = deliveries(&user, 1, |it| it["status"] == "delivered").remove(0);
    assert_eq!(bodies(&receiver)[3..], ["1"]);
    let failure = format!("webhooks deliveries --status failed --event-id {}", text(&resend["eventId"]));
    assert_eq!(cell(&user.ok(&failure), "RESOLVED BY"), resend["id"]);
    let unresolved = user.items("webhooks deliveries --unresolved");
    assert_eq!(unresolved.iter().map(|it| &it["seq"]).collect::<Vec<_>>(), [3, 2]);
    has(user.fails("webhooks deliveries --unresolved --status pending"), "lists failures");
    has(user.ok("webhooks recover --events invoice.paid"), "Found nothing");

    user.ok("webhooks pause");
    has(user.ok("webhooks recover"), "Found 2 deliveries, to be sent once main is resumed");
}

#[test]
fn retry_sends_the_same_delivery_now_and_frees_those_behind_it() {
    let (server, receiver) = (Server::start(), failing_at_first(1));
    let user = server.user();
    register(&user, &receiver.url, "--retry 5h --ordered");
    publish(&user, "a", 1..=2);
    let first = deliveries(&user, 1, |it| it["attempts"] == 1).remove(0);
    let second = deliveries(&user, 1, |it| it["heldBy"] == "order").remove(0);
    let (first, second) = (text(&first["id"]), text(&second["id"]));
    has(user.ok(&format!("webhooks retry {second}")), &format!("behind {first}"));

    assert_eq!(user.ok(&format!("webhooks retry {first}")), format!("{first} is due now.\n"));
    assert_eq!(deliveries(&user, 2, |it| it["status"] == "delivered")[0]["id"], first);
    has(user.fails(&format!("webhooks retry {first}")), "has ended as delivered");
    assert_eq!(bodies(&receiver), ["1", "1", "2"]);
}

#[test]
fn a_cancel_during_a_request_does_not_claim_to_have_stopped_it() {
    let (server, receiver) = (Server::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let user = server.user();
    register(&user, &format!("http://{}", receiver.local_addr().unwrap()), "--timeout 30");
    publish(&user, "a", [1]);
    let open = deliveries(&user, 1, |it| it["underWay"] == true).remove(0);
    let id = text(&open["id"]);
    has(user.ok(&format!("webhooks retry {id}")), "already under way");
    has(user.ok(&format!("webhooks cancel {id}")), "Unless that succeeds");

    let (mut connection, _) = receiver.accept().unwrap();
    connection.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    deliveries(&user, 1, |it| it["status"] == "delivered" && it["underWay"] == false);
}

#[test]
fn a_job_that_was_left_running_can_be_followed_with_any_key_that_may_start_it() {
    let (server, receiver) = (Server::start(), failing_at_first(1));
    let user = server.user();
    register(&user, &receiver.url, "--retry 5h");
    publish(&user, "a", [1]);
    deliveries(&user, 1, |it| it["attempts"] == 1);
    let token = user.ok("tokens create --scopes admin");
    let customer = server.user().with("HOOKWELL_KEY", token.trim()).with("HOOKWELL_TENANT", "");

    let started = customer.ok("webhooks recover main --no-wait");
    let command = started.split('`').nth(1).unwrap().trim_start_matches("hookwell ");
    for reader in [customer, server.user().with("HOOKWELL_TENANT", "")] {
        let job = reader.json(command);
        assert_eq!(json!([job["tenant"], job["status"], job["found"]]), json!(["acme", "done", 1]));
    }
    has(user.fails("jobs show mistyped"), "404");
}

#[test]
fn repair_and_erasure_report_their_jobs() {
    let server = Server::start();
    let user = server.user();
    publish(&user, "a", 1..=2);
    user.ok("events publish a --tenant globex");
    has(user.ok("repair --since 36h"), "found 0 deliveries");
    has(user.ok("tenants delete acme --yes --wait"), "Erased acme, with 2 events.");
    let job = &user.json("tenants delete globex --yes --drain")["job"];
    assert_eq!(job["status"], "running");
    has(user.ok(&format!("jobs show {} --wait", text(&job["id"]))), "done");
    has(user.ok("jobs failed"), "No job has failed");
}

#[test]
fn a_job_that_fails_fails_the_command() {
    let job = |status| json!({ "id": "j1", "kind": "repair", "status": status, "found": 7 });
    let api = Mock::answering(move |earlier| {
        let answers = [json!({ "job": job("running") }), job("running"), job("failed")];
        let list = json!({ "items": [job("failed")], "next": null });
        answers.get(earlier).unwrap_or(&list).to_string().into_response()
    });
    let user = User::of(&api.url);
    let ran = user.run("repair --since 1h");
    assert_eq!(ran.stdout, "");
    has(ran.fails(), "the job j1 has failed");
    assert_eq!(api.request(3).uri, "/v1/jobs/j1");
    assert_eq!(cell(&user.ok("jobs failed"), "KIND"), "repair");
}

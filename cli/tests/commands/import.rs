//! `events import`.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::harness::{AWKWARD, Server, eventually, has, windows_forms};

const PING: &str = "{\"event\":\"ping\",\"data\":{}}\n";

fn numbered(number: usize) -> String {
    format!("{{\"event\":\"n\",\"data\":{number}}}\n")
}

#[test]
fn a_file_is_published_in_order_and_a_rerun_adds_nothing() {
    let server = Server::start();
    let user = server.user();
    user.save("events", (0..250).map(numbered).collect::<String>());
    assert_eq!(user.json("events import events --dry-run"), json!({ "events": 250 }));
    assert!(user.log().is_empty());

    assert_eq!(user.json("events import events"), json!({ "events": 250, "new": 250, "repeated": 0 }));
    assert_eq!(user.json("events import events"), json!({ "events": 250, "new": 0, "repeated": 250 }));
    assert!(user.log().iter().map(|entry| entry["data"].as_u64().unwrap()).eq(0..250));
}

#[test]
fn identical_lines_are_separate_events_wherever_they_move() {
    let server = Server::start();
    let user = server.user();
    user.pipe([PING, PING].concat(), "events import -").ok();
    assert_eq!(user.log().len(), 2);
    user.pipe([&numbered(1), PING, "\n", PING, PING].concat(), "events import -").ok();
    assert_eq!(user.log().len(), 4);
    user.pipe(PING, "events import - --namespace tuesday").ok();
    assert_eq!(user.log().len(), 5);
}

#[test]
fn a_file_saved_on_windows_holds_the_same_events() {
    let server = Server::start();
    let user = server.user();
    let clean =
        format!("{{\"event\":\"a\",\"data\":{AWKWARD}}}\n{{\"event\":\"b\",\"data\":null,\"eventId\":17}}\n");
    for saved in windows_forms(&clean).into_iter().chain([clean.trim_end().into()]) {
        user.save("events", saved);
        user.ok("events import events");
    }
    assert_eq!(user.ok("events tail --no-follow").lines().count(), 2);
    assert_eq!(user.ok("events show 1 --data"), AWKWARD);
    assert_eq!(user.json("events show 2")["eventId"], "17");
}

#[test]
fn every_bad_line_of_a_file_is_named_before_anything_is_sent() {
    let server = Server::start();
    let user = server.user();
    let bad = [
        (r#"{"event":"a","data":"#, "whole on one line"),
        (r#"{"event":"a*b","data":1}"#, "event: use"),
        (r#"{"event":"a","data":1,"evenId":"x"}"#, "evenId"),
        (r#"{"event":"a"}"#, "missing field `data`"),
        (r#"{"event":"a","data":1,"tenant":"globex"}"#, "for tenant globex"),
        ("{\"event\":\"a\",\"data\":1}\r{}", "CR alone"),
        (r#"[{"event":"a","data":1}]"#, "expected a JSON object"),
    ];
    user.save("events", format!("{PING}\n{}", bad.map(|(line, _)| line).join("\n")));
    let errors = user.fails("events import events");
    for (index, (error, (_, reason))) in errors.lines().zip(bad).enumerate() {
        has(error, &format!("events: line {}: ", index + 3));
        has(error, reason);
    }
    has(errors, "7 bad lines");

    user.save("events", [PING.as_bytes(), b"{\"event\":\"a\",\"data\":\"\xe9\"}"].concat());
    has(user.fails("events import events"), "line 2 is not valid UTF-8");
    user.save("events", format!("{PING}{}", "x".repeat(5 << 20)));
    has(user.fails("events import events"), "line 2 is longer");
    has(user.run("events import -").stderr, "standard input is empty");
    assert!(user.log().is_empty());
}

#[test]
fn a_line_that_the_server_refuses_stops_the_import_where_a_rerun_goes_on() {
    let server = Server::start();
    let user = server.user();
    user.ok(r#"catalog put n --schema {"type":"number"}"#);
    let mut lines: Vec<_> = (0..150).map(numbered).collect();
    lines[119] = "{\"event\":\"n\",\"data\":\"119\"}\n".to_owned();
    user.save("events", lines.concat());
    has(
        user.fails("events import events"),
        "stopped after 119 events, which a rerun will not repeat: events: line 120",
    );

    user.save("events", (0..150).map(numbered).collect::<String>());
    assert_eq!(user.json("events import events")["new"], 31);
    assert!(user.log().iter().map(|entry| entry["data"].as_u64().unwrap()).eq(0..150));
}

#[test]
fn large_events_are_split_into_requests_that_fit() {
    let server = Server::start();
    let user = server.user();
    let data = format!("\"{}\"", "é".repeat((1 << 19) - 1));
    user.save("events", format!("{{\"event\":\"big\",\"data\":{data}}}\n").repeat(5));
    assert_eq!(user.json("events import events")["new"], 5);
    assert!(user.ok("events show 5 --data") == data);
}

#[test]
fn a_pipe_is_published_as_it_comes_up_to_its_first_bad_line() {
    let server = Server::start();
    let user = server.user();
    let mut import =
        user.command("events import -").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = import.stdin.take().unwrap();
    stdin.write_all(PING.as_bytes()).unwrap();
    eventually(|| user.log().pop());
    stdin.write_all([PING, "oops\n", PING].concat().as_bytes()).unwrap();
    let output = import.wait_with_output().unwrap();
    assert!(!output.status.success());
    has(String::from_utf8(output.stderr).unwrap(), "standard input: line 3");
    assert_eq!(user.log().len(), 2);
}

#[test]
fn a_log_can_be_copied_to_another_server() {
    let (old, new) = (Server::start(), Server::start());
    old.user().ok(&format!("events publish a.b --event-id one --data '{AWKWARD}'"));
    new.user().pipe(old.user().ok("events tail --since 0 --no-follow --json"), "events import -").ok();
    assert_eq!(new.user().ok("events show 1 --data"), AWKWARD);
    has(new.user().ok("events find --event-id one"), "a.b");
}

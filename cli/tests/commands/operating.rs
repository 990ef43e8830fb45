//! `demo`, `smoke`, `repair`, and the flags and log of `serve`.

use std::fs;
use std::process::Command;

use axum::response::IntoResponse;

use crate::harness::{Server, User, has, json_lines, text};
use crate::mock::{Mock, status};

#[test]
fn demo_once_shows_a_failure_and_its_retry_and_leaves_nothing() {
    let user = User::offline();
    let output = user.ok("demo --once");
    let mut rest = output.as_str();
    for step in
        ["/portal#token=", "verified, answered 200", "answered 500", "answered 200", "after 2 attempts"]
    {
        rest = rest.split_once(step).unwrap_or_else(|| panic!("no {step:?} in its place:\n{output}")).1;
    }
    assert_eq!(fs::read_dir(user.path("")).unwrap().count(), 0);
}

#[test]
fn demo_stays_up_and_its_curl_line_works() {
    let user = User::offline();
    let mut demo = user.spawn("demo");
    let curl = demo.line_with("curl ");
    demo.line_with("Ctrl-C");
    let output = Command::new("sh").args(["-c", &curl]).env("no_proxy", "*").output().unwrap();
    has(String::from_utf8(output.stdout).unwrap(), "\"seq\":3");
    has(demo.line(), "invoice.paid, signature verified");
    assert!(demo.interrupt());
    assert_eq!(fs::read_dir(user.path("")).unwrap().count(), 0);
}

#[test]
fn smoke_passes_every_stage_and_cleans_up() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let stream = server.url.replace("http", "ws") + "/v1/ws";
    let user = server.user();
    let stages =
        json_lines(&user.ok(&format!("smoke --receiver {} --stream-url {stream} --json", receiver.url)));
    let names: Vec<_> = stages.iter().map(|stage| text(&stage["stage"])).collect();
    assert_eq!(names.join(" "), "connect credential register publish read dispatch receiver stream clean-up");
    assert_eq!(receiver.seen().len(), 1);
    assert!(!user.ok("tenants list").contains("smoke"));
}

#[test]
fn smoke_names_the_stage_that_failed() {
    let (server, shut, failing, fine) =
        (Server::start(), Mock::shut(), Mock::answering(|_| status(500)), Mock::accepting());
    let user = server.user();
    let smoke = |flags: String| user.fails(&format!("smoke --receiver {flags}"));
    has(smoke(format!("{} --server {}", fine.url, shut.url)), "stage connect failed");
    has(smoke(format!("{} --key wrong", fine.url)), "stage credential failed");
    has(smoke("not-a-url".to_owned()), "stage register failed");
    has(smoke(failing.url.clone()), "stage receiver failed: the receiver answered 500");
    has(
        smoke(format!("{} --stream-url {}", fine.url, shut.url.replace("http", "ws"))),
        "stage stream failed",
    );
    assert!(!user.ok("tenants list").contains("smoke"));
}

#[test]
fn repair_sends_the_time_that_was_meant() {
    let api = Mock::answering(|_| r#"{"job": {"id": "j", "status": "done", "found": 0}}"#.into_response());
    User::of(&api.url).ok("repair --since 2027-01-31");
    User::of(&api.url).ok("repair --since 2027-01-31T01:00:00+01:00");
    for request in api.seen() {
        assert_eq!(
            (&*request.uri, &*request.body),
            ("/v1/repair", r#"{"since":"2027-01-31T00:00:00.000Z"}"#)
        );
    }
    has(User::of(&api.url).fails("repair --since 2027-01-31T01:00"), "with its zone");
}

#[test]
fn serve_has_written_a_json_line_for_every_attempt_when_it_exits() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    server.user().ok(&format!("webhooks register --url {} --id logged", receiver.url));
    server.user().pipe("{\"event\":\"a\",\"data\":\"private\"}\n".repeat(300), "events import -").ok();
    receiver.request(300);
    let log = server.stop();
    assert_eq!(json_lines(&log).iter().filter(|line| line.to_string().contains("\"logged\"")).count(), 300);
    assert!(!log.contains("private"));
}

#[test]
fn serve_brands_the_portal() {
    let user = User::offline();
    user.save("logo.SVG", "<svg/>");
    let logo = user.path("logo.SVG").display().to_string();
    let flags = "--portal-name Initech --portal-color 3B5BDB --portal-frame-origin https://app.example.com/";
    let server = Server::start_with(&format!("{flags} --portal-logo '{logo}'"));
    let curl =
        Command::new("curl").args(["-si", "--noproxy", "*", &format!("{}/portal", server.url)]).output();
    let page = String::from_utf8(curl.unwrap().stdout).unwrap();
    for part in [
        "Initech",
        "#3B5BDB",
        "data:image/svg+xml;base64,PHN2Zy8+",
        "frame-ancestors https://app.example.com\r",
    ] {
        has(&page, part);
    }
}

#[test]
fn serve_refuses_bad_flags_before_it_writes_anything() {
    let user = User::offline();
    for flag in ["--retention 30", "--allow-net nowhere", "--portal-color blue", "--portal-logo missing.png"]
    {
        has(user.fails(&format!("serve --listen 127.0.0.1:0 {flag}")), flag.split(' ').next().unwrap());
    }
    assert!(!user.path(".hookwell").exists());
}

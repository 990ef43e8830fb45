//! One webhook's life.

use serde_json::{Value, json};

use crate::harness::{Server, User, WHSEC, eventually, has, text, windows_forms};
use crate::mock::{Mock, status};

fn printed_secret(output: &str) -> &str {
    output.lines().find_map(|line| line.trim().strip_prefix("HOOKWELL_WEBHOOK_SECRET=")).unwrap()
}

fn delivery_with(user: &User, status: &str) -> String {
    let delivery = eventually(|| user.items(&format!("webhooks deliveries --status {status}")).pop());
    text(&delivery["id"]).to_owned()
}

#[test]
fn register_prints_the_secret_once_and_records_everything_else() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    let output = user.ok(&format!("webhooks register --url {} --events 'a.b, c.*,'", receiver.url));
    let secret = printed_secret(&output);
    assert_eq!(output.matches(secret).count(), 1);

    let record: Value = serde_json::from_str(&user.read(".hookwell.json")).unwrap();
    assert_eq!(record["secret_ref"], "HOOKWELL_WEBHOOK_SECRET");
    assert_eq!(record["events"], json!(["a.b", "c.*"]));
    assert_eq!(record["webhook_id"], user.json("webhooks show")["id"]);
    for shown in [user.read(".hookwell.json"), user.ok("webhooks list"), user.ok("webhooks show")] {
        has(&shown, &receiver.url);
        assert!(!shown.contains(secret));
    }

    user.ok("events publish c.d");
    receiver.request(1).save(&user);
    user.ok(&format!("verify --headers headers --body body --secret {secret}"));
}

#[test]
fn no_kind_of_secret_reaches_the_record() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    let url = receiver.url.replace("//", "//me:hunter2@");
    let register = format!("webhooks register --url {url} --header 'X-Token: hunter3' --secret -");
    let output = user.pipe(format!("{WHSEC}\r\n"), &register).ok();
    for secret in [WHSEC, "hunter2", "hunter3"] {
        assert!(!output.contains(secret) && !user.read(".hookwell.json").contains(secret), "{secret}");
    }
    has(user.fails(&format!("webhooks register --url {url} --secret-ref {WHSEC}")), "environment variable");
}

#[test]
fn the_record_supplies_the_webhook_and_its_tenant_however_it_was_saved() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user().with("HOOKWELL_TENANT", "");
    user.ok(&format!("webhooks register --url {} --tenant globex --id main", receiver.url));
    for saved in windows_forms(&user.read(".hookwell.json")) {
        user.save(".hookwell.json", saved);
        assert_eq!(user.json("webhooks show")["id"], "main");
    }
    has(user.fails("webhooks delete --tenant acme"), "is for tenant globex");

    user.save(".hookwell.json", "<<<<<<< HEAD");
    has(user.fails(&format!("webhooks register --url {} --tenant globex", receiver.url)), "mend or delete");
    assert_eq!(user.items("webhooks list --tenant globex").len(), 1);
}

#[test]
fn update_changes_only_what_is_named_and_delete_drops_the_record() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    user.ok(&format!("webhooks register --url {} --id other --no-record", receiver.url));
    user.ok(&format!(
        "webhooks register --url {} --name Billing --rate-limit 5 --max-concurrency 3",
        receiver.url
    ));
    has(user.fails("webhooks update"), "nothing to change");

    let flags = r#"--events a --retry 5s,2m --timeout 9 --ordered --filter {"/a":1} --disable-after never"#;
    let changed = user.json(&format!("webhooks update {flags} --active false --reset rateLimit"));
    let expected = json!({
        "name": "Billing", "events": ["a"], "timeoutSeconds": 9, "ordered": true, "filter": { "/a": 1 },
        "disableAfterSeconds": null, "active": false, "rateLimit": null, "maxConcurrency": 3,
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(name, value)| assert_eq!(&changed[name], value, "{name}"));
    assert_eq!(changed["retry"]["delaysSeconds"], json!([5, 120]));
    has(user.read(".hookwell.json"), "\"a\"");
    assert_eq!(user.json("webhooks update --reset maxConcurrency")["maxConcurrency"], Value::Null);
    has(user.fails("webhooks update --max-concurrency 257"), "maxConcurrency");

    user.ok("webhooks delete other");
    assert!(user.path(".hookwell.json").exists());
    user.ok("webhooks delete");
    assert!(!user.path(".hookwell.json").exists());
    has(user.ok("webhooks list"), "No webhooks");
    has(user.fails("webhooks test"), "name a webhook");
}

#[test]
fn a_failed_delivery_can_be_inspected_and_replayed() {
    let server = Server::start();
    let receiver = Mock::answering(|earlier| status(if earlier == 0 { 503 } else { 200 }));
    let user = server.user();
    user.ok(&format!("webhooks register --url {} --retry ''", receiver.url));
    user.ok("events publish a.b");
    let failed = delivery_with(&user, "failed");
    has(user.ok("webhooks deliveries"), &failed);
    has(user.ok(&format!("webhooks attempts {failed}")), "503");

    let replayed = user.json(&format!("webhooks replay {failed}"));
    assert_eq!(receiver.request(2).body, receiver.request(1).body);
    assert_eq!(delivery_with(&user, "delivered"), replayed["delivery"]["id"]);
    has(user.fails("webhooks deliveries mistyped"), "404");
}

#[test]
fn a_pending_delivery_can_be_cancelled() {
    let (server, receiver) = (Server::start(), Mock::answering(|_| status(500)));
    let user = server.user();
    user.ok(&format!("webhooks register --url {} --retry 1h", receiver.url));
    user.ok("events publish a.b");
    let pending = delivery_with(&user, "pending");
    user.ok(&format!("webhooks cancel {pending}"));
    assert_eq!(delivery_with(&user, "failed"), pending);
}

#[test]
fn test_reports_what_the_receiver_said() {
    let server = Server::start();
    let receiver = Mock::answering(|earlier| status(if earlier == 0 { 204 } else { 418 }));
    let user = server.user();
    user.ok(&format!("webhooks register --url {}", receiver.url));
    has(user.ok("webhooks test --event a.b --data [1.0]"), "answered 204");
    has(receiver.request(1).body, "[1.0]");
    has(user.fails("webhooks test"), "answered 418");
}

#[test]
fn both_secrets_verify_during_a_rotation() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    user.ok(&format!("webhooks register --url {} --secret {WHSEC}", receiver.url));
    let verify = |secret: &str| user.run(&format!("verify --headers headers --body body --secret {secret}"));

    let rotated = user.ok("webhooks rotate-secret");
    user.ok("webhooks test");
    receiver.request(1).save(&user);
    verify(WHSEC).ok();
    verify(printed_secret(&rotated)).ok();

    user.ok("webhooks rotate-secret --grace 0");
    user.ok("webhooks test");
    receiver.request(2).save(&user);
    verify(WHSEC).fails();
}

#[test]
fn recover_sends_what_was_missed() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    user.ok(&format!("webhooks register --url {} --profile github --events other", receiver.url));
    user.ok("events publish n --data 1");
    user.ok("events publish n --data 2");
    user.ok("events publish other --data 3");
    assert_eq!(receiver.request(1).body, "3");
    user.ok("webhooks update --events n");

    user.ok("webhooks recover --since 1");
    assert_eq!(receiver.request(2).body, "2");
    user.ok("webhooks recover --since 1h --until 1");
    assert_eq!(receiver.request(3).body, "1");
    has(user.fails("webhooks recover --since 01/02/2027"), "a time with its zone");
}

#[test]
fn lists_are_paged() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    user.ok(&format!("webhooks register --url {}", receiver.url));
    user.pipe("{\"event\":\"a\",\"data\":1}\n".repeat(120), "events import -").ok();
    let all = eventually(|| {
        Some(user.items("webhooks deliveries --all --status delivered")).filter(|all| all.len() == 120)
    });

    let first = user.json("webhooks deliveries --limit 110");
    assert_eq!(first["items"].as_array().unwrap(), &all[..110]);
    assert_eq!(user.items(&format!("webhooks deliveries --before {}", text(&first["next"]))), &all[110..]);
}

#[test]
fn a_receivers_settings_have_flags_and_an_update_keeps_the_parts_that_it_does_not_name() {
    let (server, receiver) = (Server::start_with("--default-profile cloudevents"), Mock::accepting());
    let (user, url) = (server.user(), &receiver.url);
    user.save("body.json", r#"{"order.*": "Paid {data.total}"}"#);
    let oauth2 = format!("--oauth2-token-url {url} --oauth2-client-id id --oauth2-client-secret -");
    let rest = "--body @body.json --content-type text/plain --success-statuses 2xx,302 --channels eu --metadata a=b=c";
    user.pipe("secret\n", &format!("webhooks register --id h --url {url} {oauth2} {rest}")).ok();
    let shown = user.json("webhooks update --oauth2-scope read");
    assert_eq!(
        shown["oauth2"],
        json!({ "tokenUrl": url, "clientId": "id", "clientSecret": "****", "scope": "read" })
    );
    let others = ["profile", "successStatuses", "channels", "metadata"].map(|field| &shown[field]);
    assert_eq!(json!(others), json!(["cloudevents", ["2xx", "302"], ["eu"], { "a": "b=c" }]));
    assert_eq!(user.ok(r#"webhooks preview h --event order.paid --data {"total":2.50}"#), "Paid 2.50\n");

    user.ok("webhooks update --reset oauth2");
    user.ok(r#"events publish order.paid --data {"total":1}"#);
    user.ok(r#"events publish order.paid --data {"total":2} --channels eu"#);
    receiver.request(1).save(&user);
    assert_eq!(user.read("body"), "Paid 2");
    has(user.fails("webhooks update --trust body.json"), "tls.trust");
    has(user.fails("webhooks aws-policies arn:aws:sqs:us-east-1:111122223333:orders"), "--aws-destinations");
}

#[test]
fn update_adds_to_the_headers_and_says_when_a_move_removes_them() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    user.ok(&format!("webhooks register --url {} --header 'A: 1' --header 'B: 2'", receiver.url));
    let headers_after = |flags: &str| user.json(&format!("webhooks update {flags}"))["headers"].clone();
    assert_eq!(
        headers_after("--header 'b: 3' --header 'C: 4'"),
        json!({ "A": "****", "b": "****", "C": "****" })
    );
    assert_eq!(headers_after("--reset headers --header 'D: 5'"), json!({ "D": "****" }));
    let moved =
        user.run(&format!("webhooks update --url {}", receiver.url.replace("127.0.0.1", "localhost")));
    has(&moved.stderr, "headers was removed");
}

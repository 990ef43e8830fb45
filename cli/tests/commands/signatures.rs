//! `verify` and `profiles`.

use hookwell_shared::domain::profile::Profile;
use serde_json::json;

use crate::harness::{AWKWARD, Server, User, WHSEC, has, text, windows_forms};
use crate::mock::Mock;

/// Signed with Python's `hmac`, over `msg_1.1700000000.BODY` and under the bytes of `WHSEC`.
const BODY: &str = r#"{"a":"x y","b":[1,2]}"#;
const HEADERS: &str = "POST /hooks HTTP/1.1\nWebhook-Id: msg_1\nwebhook-timestamp: 1700000000\n\
                       webhook-signature: v1,NBLltskB0X9/lQNEtrKyTJc1vyFMgzpd/LqSsQoWkGE=\n";
const VERIFY: &str = "verify --headers headers --body body --ignore-timestamp";

fn user_with_request() -> User {
    let user = User::offline().with("HOOKWELL_WEBHOOK_SECRET", &format!("{WHSEC}\r"));
    user.save("headers", HEADERS);
    user.save("body", BODY);
    user
}

#[test]
fn every_built_in_profile_is_recognised_and_verified() {
    let server = Server::start();
    for profile in Profile::all_built_in() {
        let (name, receiver, user) = (&profile.name, Mock::accepting(), server.user());
        let webhook =
            user.json(&format!("webhooks register --url {} --profile {name} --no-record", receiver.url));
        user.ok(&format!("webhooks test {} --data '{AWKWARD}'", text(&webhook["id"])));
        let key = webhook["publicKey"].as_str().unwrap_or_else(|| text(&webhook["secret"]));
        let verify = format!("verify --headers headers --body body --secret {key}");

        let request = receiver.request(1);
        request.save(&user);
        let signs_as = if profile.chat.is_some() || ["cloudevents", "svix"].contains(&name.as_str()) {
            "standard"
        } else {
            name
        };
        assert_eq!(user.json(&verify)["profile"], *signs_as);
        user.save("body", request.body.replace("2.50", "2.5"));
        has(user.fails(&verify), "does not match");
    }
}

#[test]
fn a_saved_request_verifies_in_any_form() {
    let user = user_with_request();
    for (headers, body) in windows_forms(HEADERS).into_iter().zip(windows_forms(BODY)) {
        user.save("headers", headers);
        user.save("body", body);
        user.ok(VERIFY);
    }
    let signature = HEADERS.trim_end().rsplit(' ').next().unwrap();
    let headers =
        json!({ "webhook-id": "msg_1", "webhook-timestamp": 1_700_000_000, "webhook-signature": signature });
    user.save("headers", headers.to_string());
    user.ok(VERIFY);
    let flags = format!(
        "-H webhook-id:msg_1 -H webhook-timestamp:1700000000 -H 'webhook-signature: v1,AAAA {signature}'"
    );
    user.pipe(BODY, &format!("verify {flags} --ignore-timestamp")).ok();
}

#[test]
fn verify_says_why_a_signature_fails() {
    let cases = [
        ("body", format!("{BODY}\n"), "a newline or space was added"),
        ("body", "{\n  \"a\": \"x y\",\n  \"b\": [1, 2]\n}".to_owned(), "reformatted"),
        ("body", BODY.replace("x y", "xy"), "the secret is not this webhook's"),
        ("headers", HEADERS.replace("Webhook-Id", "Id"), "the header webhook-id is missing"),
        ("headers", HEADERS.replace("v1,", "v2,"), "where standard has \"v1,{signature}\""),
        ("headers", HEADERS.replace("1700000000", "soon"), "\"soon\" is not a number"),
        ("headers", HEADERS.replace("=\n", "\n"), "cut off"),
    ];
    for (file, content, reason) in cases {
        let user = user_with_request();
        user.save(file, content);
        has(user.fails(VERIFY), reason);
    }
    let user = user_with_request();
    has(user.fails("verify --headers headers --body body"), "the signature matches, but the timestamp is");
    has(user.fails(&format!("{VERIFY} --profile stripe")), "these headers fit --profile standard");
    has(user.fails(&format!("{VERIFY} --secret 0123456789abcdef")), "takes `whsec_`");
}

#[test]
fn a_preview_is_a_request_that_verifies() {
    let user = User::offline();
    let preview = user.ok(&format!("profiles preview stripe --data '{AWKWARD}' --secret {WHSEC}"));
    let (headers, body) = preview.split_once("\n\n").unwrap();
    has(body, AWKWARD);
    user.save("headers", headers);
    user.pipe(body.trim_end(), &format!("verify --headers headers --secret {WHSEC}")).ok();
}

#[test]
fn a_custom_profile_is_drafted_stored_and_verified() {
    let (server, receiver) = (Server::start(), Mock::accepting());
    let user = server.user();
    let profile = json!({
        "body": { "meta": { "id": "{eventId}" }, "object": "{data}" },
        "headers": { "X-Acme": "sig={signature};at={timestampMs};" },
        "signature": { "algorithm": "hmac-sha512", "content": "{eventId}:{timestampMs}:{body}", "encoding": "base64" },
    });
    for saved in windows_forms(&format!("{profile:#}")) {
        user.save("acme.json", saved);
        has(user.ok("profiles preview @acme.json"), "X-Acme: sig=");
        user.ok("profiles put acme acme.json");
    }
    has(user.ok("profiles list"), "hmac-sha512");
    assert_eq!(user.json("profiles show acme")["body"], profile["body"]);

    let webhook = user.json(&format!("webhooks register --url {} --profile acme", receiver.url));
    user.ok("events publish a.b");
    receiver.request(1).save(&user);
    has(
        user.ok(&format!("verify --headers headers --body body --secret {}", text(&webhook["secret"]))),
        "acme",
    );

    user.save("bad.json", r#"{"body":"{payload}"}"#);
    has(user.fails("profiles put bad bad.json"), "bad.json: body: {payload}");
}

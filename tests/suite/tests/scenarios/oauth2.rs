//! OAuth2 client credentials.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::prelude::*;

const SECRET: &str = "client secret+/=";

fn client(w: &World) -> Value {
    json!({ "tokenUrl": w.receiver.url("/token"), "clientId": "the id", "clientSecret": SECRET })
}

fn token(number: usize, expires_in: &Value) -> Reply {
    let answer = json!({ "padding": "x".repeat(4000), "access_token": format!("access-{number}"), "expires_in": expires_in });
    status(200).body(answer.to_string().as_bytes())
}

/// Numbers its tokens from 1.
fn issue_tokens(w: &World, expires_in: Value) {
    let mut numbers = 1..;
    w.receiver.decide("/token", Box::new(move |_| token(numbers.next().unwrap(), &expires_in)));
}

async fn authorization_after(w: &World, wait: u64) -> String {
    w.clock.advance(wait);
    w.api.publish_one().await;
    w.settle().await;
    w.receiver.last("/h").header("authorization").to_owned()
}

async fn a_thousand_deliveries_fetch_one_token(w: &mut World) {
    issue_tokens(w, json!(3600));
    w.hook("h", json!({ "oauth2": merged(client(w), json!({ "scope": "a b", "audience": "https://api" })) }))
        .await;
    w.api.publish_many(970).await;
    w.settle().await;
    w.add_workers(3);
    w.api.publish_many(30).await;
    w.drain().await;

    let asked = w.receiver.only("/token");
    assert_eq!(asked.body, "grant_type=client_credentials&scope=a+b&audience=https%3A%2F%2Fapi");
    let basic = BASE64_STANDARD.encode("the+id:client+secret%2B%2F%3D");
    assert_eq!(asked.header("authorization"), format!("Basic {basic}"));
    let requests = w.receiver.requests("/h");
    assert_eq!(requests.len(), 1000);
    assert!(requests.iter().all(|request| request.header("authorization") == "Bearer access-1"));
}

async fn a_token_is_used_until_it_nearly_expires(w: &mut World) {
    issue_tokens(w, json!("600"));
    w.hook("h", json!({ "oauth2": client(w) })).await;
    for (wait, token) in
        [(0, "Bearer access-1"), (8 * MINUTE, "Bearer access-1"), (90 * SECOND, "Bearer access-2")]
    {
        assert_eq!(authorization_after(w, wait).await, token);
    }
    w.api
        .patch("webhooks/h", json!({ "oauth2": merged(client(w), json!({ "scope": "new" })) }))
        .await
        .is(200);
    assert_eq!(authorization_after(w, 0).await, "Bearer access-3");
}

async fn a_401_gets_one_new_token_within_the_attempt(w: &mut World) {
    issue_tokens(w, Value::Null);
    w.hook("h", merged(no_retries(), json!({ "oauth2": client(w) }))).await;
    let is_revoked = |request: &Request| request.header("authorization") == "Bearer access-1";
    w.receiver.decide("/h", Box::new(move |request| status(if is_revoked(request) { 401 } else { 200 })));
    w.api.publish_many(20).await;
    w.drain().await;
    assert_eq!(w.receiver.count("/token"), 2);
    assert!(w.api.deliveries("h").await.iter().all(|it| it["status"] == "delivered" && it["attempts"] == 1));

    w.receiver.always("/h", status(401));
    w.clock.advance(2 * MINUTE);
    let before = w.receiver.count("/h");
    authorization_after(w, 0).await;
    assert_eq!((w.receiver.count("/token"), w.receiver.count("/h") - before), (3, 2));
    assert_has(&w.api.deliveries("h").await[0], json!({ "status": "failed", "lastStatusCode": 401 }));
}

async fn a_server_that_reads_only_the_form_gets_the_client_there(w: &mut World) {
    let has_client =
        |request: &Request| request.body.ends_with("client_id=the+id&client_secret=client+secret%2B%2F%3D");
    w.receiver.decide(
        "/token",
        Box::new(move |it| if has_client(it) { token(1, &json!(60)) } else { status(401) }),
    );
    w.hook("h", json!({ "oauth2": client(w) })).await;
    assert_eq!(authorization_after(w, 0).await, "Bearer access-1");
    assert_eq!(w.receiver.last("/token").values("authorization"), [""; 0]);
}

async fn a_token_servers_failure_is_a_failed_attempt_that_says_so(w: &mut World) {
    w.hook("h", merged(retries(&[1; 9]), json!({ "oauth2": client(w) }))).await;
    let refusal =
        json!({ "error": "invalid_client", "error_description": format!("not {SECRET}") }).to_string();
    let refused = status(400).body(refusal.as_bytes());
    let (moved, as_form) =
        (status(302).header("Location", &w.receiver.url("/moved")), status(200).body(b"access_token=a"));
    w.receiver.script(
        "/token",
        &[refused.clone(), refused, status(410), moved, as_form, Reply::HangUp, token(1, &json!(60))],
    );
    w.api.publish_one().await;
    w.drain().await;

    let log = w.api.only_delivery("h").await["attemptLog"].clone();
    let reasons = [
        "400: invalid_client: not ****",
        "answered 410",
        "answered 302",
        "`access_token`",
        "closed the connection",
    ];
    for (attempt, reason) in array(&log).iter().zip(reasons) {
        assert_has(attempt, json!({ "errorCode": "oauth2", "statusCode": null, "responseBody": null }));
        assert!(
            text(&attempt["error"]).contains("token server") && text(&attempt["error"]).contains(reason),
            "{attempt}"
        );
    }
    assert_eq!(
        (&log[5]["statusCode"], w.receiver.count("/h"), w.receiver.count("/moved")),
        (&json!(200), 1, 0)
    );
}

async fn no_secret_or_token_is_stored_shown_or_logged(w: &mut World) {
    issue_tokens(w, json!(3600));
    w.hook("h", merged(no_retries(), json!({ "oauth2": client(w) }))).await;
    w.receiver
        .decide("/h", Box::new(|request| status(500).body(&request.header("authorization").as_bytes()[7..])));
    authorization_after(w, 0).await;
    let (webhook, delivery) = (w.api.get("webhooks/h").await.is(200), w.api.only_delivery("h").await);
    assert_eq!(webhook["oauth2"], merged(client(w), json!({ "clientSecret": "****" })));
    let stored: String = w.table.written().iter().map(readable).collect();
    let all = format!("{webhook}{delivery}{stored}{}", w.logs.text());
    assert!(!all.contains(SECRET) && !all.contains("access-1"));
}

async fn the_client_does_not_follow_either_url_to_another_host(w: &mut World) {
    w.hook("h", json!({ "oauth2": client(w) })).await;
    let masked = w.api.get("webhooks/h").await.is(200)["oauth2"].clone();
    w.api.patch("webhooks/h", json!({ "oauth2": masked })).await.is(200);
    let elsewhere = format!("http://localhost:{}/token", w.receiver.port);
    let moved = merged(masked.clone(), json!({ "tokenUrl": elsewhere }));
    w.api
        .patch("webhooks/h", json!({ "oauth2": moved }))
        .await
        .refused(400, "oauth2.clientSecret: give it again");
    w.api
        .patch("webhooks/h", json!({ "url": elsewhere, "oauth2": masked }))
        .await
        .refused(400, "give it again");
    assert_eq!(w.api.patch("webhooks/h", json!({ "url": elsewhere })).await.is(200)["oauth2"], Value::Null);
}

async fn the_token_url_passes_the_guard(w: &mut World) {
    let tokens = Receiver::start(shut_port(), None, &w.clock);
    let oauth2 = json!({ "oauth2": merged(client(w), json!({ "tokenUrl": tokens.url("/token") })) });
    w.hook("h", merged(no_retries(), oauth2.clone())).await;
    w.restart(|settings| settings.address_policy.reserved_port = Some(tokens.port));
    w.api.patch("webhooks/h", oauth2).await.refused(400, "oauth2.tokenUrl");
    w.api.publish_one().await;
    w.drain().await;
    assert_eq!(
        (&w.api.only_delivery("h").await["lastErrorCode"], tokens.connections()),
        (&json!("oauth2"), 0)
    );
}

async fn bad_settings_name_their_field(w: &mut World) {
    let with = |fields| json!({ "oauth2": merged(client(w), fields) });
    for (fields, cause) in [
        (with(json!({ "clientId": " " })), "oauth2.clientId"),
        (with(json!({ "tokenUrl": "login.example.com" })), "oauth2.tokenUrl"),
        (json!({ "oauth2": { "tokenUrl": w.receiver.url("/token"), "clientId": "id" } }), "clientSecret"),
        (merged(with(json!({})), json!({ "headers": { "authorization": "x" } })), "clash"),
    ] {
        w.api
            .post("webhooks", merged(json!({ "url": w.receiver.url("/h") }), fields))
            .await
            .refused(400, cause);
    }
}

async fn a_receiver_that_refuses_every_token_does_not_drain_the_token_server(w: &mut World) {
    issue_tokens(w, json!(3600));
    w.hook("h", merged(no_retries(), json!({ "oauth2": client(w) }))).await;
    w.receiver.always("/h", status(401));
    for _ in 0..10 {
        authorization_after(w, 0).await;
    }
    assert_eq!((w.receiver.count("/token"), w.receiver.count("/h")), (2, 11));
    assert_eq!(authorization_after(w, 61 * SECOND).await, "Bearer access-3");
}

async fn a_token_server_that_quotes_the_request_gives_no_secret_away(w: &mut World) {
    w.hook("h", merged(no_retries(), json!({ "oauth2": client(w) }))).await;
    let quote = |it: &Request| json!({ "error": "bad", "error_description": it.body }).to_string();
    w.receiver.decide("/token", Box::new(move |it| status(400).body(quote(it).as_bytes())));
    w.api.publish_one().await;
    w.drain().await;
    assert!(text(&w.api.only_delivery("h").await["lastError"]).ends_with("client_secret=****"));
}

on_both_back_ends!(
    a_thousand_deliveries_fetch_one_token,
    a_token_is_used_until_it_nearly_expires,
    a_401_gets_one_new_token_within_the_attempt,
    a_server_that_reads_only_the_form_gets_the_client_there,
    a_token_servers_failure_is_a_failed_attempt_that_says_so,
    no_secret_or_token_is_stored_shown_or_logged,
    the_client_does_not_follow_either_url_to_another_host,
    the_token_url_passes_the_guard,
    bad_settings_name_their_field,
    a_receiver_that_refuses_every_token_does_not_drain_the_token_server,
    a_token_server_that_quotes_the_request_gives_no_secret_away,
);

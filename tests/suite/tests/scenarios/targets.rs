//! A webhook's URL, login and custom headers.

use crate::prelude::*;

async fn a_url_password_becomes_basic_auth_and_is_never_shown(w: &mut World) {
    let url = format!("http://u:p%40ss@127.0.0.1:{}/h?to=%2Fa%2Fb&x=", w.receiver.port);
    let created = w.api.put("webhooks/h", json!({ "url": url })).await.is(201);
    w.api.patch("webhooks/h", json!({ "url": created["url"] })).await.is(200);
    w.receiver.script("/h", &[status(500)]);
    w.api.publish_one().await;
    w.drain().await;

    let request = w.receiver.last("/h");
    assert_eq!(request.target, "/h?to=%2Fa%2Fb&x=");
    assert_eq!(request.header("authorization"), "Basic dTpwQHNz");
    let shown = json!([created, w.api.list("webhooks").await, w.api.only_delivery("h").await]).to_string();
    for password in ["p%40ss", "p@ss", "dTpwQHNz"] {
        assert!(!shown.contains(password), "{shown}");
    }
}

async fn path_and_query_are_sent_as_written(w: &mut World) {
    let target = "/A//b%2fc;v=1/?b=2&a=1&a=%7e+x&flag&list[]=1";
    w.hook("h", json!({ "url": w.receiver.url(target) })).await;
    w.api.publish_one().await;
    w.settle().await;
    assert_eq!(w.receiver.only("/A//b%2fc;v=1/").target, target);
}

async fn a_custom_header_is_sent_once_and_masked(w: &mut World) {
    w.hook("h", json!({ "headers": { "AUTHORIZATION": "Token hunter2", "X-Team": "{event}" } })).await;
    let webhook = w.api.get("webhooks/h").await.is(200);
    assert_eq!(webhook["headers"], json!({ "AUTHORIZATION": "****", "X-Team": "****" }));
    w.api.patch("webhooks/h", json!({ "headers": webhook["headers"] })).await.is(200);
    w.receiver.script("/h", &[status(500)]);
    w.api.publish_one().await;
    w.drain().await;

    let request = w.receiver.last("/h");
    assert_eq!((request.header("authorization"), request.header("x-team")), ("Token hunter2", "{event}"));
    let logged = w.api.only_delivery("h").await["attemptLog"][0]["requestHeaders"].to_string();
    assert!(logged.to_lowercase().contains("authorization") && !logged.contains("hunter2"), "{logged}");
}

async fn host_framing_and_profile_headers_are_refused(w: &mut World) {
    let request = |name: &str| json!({ "url": w.receiver.url("/h"), "headers": { name: "1" } });
    for name in ["Host", "content-length", "Transfer-Encoding", "Connection", "Content-Type", "WEBHOOK-ID"] {
        w.api.post("webhooks", request(name)).await.refused(400, "headers");
    }
    w.api.put("webhooks/h", request("X-Weave-Signature")).await.is(201);
    w.api.patch("webhooks/h", json!({ "profile": "weave" })).await.refused(400, "headers");
}

async fn a_new_origin_clears_the_headers_unless_they_are_restated(w: &mut World) {
    let elsewhere = Receiver::start(shut_port(), None, &w.clock);
    w.hook("h", json!({ "headers": { "X-Key": "one" } })).await;
    let change_and_send = async |change| {
        w.api.patch("webhooks/h", change).await.is(200);
        w.api.publish_one().await;
        w.settle().await;
    };
    change_and_send(json!({ "url": w.receiver.url("/moved") })).await;
    assert_eq!(w.receiver.only("/moved").header("x-key"), "one");
    change_and_send(json!({ "url": elsewhere.url("/h") })).await;
    assert_eq!(elsewhere.only("/h").values("x-key"), [""; 0]);
    change_and_send(json!({ "url": w.receiver.url("/back"), "headers": { "X-Key": "two" } })).await;
    assert_eq!(w.receiver.only("/back").header("x-key"), "two");
}

async fn a_mask_does_not_carry_a_hidden_value_to_a_new_origin(w: &mut World) {
    let elsewhere = Receiver::start(shut_port(), None, &w.clock);
    let url = w.receiver.url("/h").replace("//", "//u:hunter2@");
    w.hook("h", json!({ "url": url, "headers": { "X-Key": "hunter2" } })).await;
    let read = w.api.get("webhooks/h").await.is(200);
    let moved = text(&read["url"]).replace(&w.receiver.port.to_string(), &elsewhere.port.to_string());
    w.api.patch("webhooks/h", json!({ "url": moved })).await.refused(400, "url");
    let change = json!({ "url": elsewhere.url("/h"), "headers": read["headers"] });
    w.api.patch("webhooks/h", change).await.refused(400, "headers");
}

async fn a_legal_url_is_never_silently_rewritten(w: &mut World) {
    for (n, target) in ["/h?q=it's", "/h?", "/h?a=(1),*;!$@:/?"].into_iter().enumerate() {
        let api = w.api.tenant(&format!("t{n}"));
        let answer = api.post("webhooks", json!({ "url": w.receiver.url(target) })).await;
        if answer.status != 201 {
            answer.refused(400, "url");
            continue;
        }
        api.publish_one().await;
        w.settle().await;
        assert_eq!(w.receiver.last("/h").target, target);
    }
}

async fn a_custom_header_replaces_a_default_one(w: &mut World) {
    w.hook("h", json!({ "headers": { "user-agent": "Mine/1", "Accept": "text/plain" } })).await;
    w.api.publish_one().await;
    w.settle().await;
    let request = w.receiver.only("/h");
    assert_eq!((request.header("user-agent"), request.header("accept")), ("Mine/1", "text/plain"));
}

async fn a_password_that_would_be_read_as_a_port_or_path_is_refused_unshown(w: &mut World) {
    let host = format!("127.0.0.1:{}", w.receiver.port);
    for login in [
        "user:12#secret",
        "user:12?secret",
        "user:12/secret",
        "user:12\\secret",
        "user:#secret",
        "user:secret#12",
        "user:p@ss#secret",
        "user:p@ss/secret",
        "token#secret",
        "first.last:12#secret",
        "first.last:/secret",
        "first.last:secret/12",
        "me@example.test:12#secret",
    ] {
        let url = format!("https://{login}@{host}/h");
        let answer = w.api.put("webhooks/h?dryRun=true", json!({ "url": url })).await;
        answer.refused(400, "%23");
        assert!(!answer.text.contains("secret"), "{}", answer.text);
    }
    for url in [
        format!("http://{host}/@me?to=a@b.test#c@d"),
        format!("http://u:p@{host}/@me"),
        format!("http://localhost:{}/h?to=a@b.test", w.receiver.port),
        format!("http://[::1]:{}/@me", w.receiver.port),
        "https://receiver:8443/%40me".into(),
        "https://receiver/@me".into(),
    ] {
        w.api.put("webhooks/h?dryRun=true", json!({ "url": url })).await.is(201);
    }

    w.hook("h", json!({ "url": format!("http://user:12%23secret@{host}/h") })).await;
    w.api.publish_one().await;
    w.settle().await;
    assert_eq!(w.receiver.only("/h").header("authorization"), "Basic dXNlcjoxMiNzZWNyZXQ=");
}

on_both_back_ends!(
    a_url_password_becomes_basic_auth_and_is_never_shown,
    path_and_query_are_sent_as_written,
    a_custom_header_is_sent_once_and_masked,
    host_framing_and_profile_headers_are_refused,
    a_new_origin_clears_the_headers_unless_they_are_restated,
    a_mask_does_not_carry_a_hidden_value_to_a_new_origin,
    a_legal_url_is_never_silently_rewritten,
    a_custom_header_replaces_a_default_one,
    a_password_that_would_be_read_as_a_port_or_path_is_refused_unshown,
);

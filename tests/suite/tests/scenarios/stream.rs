//! The live stream.

use std::time::Duration;

use crate::polling::beside_the_race;
use crate::prelude::*;

async fn reader(w: &World, more: Value) -> (Value, String) {
    let created = w.api.post("tokens", merged(json!({ "scopes": ["read"] }), more)).await.is(201);
    (created["id"].clone(), text(&created["token"]).into())
}

/// The frames in short: `3` for an event, else like `caughtUp 3`.
fn outline(w: &World, connection: &str) -> String {
    let short = |frame: &Value| match text(&frame["type"]) {
        "event" => frame["event"]["seq"].to_string(),
        "caughtUp" => format!("caughtUp {}", frame["latest"]),
        "eventRef" => format!("eventRef {}", frame["seq"]),
        other => other.into(),
    };
    w.gateway.frames(connection).iter().map(short).collect::<Vec<_>>().join(", ")
}

async fn a_stream_replays_then_goes_live(w: &mut World) {
    let (_, token) = reader(w, json!({})).await;
    w.api.publish_many(3).await;
    w.subscribe("c", &token, 1).await;
    w.settle().await;
    assert_eq!(outline(w, "c"), "2, 3, caughtUp 3");

    w.api.post_data(r#"{"z":1, "a":2.50}"#).await.is(202);
    w.api.tenant("other").publish_one().await;
    w.settle().await;
    assert_eq!(outline(w, "c"), "2, 3, caughtUp 3, 4");
    assert!(w.gateway.texts("c")[3].contains(r#""data":{"z":1, "a":2.50}"#));
    assert_eq!(w.gateway.events("c"), w.api.poll(1).await.0);
    w.drain().await;
}

async fn a_stream_may_start_before_the_tenants_first_use(w: &mut World) {
    w.subscribe("c", ADMIN_KEY, 0).await;
    w.settle().await;
    w.run_for(MINUTE).await;
    w.api.publish_one().await;
    w.run_for(2 * SECOND).await;
    assert_eq!(outline(w, "c"), "caughtUp 0, 1");
    w.api.publish_one().await;
    w.settle().await;
    assert_eq!(outline(w, "c"), "caughtUp 0, 1, 2");

    w.api.delete("").await.is(202);
    w.run_for(5 * SECOND).await;
    assert!(w.gateway.is_closed("c"));
    w.drain().await;
}

async fn a_long_replay_comes_whole(w: &mut World) {
    let seqs = w.api.publish_many(230).await;
    w.subscribe("c", ADMIN_KEY, 0).await;
    w.settle().await;
    assert_eq!(seqs_of(&w.gateway.events("c")), seqs);
    assert!(outline(w, "c").ends_with("230, caughtUp 230"));
    w.drain().await;
}

async fn a_client_sees_every_event_of_twelve_racing_publishers_once(w: &mut World) {
    let (_, token) = reader(w, json!({})).await;
    w.subscribe("early", &token, 0).await;
    let mut steps = 0;
    let accepted = beside_the_race(w, async || {
        steps += 1;
        if steps == 3 {
            w.subscribe("late", &token, 0).await;
        }
        w.settle().await;
    })
    .await;
    for connection in ["early", "late"] {
        assert_eq!(seqs_of(&w.gateway.events(connection)), accepted, "{connection}");
    }
    w.drain().await;
}

async fn repeated_records_and_messages_repeat_no_frame(w: &mut World) {
    w.api.put("", json!({})).await.is(200);
    w.subscribe("c", ADMIN_KEY, 0).await;
    w.settle().await;
    w.api.publish_many(3).await;
    for record in w.take_records().iter().rev() {
        w.fan_out(&[record.clone(), record.clone()]).await;
        let messages = w.take_messages();
        tokio::join!(w.work(&messages), w.work(&messages));
    }
    w.run_for(MINUTE).await;
    assert_eq!(outline(w, "c"), "caughtUp 0, 1, 2, 3");
    w.drain().await;
}

async fn a_stream_hides_what_polling_hides(w: &mut World) {
    for subject in ["ann", "bob"] {
        w.subscribe(subject, &reader(w, json!({ "subject": subject })).await.1, 0).await;
    }
    w.settle().await;
    for data in [json!(0), json!(noise(40_000))] {
        w.api.publish(json!({ "event": "e", "data": data, "recipients": ["ann"] })).await;
    }
    w.api.publish_one().await;
    w.settle().await;
    assert_eq!(outline(w, "ann"), "caughtUp 0, 1, eventRef 2, 3");
    assert_eq!(outline(w, "bob"), "caughtUp 0, 3");
    w.drain().await;
}

async fn an_entry_too_large_for_a_frame_comes_as_a_reference(w: &mut World) {
    for length in [31_000, 32 * 1024 - 20, 1_000_000] {
        w.api.publish(json!({ "event": "e", "data": "x".repeat(length) })).await;
    }
    w.subscribe("c", ADMIN_KEY, 0).await;
    w.settle().await;
    assert_eq!(outline(w, "c"), "1, eventRef 2, eventRef 3, caughtUp 3");
    w.drain().await;
}

async fn a_stream_says_when_events_have_expired(w: &mut World) {
    w.restart(|settings| settings.retention = Duration::from_millis(HOUR));
    w.api.publish_many(2).await;
    w.run_for(2 * HOUR).await;
    w.api.publish_one().await;
    w.subscribe("behind", ADMIN_KEY, 1).await;
    w.subscribe("current", ADMIN_KEY, 2).await;
    w.settle().await;
    assert_eq!(outline(w, "behind"), "truncated, 3, caughtUp 3");
    assert_eq!(outline(w, "current"), "3, caughtUp 3");
    w.drain().await;
}

async fn connecting_needs_a_credential_that_may_read_the_tenant(w: &mut World) {
    let (_, token) = reader(w, json!({})).await;
    let publisher = w.api.token(json!({ "scopes": ["publish"] })).await;
    let key = w.api.post("/v1/keys", json!({ "name": "k", "scopes": ["read"] })).await.is(201);
    let header = format!("bearer {token}");
    for (tenant, header, token, refusal) in [
        (Some("acme"), Some(header.as_str()), None, None),
        (Some("other"), None, key["token"].as_str(), None),
        (Some("acme"), None, None, Some(401)),
        (Some("acme"), None, Some("wrong"), Some(401)),
        (Some("acme"), None, Some(&publisher), Some(403)),
        (Some("other"), None, Some(&token), Some(403)),
        (Some("no such"), None, Some(ADMIN_KEY), Some(400)),
        (None, None, Some(ADMIN_KEY), Some(400)),
    ] {
        let answer = w.streams.connect("c", tenant, header, token).await;
        assert_eq!(answer.err().map(|error| error.status()), refusal, "{tenant:?} {header:?} {token:?}");
        w.streams.disconnect("c").await.unwrap();
    }
    w.drain().await;
}

async fn nothing_is_sent_before_a_valid_subscribe(w: &mut World) {
    w.api.publish_one().await;
    for (n, message) in
        ["hello", r#"{"type":"subscribe","since":-1}"#, r#"{"type":"other"}"#].iter().enumerate()
    {
        let connection = n.to_string();
        w.streams.connect(&connection, Some("acme"), None, Some(ADMIN_KEY)).await.unwrap();
        w.streams.message(&connection, message).await.ok();
        w.api.publish_one().await;
        w.drain().await;
        assert_eq!(w.gateway.events(&connection).len(), 0, "{message}");
    }
    w.streams.message("never connected", r#"{"type":"subscribe","since":0}"#).await.ok();
    w.drain().await;
    assert_eq!(w.gateway.events("never connected").len(), 0);
}

async fn a_revoked_or_expired_token_ends_its_quiet_stream(w: &mut World) {
    let (id, revoked) = reader(w, json!({})).await;
    let key = w.api.post("/v1/keys", json!({ "name": "k", "scopes": ["read"] })).await.is(201);
    w.subscribe("revoked", &revoked, 0).await;
    w.subscribe("key", text(&key["token"]), 0).await;
    w.subscribe("expiring", &reader(w, json!({ "expiresInSeconds": 1000 })).await.1, 0).await;
    w.subscribe("kept", &reader(w, json!({})).await.1, 0).await;
    w.settle().await;
    let closed = || ["revoked", "key", "expiring", "kept"].map(|connection| w.gateway.is_closed(connection));

    w.api.delete(&format!("tokens/{}", text(&id))).await.is(204);
    w.run_for(5 * SECOND).await;
    assert_eq!(closed(), [true, false, false, false]);
    w.api.delete(&format!("/v1/keys/{}", text(&key["id"]))).await.is(204);
    w.run_for(1000 * SECOND).await;
    assert_eq!(closed(), [true, true, true, false]);
    w.drain().await;
}

async fn no_event_follows_a_revocation(w: &mut World) {
    let (id, token) = reader(w, json!({})).await;
    w.subscribe("c", &token, 0).await;
    w.settle().await;
    w.api.delete(&format!("tokens/{}", text(&id))).await.is(204);
    w.take_records();
    w.api.publish_one().await;
    w.drain().await;
    assert!(w.gateway.events("c").is_empty() && w.gateway.is_closed("c"));
}

async fn a_tenant_with_no_connection_costs_no_message(w: &mut World) {
    w.api.put("", json!({})).await.is(200);
    for connection in ["polite", "vanished"] {
        w.subscribe(connection, ADMIN_KEY, 0).await;
    }
    w.settle().await;
    w.streams.disconnect("polite").await.unwrap();
    w.gateway.vanish("vanished");
    w.api.publish_one().await;
    w.drain().await;

    let before = w.queue_trips();
    w.api.publish_one().await;
    w.drain().await;
    assert_eq!((w.queue_trips(), w.gateway.events("polite").len()), (before, 0));
}

async fn no_read_makes_a_tenant(w: &mut World) {
    let key = w.api.post("/v1/keys", json!({ "name": "k", "scopes": ["read"] })).await.is(201);
    w.api.publish_one().await;
    w.api.delete("").await.is(202);
    w.drain().await;

    let document = w.api.get("/v1/openapi.json").await.is(200);
    let subscribe = r#"{"type":"subscribe","since":0}"#;
    for tenant in ["acme", "unused"] {
        for (path, _) in
            document["paths"].as_object().unwrap().iter().filter(|(_, item)| item["get"].is_object())
        {
            let answer = w
                .api
                .get(&path.replace("{tenant}", tenant).replace("{seq}", "1").replace(['{', '}'], ""))
                .await;
            assert!(matches!(answer.status, 200 | 404), "{path}: {}", answer.text);
        }
        let hook = json!({ "url": w.receiver.url("/h") });
        w.api.tenant(tenant).put("webhooks/h?dryRun=true", hook).await.is(201);
        w.streams.connect(tenant, Some(tenant), None, key["token"].as_str()).await.unwrap();
        w.streams.message(tenant, subscribe).await.unwrap();
    }
    w.run_for(10 * SECOND).await;
    assert_eq!(w.api.list("/v1/tenants").await, [""; 0]);
    assert_eq!([outline(w, "acme"), outline(w, "unused")], ["caughtUp 0"; 2]);

    w.api.delete(&format!("/v1/keys/{}", text(&key["id"]))).await.is(204);
    w.run_for(5 * SECOND).await;
    assert!(w.gateway.is_closed("acme") && w.gateway.is_closed("unused"));
    w.drain().await;
}

async fn listeners_share_their_reads_of_the_log(w: &mut World) {
    let token = w.api.token(json!({ "scopes": ["read"] })).await;
    let ids: Vec<_> = (0..200).map(|n| format!("c{n}")).collect();
    for id in &ids {
        w.subscribe(id, &token, 0).await;
    }
    w.subscribe("one too many", &token, 0).await;
    assert_eq!(w.gateway.frames("one too many")[0]["code"], "too_many_streams");
    w.settle().await;

    w.api.publish_one().await;
    w.fan_out_all().await;
    let (messages, before) = (w.take_messages(), w.table.rows_read());
    w.work(&messages).await;
    assert!(ids.iter().all(|id| seqs_of(&w.gateway.events(id)) == [1]));
    assert_eq!(messages.len(), 2);
    // Each connection's own record, and a few for each message.
    assert!(w.table.rows_read() - before <= 212, "{} rows", w.table.rows_read() - before);
    for id in &ids {
        w.streams.disconnect(id).await.unwrap();
    }
}

on_both_back_ends!(
    a_stream_replays_then_goes_live,
    a_stream_may_start_before_the_tenants_first_use,
    a_long_replay_comes_whole,
    a_client_sees_every_event_of_twelve_racing_publishers_once,
    repeated_records_and_messages_repeat_no_frame,
    a_stream_hides_what_polling_hides,
    an_entry_too_large_for_a_frame_comes_as_a_reference,
    a_stream_says_when_events_have_expired,
    connecting_needs_a_credential_that_may_read_the_tenant,
    nothing_is_sent_before_a_valid_subscribe,
    a_revoked_or_expired_token_ends_its_quiet_stream,
    no_event_follows_a_revocation,
    a_tenant_with_no_connection_costs_no_message,
    no_read_makes_a_tenant,
    listeners_share_their_reads_of_the_log,
);

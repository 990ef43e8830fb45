//! Supplying and rotating secrets, and keeping them out of the store and the logs.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::prelude::*;
use crate::profiles::verifies;

async fn rotate(w: &World, request: Value) -> String {
    text(&w.api.post("webhooks/h/rotate-secret", request).await.is(200)["secret"]).into()
}

async fn sent_after(w: &World, wait: u64) -> Request {
    w.clock.advance(wait);
    w.api.publish_one().await;
    w.settle().await;
    w.receiver.last("/h")
}

async fn a_supplied_secret_is_checked_and_never_echoed(w: &mut World) {
    for (profile, secret, accepted) in [
        ("standard", whsec(&[1; 23]), false),
        ("standard", whsec(&[1; 24]), true),
        ("standard", whsec(&[1; 75]), true),
        ("standard", whsec(&[1; 76]), false),
        ("standard", "whsec_abc!".into(), false),
        ("weave", "é".repeat(15), false),
        ("weave", "s".repeat(16), true),
        ("weave", "é".repeat(256), true),
        ("weave", "s".repeat(257), false),
    ] {
        let request = json!({ "url": w.receiver.url("/h"), "profile": profile, "secret": secret });
        let answer = w.api.post("webhooks", request).await;
        assert!(!answer.text.contains(&secret), "{}", answer.text);
        if accepted {
            assert_has(&answer.is(201), json!({ "secret": null, "secretSet": true }));
        } else {
            answer.refused(400, "secret");
        }
    }
}

async fn a_rotation_signs_with_both_secrets_for_its_grace(w: &mut World) {
    let old = w.hook("h", json!({})).await.secret;
    assert_signed(&sent_after(w, 0).await, &[&old]);
    let new = rotate(w, json!({ "graceSeconds": 60 })).await;
    assert_signed(&sent_after(w, 59 * SECOND).await, &[&old, &new]);
    assert_signed(&sent_after(w, 2 * SECOND).await, &[&new]);

    let newest = rotate(w, json!({ "graceSeconds": 0 })).await;
    assert_signed(&sent_after(w, 0).await, &[&newest]);
    w.api.post("webhooks/h/rotate-secret", json!({ "graceSeconds": -1 })).await.refused(400, "graceSeconds");
}

async fn a_second_rotation_has_its_own_full_grace(w: &mut World) {
    w.hook("h", json!({})).await;
    let second = rotate(w, json!({ "graceSeconds": 1 })).await;
    w.clock.advance(2 * SECOND);
    let third = rotate(w, json!({})).await;
    assert_signed(&sent_after(w, 0).await, &[&second, &third]);
    assert_signed(&sent_after(w, DAY - SECOND).await, &[&second, &third]);
    assert_signed(&sent_after(w, 2 * SECOND).await, &[&third]);
}

async fn a_rotation_within_a_grace_does_not_cut_it_short(w: &mut World) {
    let first = w.hook("h", json!({})).await.secret;
    let (second, third) = (rotate(w, json!({})).await, rotate(w, json!({})).await);
    assert_signed(&sent_after(w, HOUR).await, &[&first, &second, &third]);
}

async fn a_profile_with_one_signature_rotates_at_once(w: &mut World) {
    w.hook("h", json!({ "profile": "weaveos" })).await;
    sent_after(w, 0).await;
    let new = rotate(w, json!({})).await;
    assert_eq!(hex::decode(&new).unwrap().len(), 32);
    let request = sent_after(w, 0).await;
    let signature = hex_signature(&new, &format!("1893456000.{}", request.body));
    assert_eq!(request.header("weaveos-signature"), format!("t=1893456000,v1={signature}"));
}

async fn stripe_carries_both_signatures(w: &mut World) {
    let old = w.hook("h", json!({ "profile": "stripe" })).await.secret;
    let new = rotate(w, json!({})).await;
    let request = sent_after(w, 0).await;
    let [new, old] = [new, old].map(|secret| hex_signature(&secret, &format!("1893456000.{}", request.body)));
    assert_eq!(request.header("stripe-signature"), format!("t=1893456000,v1={new},v1={old}"));
}

async fn a_key_pair_rotates_with_overlap(w: &mut World) {
    w.hook("h", json!({ "profile": "standard-ed25519" })).await;
    let public_key = async || w.api.get("webhooks/h").await.is(200)["publicKey"].clone();
    let old = public_key().await;
    w.api.post("webhooks/h/rotate-secret", json!({ "graceSeconds": 60 })).await.is(200);
    let new = public_key().await;
    let (during, after) = (sent_after(w, 0).await, sent_after(w, 2 * MINUTE).await);
    assert!(verifies(&during, &old) && verifies(&during, &new));
    assert!(!verifies(&after, &old) && verifies(&after, &new));
}

async fn nothing_secret_is_stored_queued_or_logged_in_clear(w: &mut World) {
    let (password, header, payload) = (noise(24), noise(24), noise(24));
    let url = w.receiver.url("/h").replace("//", &format!("//user:{password}@"));
    let hook =
        w.hook("h", json!({ "url": url, "name": "in plain sight", "headers": { "X-Key": header } })).await;
    let rotated = rotate(w, json!({})).await;
    let token = w.api.token(json!({ "scopes": ["read", "publish"] })).await;
    let key = w.api.post("/v1/keys", json!({ "name": "k", "scopes": ["read"] })).await.is(201);
    w.subscribe("by-token", &token, 0).await;
    w.subscribe("by-admin", ADMIN_KEY, 0).await;
    w.receiver.script("/h", &[status(500), Reply::HangUp]);
    w.api.bearer(&token).publish(json!({ "event": "e", "data": payload })).await;

    let mut queued = String::new();
    for _ in 0..20 {
        w.fan_out_all().await;
        w.skip_to_next_message();
        let messages = w.take_messages();
        w.work(&messages).await;
        queued.extend(messages.into_iter().map(|message| message.body));
    }
    w.drain().await;
    assert_eq!(w.receiver.count("/h"), 3);

    let stored: String = w.table.written().iter().map(readable).collect();
    let logged = w.logs.text();
    assert!(stored.contains("in plain sight") && stored.contains(&payload), "the search is blind");
    assert!(logged.contains("acme") && !logged.contains(&payload), "{logged}");
    let login = BASE64_STANDARD.encode(format!("user:{password}"));
    // The tail of each, since a token starts with its id.
    for secret in [&hook.secret, &rotated, &password, &login, &header, &token, text(&key["token"]), ADMIN_KEY]
    {
        let tail = &secret[secret.len() - 20..];
        for (place, haystack) in [("table", &stored), ("queue", &queued), ("log", &logged)] {
            assert!(
                !haystack.contains(tail) && !haystack.contains(&hex::encode(tail)),
                "{secret} is in the {place}"
            );
        }
    }
}

async fn a_sealed_secret_is_useless_under_another_master_key(w: &mut World) {
    w.errors_expected = true;
    w.hook("h", json!({})).await;
    w.restart_with_master_key("another master key, just as long as the first one");
    w.api.publish_one().await;
    w.fan_out_all().await;
    assert_eq!(w.try_work(&w.take_messages()).await, [0]);
    assert_eq!(w.receiver.connections(), 0);
}

async fn a_secret_that_the_receiver_echoes_is_masked(w: &mut World) {
    let url = w.receiver.url("/h").replace("//", "//user:swordfish@");
    w.hook("h", json!({ "url": url, "headers": { "X-Key": "Token hunter22" } })).await;
    w.receiver.always("/h", status(200).body(b"got swordfish and hunter22"));
    sent_after(w, 0).await;
    assert_eq!(w.api.only_delivery("h").await["attemptLog"][0]["responseBody"], "got **** and ****");
}

async fn a_rotation_takes_a_secret_of_the_callers(w: &mut World) {
    let (old, own) = (w.hook("h", json!({})).await.secret, whsec(&[7; 75]));
    w.api.post("webhooks/h/rotate-secret", json!({ "secret": "too short" })).await.refused(400, "secret");
    for _ in 0..2 {
        assert_eq!(rotate(w, json!({ "secret": own })).await, own);
        assert_signed(&sent_after(w, 0).await, &[&old, &own]);
    }
}

on_both_back_ends!(
    a_supplied_secret_is_checked_and_never_echoed,
    a_rotation_signs_with_both_secrets_for_its_grace,
    a_second_rotation_has_its_own_full_grace,
    a_rotation_within_a_grace_does_not_cut_it_short,
    a_profile_with_one_signature_rotates_at_once,
    stripe_carries_both_signatures,
    a_key_pair_rotates_with_overlap,
    nothing_secret_is_stored_queued_or_logged_in_clear,
    a_sealed_secret_is_useless_under_another_master_key,
    a_secret_that_the_receiver_echoes_is_masked,
    a_rotation_takes_a_secret_of_the_callers,
);

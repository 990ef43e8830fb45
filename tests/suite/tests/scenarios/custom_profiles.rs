//! Profiles that an operator defines.

use aws_lc_rs::hmac::{HMAC_SHA1_FOR_LEGACY_USE_ONLY, HMAC_SHA256, HMAC_SHA512};
use base64::prelude::{BASE64_STANDARD, Engine};

use hookwell_shared::ports::{Condition, Item, Table, Write};
use hookwell_shared::store::layout;

use crate::prelude::*;

fn acme() -> Value {
    json!({
        "body": { "id": "{eventId}", "kind": "{event}", "at": "{createdUnix}", "object": "{data}" },
        "headers": { "X-Acme-Event": "{event}", "X-Acme-Signature": "t={timestamp},v1={signature}" },
        "signature": { "algorithm": "hmac-sha256", "content": "{timestamp}.{body}", "encoding": "hex" },
    })
}

/// Defines the profile, and makes a webhook of the same name with it.
async fn hook_with(w: &World, name: &str, profile: Value) -> Hook {
    w.api.put(&format!("/v1/profiles/{name}"), profile).await.is(201);
    w.hook(name, json!({ "profile": name })).await
}

async fn a_custom_profile_shapes_the_request(w: &mut World) {
    let hook = hook_with(w, "acme", acme()).await;
    let event = r#"{"event":"order.paid","eventId":"a\"{seq}","data":[1.0, "{event}"]}"#;
    w.api.send_json("POST", "events", event.into()).await.is(202);
    w.settle().await;

    let request = w.receiver.only("/acme");
    assert_eq!(
        request.body,
        r#"{"id":"a\"{seq}","kind":"order.paid","at":1893456000,"object":[1.0, "{event}"]}"#
    );
    let signature = hex_signature(&hook.secret, &format!("1893456000.{}", request.body));
    assert_eq!(request.header("x-acme-signature"), format!("t=1893456000,v1={signature}"));
    assert_eq!(request.header("x-acme-event"), "order.paid");
}

async fn every_placeholder_is_filled(w: &mut World) {
    let all = "{event} {eventId} {seq} {tenant} {createdAt} {createdUnix} {deliveryId} {webhookId} {attempt} \
               {timestamp} {timestampMs}";
    let profile = json!({
        "body": { "n": "{seq}", "ref": "{tenant}/{seq}", "in": [{ "at": "{createdAt}" }, "{data}"], "v": 2, "x": null },
        "headers": { "X-All": all, "X-Signature": "{signature}" },
        "signature": { "algorithm": "hmac-sha256", "content": format!("{all}\n{{body}}"), "encoding": "hex" },
    });
    let hook = hook_with(w, "all", profile).await;
    w.api.publish(json!({ "event": "e", "eventId": "id-1", "data": true })).await;
    w.clock.advance(2100);
    w.settle().await;

    let request = w.receiver.only("/all");
    let body = r#"{"n":1,"ref":"acme/1","in":[{"at":"2030-01-01T00:00:00.250Z"},true],"v":2,"x":null}"#;
    let delivery = w.api.only_delivery("all").await;
    let filled = format!(
        "e id-1 1 acme 2030-01-01T00:00:00.250Z 1893456000 {} all 1 1893456002 1893456002350",
        text(&delivery["id"])
    );
    assert_eq!((request.body.as_str(), request.header("x-all")), (body, filled.as_str()));
    assert_eq!(request.header("x-signature"), hex_signature(&hook.secret, &format!("{filled}\n{body}")));
}

async fn each_algorithm_signs_in_each_encoding(w: &mut World) {
    let algorithms = [
        ("hmac-sha256", HMAC_SHA256),
        ("hmac-sha512", HMAC_SHA512),
        ("hmac-sha1", HMAC_SHA1_FOR_LEGACY_USE_ONLY),
    ];
    for (name, algorithm) in algorithms {
        for encoding in ["hex", "base64"] {
            let signature = json!({ "algorithm": name, "content": "{body}", "encoding": encoding });
            let profile =
                json!({ "body": "{data}", "headers": { "X-Sig": "{signature}" }, "signature": signature });
            let hook = hook_with(w, &format!("{name}-{encoding}"), profile).await;
            w.api.post_data("[ 1 ]").await.is(202);
            w.settle().await;
            let bytes = mac(algorithm, hook.secret.as_bytes(), "[ 1 ]");
            let expected = if encoding == "hex" { hex::encode(bytes) } else { BASE64_STANDARD.encode(bytes) };
            assert_eq!(w.receiver.only(&hook.path).header("x-sig"), expected, "{name} {encoding}");
            w.api.delete(&hook.route("")).await.is(204);
        }
    }
}

async fn fields_left_out_are_those_of_weaveos_but_for_the_retries(w: &mut World) {
    w.api.put("/v1/profiles/quick", json!({ "timeoutSeconds": 2 })).await.is(201);
    let weaveos = w.api.get("/v1/profiles/weaveos").await.is(200);
    let retry = &w.api.get("/v1/profiles/standard").await.is(200)["retry"];
    let expected = merged(weaveos, json!({ "name": "quick", "timeoutSeconds": 2, "retry": retry }));
    assert_eq!(w.api.get("/v1/profiles/quick").await.is(200), expected);
}

async fn a_profile_holds_its_own_retry_rules(w: &mut World) {
    let rules = json!({ "retry": { "delaysSeconds": [2, 2] }, "timeoutSeconds": 3, "events": ["order.*"] });
    hook_with(w, "brief", rules).await;
    w.receiver.always("/brief", status(500));
    w.api.publish_one().await;
    w.api.publish(json!({ "event": "other", "data": 0 })).await;
    w.drain().await;
    assert_eq!((w.receiver.count("/brief"), w.egress.timeout("/brief").as_secs()), (3, 3));
}

async fn a_profile_never_changes(w: &mut World) {
    w.api.put("/v1/profiles/acme", acme()).await.is(201);
    let stored = w.api.get("/v1/profiles/acme").await.is(200);
    w.api.put("/v1/profiles/acme", acme()).await.is(200);
    w.api
        .put("/v1/profiles/acme", merged(acme(), json!({ "timeoutSeconds": 9 })))
        .await
        .refused(409, "never change");
    let reordered =
        json!({ "kind": "{event}", "id": "{eventId}", "at": "{createdUnix}", "object": "{data}" });
    w.api
        .put("/v1/profiles/acme", merged(acme(), json!({ "body": reordered })))
        .await
        .refused(409, "never change");
    w.api.put("/v1/profiles/standard", acme()).await.refused(409, "name");
    assert_eq!(w.another_api().get("/v1/profiles/acme").await.is(200), stored);
}

async fn built_in_profiles_are_data_in_the_same_form(w: &mut World) {
    let built_in = w.api.list("/v1/profiles").await;
    let mut names: Vec<_> = built_in.iter().map(|profile| text(&profile["name"])).collect();
    names.sort_unstable();
    assert_eq!(
        names.join(" "),
        "cloudevents discord github haystack polpo slack standard standard-ed25519 stripe svix teams weave weaveos"
    );
    for profile in &built_in {
        let name = format!("my-{}", text(&profile["name"]));
        let copy = merged(profile.clone(), json!({ "name": name }));
        assert_eq!(w.api.put(&format!("/v1/profiles/{name}"), copy.clone()).await.is(201), copy);
    }
    assert_eq!(w.api.list("/v1/profiles").await.len(), 26);

    let hook = w.hook("h", json!({ "profile": "my-standard" })).await;
    w.api.publish_one().await;
    w.settle().await;
    assert_signed(&w.receiver.only("/h"), &[&hook.secret]);
}

async fn a_bad_profile_is_refused_by_field(w: &mut World) {
    let signature = |change| json!({ "signature": merged(acme()["signature"].clone(), change) });
    for (change, named) in [
        (json!({ "body": { "a": "{evnt}" } }), "evnt"),
        (json!({ "body": { "sent": "{timestamp}" } }), "timestamp"),
        (json!({ "body": { "a": "{signature}" } }), "body"),
        (json!({ "headers": { "X-Sig": "{signature}", "X-Body": "{body}" } }), "headers"),
        (json!({ "headers": { "X-Sig": "{signature}", "Host": "a" } }), "headers"),
        (json!({ "headers": { "X-Sig": "{signature}\r\nA: b" } }), "headers"),
        (json!({ "headers": { "X-Unsigned": "{event}" } }), "signature"),
        (signature(json!({ "algorithm": "md5" })), "algorithm"),
        (signature(json!({ "encoding": "base32" })), "encoding"),
        (signature(json!({ "content": "{signature}{body}" })), "content"),
        (json!({ "timeoutSeconds": 31 }), "timeoutSeconds"),
        (json!({ "events": ["a*"] }), "events"),
    ] {
        w.api.put("/v1/profiles/bad", merged(acme(), change)).await.refused(400, named);
    }
    w.api.get("/v1/profiles/bad").await.refused(404, "");
}

async fn a_stored_profile_keeps_its_retries_and_its_name(w: &mut World) {
    let retry_of =
        async |name: &str| w.api.get(&format!("/v1/profiles/{name}")).await.is(200)["retry"].clone();
    // What `{"body": {"old": "{event}"}}` made in format 1, under a name that is now built in too.
    let mut old = merged(
        w.api.get("/v1/profiles/weaveos").await.is(200),
        json!({ "name": "slack", "body": { "old": "{event}" } }),
    );
    old.as_object_mut()
        .unwrap()
        .retain(|field, _| !matches!(field.as_str(), "contentType" | "successStatuses"));
    let body = [&[1, 0], old.to_string().as_bytes()].concat().into();
    let item = Item {
        key: layout::profile("slack"),
        version: 1,
        body,
        index: None,
        remove_after: None,
        announce: false,
    };
    assert!(w.table.write(vec![Write::Put(item, Condition::Absent)]).await.unwrap());

    let repeated = w.api.put("/v1/profiles/slack", json!({ "body": old["body"] })).await.is(200);
    assert_eq!(repeated["retry"], retry_of("weaveos").await);
    assert_eq!(
        w.api.list("/v1/profiles").await.iter().filter(|profile| profile["name"] == "slack").count(),
        1
    );
    w.hook("h", json!({ "profile": "slack" })).await;
    w.api.publish_one().await;
    w.settle().await;
    assert_eq!(w.receiver.only("/h").body, r#"{"old":"order.paid"}"#);
}

on_both_back_ends!(
    a_custom_profile_shapes_the_request,
    every_placeholder_is_filled,
    each_algorithm_signs_in_each_encoding,
    fields_left_out_are_those_of_weaveos_but_for_the_retries,
    a_profile_holds_its_own_retry_rules,
    a_profile_never_changes,
    built_in_profiles_are_data_in_the_same_form,
    a_bad_profile_is_refused_by_field,
    a_stored_profile_keeps_its_retries_and_its_name,
);

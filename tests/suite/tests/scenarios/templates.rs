//! A webhook's own bodies, their content types, and the chat profiles.

use crate::prelude::*;

const ORDER: &str = r#"{"id": 9007199254740993123, "total": 2.50, "note": "a \"b\" <c> & {event}\n", "none": null,
    "items": [{"sku": "\u00e9"}], "customer": {"first name": "Ada"}}"#;

async fn sent(w: &World, fields: Value, data: &str) -> Request {
    let webhook = merged(json!({ "url": w.receiver.url("/h") }), fields);
    assert!(w.api.put("webhooks/h", webhook).await.status < 300);
    w.api.post_data(data).await.is(202);
    w.settle().await;
    w.receiver.last("/h")
}

async fn the_most_specific_template_is_sent_and_signed(w: &mut World) {
    let body = json!({ "order.*": "family", "Order/Paid": "name", "order.item.*": "longer", "*": "any" });
    let hook = w.hook("h", json!({ "body": body })).await;
    for (event, template) in
        [("order.paid", "name"), ("order.item.added", "longer"), ("order.lost", "family"), ("x", "any")]
    {
        w.api.publish(json!({ "event": event, "data": {} })).await;
        w.settle().await;
        assert_eq!(w.receiver.last("/h").json(), template);
        assert_signed(&w.receiver.last("/h"), &[&hook.secret]);
    }
    assert_eq!(sent(w, json!({ "body": { "refund.*": "other" } }), "7").await.json()["data"], 7);
}

async fn text_stays_text_and_numbers_keep_their_digits(w: &mut World) {
    let template = r#"{"id": "{data.id}", "sku": "{data.items.0.sku}", "gone": "{data.items.1.sku}", "own": 1.10000000000000000001,
        "{data.id}": "{data.total} for {data.customer.first name}{data.gone}{data.none}: {data.note}", "all": "{data.items}"}"#;
    let webhook = format!(r#"{{"url": "{}", "body": {{"*": {template}}}}}"#, w.receiver.url("/h"));
    assert!(w.api.send_json("PUT", "webhooks/h", webhook).await.text.contains("1.10000000000000000001"));
    w.api.post_data(ORDER).await.is(202);
    w.settle().await;
    let expected = r#"{"id":9007199254740993123,"sku":"\u00e9","gone":null,"own":1.10000000000000000001,"#
        .to_owned()
        + r#""{data.id}":"2.50 for Ada: a \"b\" <c> & {event}\n","all":[{"sku": "\u00e9"}]}"#;
    assert_eq!(w.receiver.only("/h").body, expected);
}

async fn the_content_type_says_how_values_are_escaped(w: &mut World) {
    let (form, note) = ("application/x-www-form-urlencoded", "a+%22b%22+%3Cc%3E+%26+%7Bevent%7D%0A");
    for (content_type, template, body) in [
        (
            "text/plain; charset=utf-8",
            json!("{data.total}: {data.note}"),
            "2.50: a \"b\" <c> & {event}\n".into(),
        ),
        (
            "application/soap+xml",
            json!("<n>{data.note}</n>"),
            "<n>a &quot;b&quot; &lt;c&gt; &amp; {event}\n</n>".into(),
        ),
        ("text/xml", json!("{data.note}"), "a \"b\" <c> & {event}\n".into()),
        (form, json!("a=1&note={data.note}"), format!("a=1&note={note}")),
        (form, json!({ "note": "{data.note}", "n": [1] }), format!("note={note}&n=%5B1%5D")),
        ("application/vnd.acme+json", json!("total {data.total}"), "\"total 2.50\"".into()),
    ] {
        let request = sent(w, json!({ "contentType": content_type, "body": { "*": template } }), ORDER).await;
        assert_eq!((request.header("content-type"), &request.body), (content_type, &body));
    }
    let relabelled =
        sent(w, json!({ "profile": "github", "contentType": "text/plain", "secret": "s".repeat(16) }), ORDER)
            .await;
    assert_eq!(relabelled.body, ORDER);
}

async fn a_body_over_the_limit_fails_at_once_and_holds_nothing_up(w: &mut World) {
    w.hook("h", json!({ "ordered": true, "body": { "*": vec!["{data}"; 3000] } })).await;
    w.api.post_data(&json!(noise(1_000_000)).to_string()).await.is(202);
    w.api.publish_one().await;
    w.settle().await;
    let deliveries = w.api.deliveries("h").await;
    assert_eq!((&deliveries[0]["status"], w.receiver.count("/h")), (&json!("delivered"), 1));
    assert_has(
        &deliveries[1],
        json!({ "status": "failed", "attempts": 1, "lastErrorCode": "body_too_large" }),
    );
}

async fn a_bad_template_is_refused_with_the_cure(w: &mut World) {
    let deep = (0..40).fold(json!(1), |inner, _| json!([inner]));
    for (body, status, cause) in [
        (json!({ "*": "{dta.id}" }), 400, "body[\"*\"]: {dta.id} cannot be used here"),
        (json!({ "*": ["{timestamp}"] }), 400, "{timestamp}"),
        (json!({ "*": "{{data.id}}" }), 400, "single braces"),
        (json!({ "*": "{ event }" }), 400, "no spaces"),
        (json!({ "*": "{data.items[0]}" }), 400, "{data.items.0.sku}"),
        (json!({ "*": null }), 400, "empty"),
        (json!({ "a.b": 1, "A/B": 2 }), 400, "same pattern"),
        (json!({ "order*": 1 }), 400, "not a pattern"),
        (json!({ "*": deep }), 400, "deep"),
        (json!({ "*": "x".repeat(33_000) }), 413, "body"),
    ] {
        w.api
            .post("webhooks", json!({ "url": w.receiver.url("/h"), "body": body }))
            .await
            .refused(status, cause);
        w.api.post("preview", json!({ "body": body })).await.refused(status, cause);
    }
    let typed = json!({ "url": w.receiver.url("/h"), "contentType": "json\r\nX: 1" });
    w.api.post("webhooks", typed).await.refused(400, "contentType");
}

async fn a_preview_is_what_would_be_sent_for_the_catalogs_example(w: &mut World) {
    let example = format!(r#"{{"example": {ORDER}}}"#);
    w.api.send_json("PUT", "/v1/events/catalog/order.paid", example).await.is(201);
    let settings = json!({ "profile": "slack", "body": { "order.*": { "text": "{data.id} {data.note}" } } });
    let preview =
        w.api.post("preview", merged(settings.clone(), json!({ "event": "order.paid" }))).await.is(200);
    assert_eq!(
        preview,
        json!({ "contentType": "application/json", "body": sent(w, settings, ORDER).await.body })
    );
}

async fn payload_text_is_no_markup_in_a_chat_template(w: &mut World) {
    let data = json!({ "name": "<!channel> @here *hi* [a](b) ada_l@x.io", "url": "https://x.io/?a=_1&b" })
        .to_string();
    for (profile, escaped) in [
        ("slack", "&lt;!channel&gt; @\u{200b}here \u{2217}hi\u{2217} [a](b) ada_l@x.io"),
        ("discord", "\\<!channel\\> @\u{200b}here \\*hi\\* \\[a\\](b) ada_l@x.io"),
    ] {
        let template =
            json!({ "content": "*New:* {data.name}", "title": "{data.name}", "url": "{data.url}" });
        let message = sent(w, json!({ "profile": profile, "body": { "*": template } }), &data).await.json();
        assert_eq!(
            message,
            json!({ "content": format!("*New:* {escaped}"), "title": escaped, "url": "https://x.io/?a=_1&b" })
        );
    }
}

async fn a_chat_message_lists_the_payloads_fields(w: &mut World) {
    let message = sent(w, json!({ "profile": "teams" }), ORDER).await.json();
    let lines = "id: 9007199254740993123\ntotal: 2.50\nnote: a \"b\" <c> & {event}\n    \nnone: null\n\
        items.0.sku: é\ncustomer.first name: Ada";
    assert_eq!(message["attachments"][0]["content"]["body"][1]["inlines"][0]["text"], lines);
}

async fn a_chat_url_is_sealed_and_masked_like_a_password(w: &mut World) {
    const TOKEN: &str = "XXXXXXXXXXXXXXXXtoken";
    let (path, masked) = (format!("/services/{TOKEN}"), w.receiver.url("/****"));
    let url = w.receiver.url(&format!("{path}?sig={TOKEN}"));
    w.hook("h", merged(no_retries(), json!({ "profile": "slack", "url": url }))).await;
    w.receiver.always(&path, status(404).body(format!("Cannot POST {path}").as_bytes()));
    let webhook = w.api.get("webhooks/h").await.is(200);
    assert_eq!(webhook["url"], masked);
    w.api.put("webhooks/h", webhook).await.is(200);
    assert_eq!(w.api.patch("webhooks/h", json!({ "profile": "standard" })).await.is(200)["url"], masked);
    w.api.publish_one().await;
    w.drain().await;
    assert_eq!(w.receiver.only(&path).target, format!("{path}?sig={TOKEN}"));

    let stored: String = w.table.written().iter().map(readable).collect();
    assert!(!format!("{stored}{}{}", w.api.only_delivery("h").await, w.logs.text()).contains(TOKEN));
    let elsewhere = masked.replace("127.0.0.1", "localhost");
    w.api.patch("webhooks/h", json!({ "url": elsewhere })).await.refused(400, "url: its path is masked");
    w.hook("plain", json!({})).await;
    assert_eq!(w.api.patch("webhooks/plain", json!({ "profile": "discord" })).await.is(200)["url"], masked);
}

async fn a_link_in_a_chat_message_still_leads_to_its_page(w: &mut World) {
    let data = json!({ "link": "https://x.io/@ada/a-_b_c|*" }).to_string();
    let template = json!({ "text": "<{data.link}|Open>", "title_link": "{data.link}" });
    let message = sent(w, json!({ "profile": "slack", "body": { "*": template } }), &data).await.json();
    assert_eq!(message["text"], "<https://x.io/%40ada/a-%5Fb_c%7C%2A|Open>");
    assert_eq!(message["title_link"], "https://x.io/@ada/a-_b_c|*");

    let as_text = json!({ "url": w.receiver.url("/h"), "profile": "slack", "contentType": "text/plain" });
    w.api.post("webhooks", as_text).await.refused(400, "contentType: a chat message is JSON");
    for (body, cure) in
        [(json!({ "*": "Hi" }), "is an object"), (json!({ "text": "Hi" }), "under an event pattern")]
    {
        w.api.post("preview", json!({ "profile": "slack", "body": body })).await.refused(400, cure);
    }
}

async fn a_webhook_that_is_saved_as_it_was_read_follows_its_next_profile(w: &mut World) {
    w.hook("h", json!({})).await;
    w.api.put("webhooks/h", w.api.get("webhooks/h").await.is(200)).await.is(200);
    let changed = w.api.patch("webhooks/h", json!({ "profile": "cloudevents" })).await.is(200);
    assert!(text(&changed["contentType"]).starts_with("application/cloudevents+json"));
}

async fn a_page_of_large_webhooks_ends_early(w: &mut World) {
    for n in 0..70 {
        w.hook(&format!("h{n}"), json!({ "body": { "*": "x".repeat(32_000) } })).await;
    }
    let first = w.api.get("webhooks?limit=100").await.is(200);
    let second = w.api.get(&format!("webhooks?limit=100&before={}", text(&first["next"]))).await.is(200);
    assert_eq!(
        [&first, &second].map(|page| page["items"].as_array().unwrap().len()).iter().sum::<usize>(),
        70
    );
}

on_both_back_ends!(
    the_most_specific_template_is_sent_and_signed,
    text_stays_text_and_numbers_keep_their_digits,
    the_content_type_says_how_values_are_escaped,
    a_body_over_the_limit_fails_at_once_and_holds_nothing_up,
    a_bad_template_is_refused_with_the_cure,
    a_preview_is_what_would_be_sent_for_the_catalogs_example,
    payload_text_is_no_markup_in_a_chat_template,
    a_chat_message_lists_the_payloads_fields,
    a_chat_url_is_sealed_and_masked_like_a_password,
    a_link_in_a_chat_message_still_leads_to_its_page,
    a_webhook_that_is_saved_as_it_was_read_follows_its_next_profile,
    a_page_of_large_webhooks_ends_early,
);

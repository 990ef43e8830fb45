//! Attempts, outcomes and sending again.

use super::*;

async fn attempts_are_listed_filtered_and_expunged(w: &mut World) {
    create_acme(w).await;
    let endpoint = create_endpoint(w, "h", json!({})).await;
    w.receiver.script("/h", &[status(500).body(b"broken"), status(404)]);
    let first = send(w, json!({ "eventId": "first", "channels": ["eu"] })).await;
    w.drain().await;
    create_endpoint(w, "later", json!({})).await;
    send(w, json!({ "eventType": "other" })).await;
    w.drain().await;

    let codes = async |path: &str| {
        column(&both_ways(&w.api, &with(&acme(path), "limit=2")).await, "responseStatusCode")
    };
    assert_eq!(codes("attempt/endpoint/h").await, json!([200, 200, 404, 500]));
    assert_eq!(codes("attempt/endpoint/h?status=2").await, json!([404, 500]));
    assert_eq!(codes("attempt/endpoint/h?status_code_class=400").await, json!([404]));
    assert_eq!(codes("attempt/endpoint/h?channel=eu").await, json!([200, 404, 500]));
    assert_eq!(codes("attempt/endpoint/h?event_types=other").await, json!([200]));
    assert_eq!(codes("attempt/msg/first").await, json!([200, 404, 500]));
    assert_eq!(codes("attempt/msg/first?endpoint_id=later").await, json!([]));
    let with_message = both_ways(&w.api, &acme("attempt/endpoint/h?with_msg=true&status=2")).await;
    assert_eq!(column(&with_message, "msg"), json!([first, first]));
    let stats = json!({ "success": 2, "fail": 2, "pending": 0, "sending": 0, "canceled": 0 });
    assert_eq!(w.api.get(&acme("endpoint/h/stats")).await.is(200), stats);

    let path = acme(&format!("msg/first/attempt/{}", text(&with_message[1]["id"])));
    let shown =
        json!({ "msgId": first["id"], "endpointId": endpoint["id"], "statusText": "fail", "triggerType": 0 });
    assert_has(&w.api.get(&path).await.is(200), merged(shown, json!({ "response": "broken" })));
    w.api.delete(&format!("{path}/content")).await.is(204);
    assert_eq!(w.api.get(&path).await.is(200)["response"], "EXPUNGED");
    assert!(!w.table.contents().await.iter().any(|item| readable(item).contains("broken")));
}

async fn a_message_stands_as_its_latest_delivery_does(w: &mut World) {
    create_acme(w).await;
    create_endpoint(w, "h", json!({})).await;
    w.receiver.always("/h", status(500));
    let sent = send(w, json!({ "eventId": "e" })).await;
    let outcome = async || {
        let by_endpoint = both_ways(&w.api, &acme("endpoint/h/msg")).await;
        let by_message = both_ways(&w.api, &acme("msg/e/endpoint")).await;
        assert_eq!(column(&by_endpoint, "id"), json!([sent["id"]]));
        assert_eq!(column(&by_endpoint, "status"), column(&by_message, "status"));
        (text(&by_message[0]["statusText"]).to_owned(), by_endpoint[0]["nextAttempt"].is_string())
    };
    w.settle().await;
    assert_eq!(outcome().await, ("sending".into(), true));
    w.drain().await;
    assert_eq!(outcome().await, ("fail".into(), false));
    assert_eq!(both_ways(&w.api, &acme("endpoint/h/msg?status=2")).await.len(), 1);

    w.receiver.always("/h", status(200));
    let job = w.api.post(&acme("endpoint/h/recover"), json!({ "since": rfc3339(START - DAY) })).await.is(202);
    assert_has(&job, json!({ "status": "running", "task": "endpoint.recover" }));
    w.drain().await;
    assert_eq!(outcome().await, ("success".into(), false));
    assert!(both_ways(&w.api, &acme("endpoint/h/msg?status=2")).await.is_empty());
}

async fn resend_reaches_even_an_endpoint_that_never_got_it(w: &mut World) {
    create_acme(w).await;
    create_endpoint(w, "h", json!({})).await;
    let sent = send(w, json!({ "eventId": "e" })).await;
    w.api.put("/v1/events/catalog/quiet", json!({ "pollOnly": true })).await.is(201);
    send(w, json!({ "eventId": "quiet", "eventType": "quiet" })).await;
    w.drain().await;
    create_endpoint(w, "later", json!({})).await;
    let resend = |message, uid| w.api.post(&acme(&format!("msg/{message}/endpoint/{uid}/resend")), json!({}));
    for uid in ["h", "later"] {
        w.clock.advance(SECOND);
        resend("e", uid).await.is(202);
        w.drain().await;
        assert_eq!(w.receiver.last(&format!("/{uid}")).header("svix-id"), text(&sent["id"]));
        assert_eq!(both_ways(&w.api, &acme(&format!("endpoint/{uid}/msg"))).await.len(), 1);
    }
    assert_eq!(column(&both_ways(&w.api, &acme("attempt/msg/e")).await, "triggerType"), json!([1, 1, 0]));

    assert_error(&resend("quiet", "h").await, 409, "poll_only");
    w.api.delete(&acme("msg/e/content")).await.is(204);
    assert_error(&resend("e", "h").await, 400, "missing_payload");
    w.drain().await;
    assert_eq!(w.receiver.total(), 3);
}

async fn an_example_comes_from_the_schema(w: &mut World) {
    create_acme(w).await;
    create_endpoint(w, "h", json!({})).await;
    create_type(w, "bare").await;
    let schemas = json!({ "1": { "examples": [{ "n": 7 }] } });
    w.api.post(TYPES, json!({ "name": "shown", "description": "", "schemas": schemas })).await.is(201);
    let example = |name| w.api.post(&acme("endpoint/h/send-example"), json!({ "eventType": name }));
    assert_error(&example("bare").await, 400, "invalid_scheme");
    assert_error(&example("unknown").await, 404, "not_found");
    for (name, body) in [("shown", r#"{"n":7}"#), ("svix.ping", r#"{"success":true}"#)] {
        let sent = example(name).await.is(200);
        w.drain().await;
        let request = w.receiver.last("/h");
        assert_eq!((request.body.as_str(), request.header("svix-id")), (body, text(&sent["id"])));
    }
}

async fn a_page_of_an_endpoint_reads_a_bounded_number_of_rows(w: &mut World) {
    create_acme(w).await;
    create_endpoint(w, "h", json!({})).await;
    let wanted = send(w, json!({ "eventType": "rare" })).await;
    w.settle().await;
    w.api.publish_many(1010).await;
    w.drain().await;
    for (list, field) in [("attempt/endpoint/h", "msgId"), ("endpoint/h/msg", "id")] {
        let (path, before) = (acme(&format!("{list}?event_types=rare")), w.table.rows_read());
        assert_has(&w.api.get(&path).await.is(200), json!({ "data": [], "done": false }));
        assert!(w.table.rows_read() - before < 2100, "{} rows", w.table.rows_read() - before);
        assert_eq!(column(&both_ways(&w.api, &path).await, field), json!([wanted["id"]]));
    }
    assert_eq!(w.api.get(&acme("endpoint/h/stats")).await.is(200)["success"], 1011);
}

on_both_back_ends!(
    attempts_are_listed_filtered_and_expunged,
    a_message_stands_as_its_latest_delivery_does,
    resend_reaches_even_an_endpoint_that_never_got_it,
    an_example_comes_from_the_schema,
    a_page_of_an_endpoint_reads_a_bounded_number_of_rows,
);

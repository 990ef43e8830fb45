//! Queues, topics and buses in customers' AWS accounts.

use hookwell_shared::ports::AwsMessage;

use crate::prelude::*;

const ROLE: &str = "arn:aws:iam::111122223333:role/path/webhooks";
const QUEUE: &str = "arn:aws:sqs:eu-west-1:111122223333:orders";
const TOPIC: &str = "arn:aws:sns:us-gov-west-1:111122223333:orders";
const BUS: &str = "arn:aws:events:us-east-1:111122223333:event-bus/orders";

fn to(target: &str) -> Value {
    json!({ "aws": { "target": target, "roleArn": ROLE } })
}

/// Grants the role as a customer would, from the policy that the API gives.
async fn grant(w: &World, role: &str) -> Value {
    let policies = w.api.post("aws-policies", json!({ "target": QUEUE })).await.is(200);
    let condition = &policies["trustPolicy"]["Statement"][0]["Condition"];
    w.customers.grant(role, Some(text(&condition["StringEquals"]["sts:ExternalId"])));
    policies
}

async fn add(w: &World, id: &str, target: &str, fields: Value) -> Value {
    grant(w, ROLE).await;
    w.api.put(&format!("webhooks/{id}"), merged(to(target), fields)).await.is(201)
}

fn as_request(w: &World, headers: Vec<(String, String)>, body: &str) -> Request {
    let (method, target) = Default::default();
    Request { at: w.clock.millis(), method, target, headers, body: body.into(), overlapping: 0 }
}

async fn a_queue_and_a_topic_get_the_signed_body_with_its_headers_as_attributes(w: &mut World) {
    for (id, target) in [("queue", QUEUE), ("topic", TOPIC)] {
        let webhook = add(w, id, target, json!({ "headers": { "Team": "billing", "Empty": "" } })).await;
        assert_has(&webhook, merged(to(target), json!({ "url": null, "ordered": false })));
        w.api.post_data("{\"n\": 2.50, \"odd\": \"\u{fffe}\u{ffff}\"}").await.is(202);
        w.settle().await;

        let [AwsMessage { body, attributes, fifo: None, .. }] = &w.customers.sent_to(target)[..] else {
            panic!()
        };
        assert!(body.contains(r#""data":{"n": 2.50, "odd": "\ufffe\uffff"}"#), "{body}");
        let request = as_request(w, attributes.clone(), body);
        assert_signed(&request, &[text(&webhook["secret"])]);
        assert_eq!(["Hookwell-Event", "Team"].map(|name| request.header(name)), ["order.paid", "billing"]);
        assert_eq!(attributes.len(), 6, "{attributes:?}");
        let attempt = &w.api.only_delivery(id).await["attemptLog"][0];
        assert_has(attempt, json!({ "url": target, "responseBody": r#"{"messageId":"message-1"}"# }));
    }
}

async fn a_bus_gets_the_signed_bytes_beside_a_copy_for_its_rules(w: &mut World) {
    let webhook = add(w, "h", BUS, json!({})).await;
    w.api.post_data(r#"{"n": 2.50}"#).await.is(202);
    w.settle().await;
    let message = w.customers.sent_to(BUS).remove(0);
    let detail: Value = serde_json::from_str(&message.body).unwrap();
    assert_eq!((message.event.as_str(), &detail["json"]["data"]["n"]), ("order.paid", &json!(2.5)));
    let headers =
        detail["headers"].as_object().unwrap().iter().map(|(name, it)| (name.clone(), text(it).into()));
    assert_signed(&as_request(w, headers.collect(), text(&detail["body"])), &[text(&webhook["secret"])]);

    let missing = to("arn:aws:events:us-east-1:111122223333:event-bus/missing");
    w.api.post("webhooks", missing).await.refused(400, "aws.target: there is no such bus");
}

async fn a_fifo_target_is_ordered_and_drops_a_retry_but_not_a_redelivery(w: &mut World) {
    let fifo = format!("{QUEUE}.fifo");
    assert_eq!(add(w, "h", &fifo, json!({})).await["ordered"], true);
    w.api.publish_one().await;
    w.settle().await;
    w.customers.refuse_next(&["ThrottlingException"]);
    w.api.publish_many(2).await;
    w.drain().await;
    w.api.act_on(&w.api.deliveries("h").await[0], "redeliver").await.is(202);
    w.drain().await;

    let sent = w.customers.sent_to(&fifo);
    let seqs: Vec<_> =
        sent.iter().map(|it| serde_json::from_str::<Value>(&it.body).unwrap()["seq"].clone()).collect();
    assert_eq!(seqs, [1, 2, 2, 3, 3]);
    let ids: Vec<_> = sent.into_iter().map(|it| it.fifo.unwrap()).collect();
    assert!(ids.iter().all(|it| it.group == "h"));
    let repeats: Vec<_> = ids.windows(2).map(|pair| pair[0].deduplication == pair[1].deduplication).collect();
    assert_eq!(repeats, [false, true, false, false]);

    w.api.patch("webhooks/h", json!({ "ordered": false })).await.is(200);
    w.api.publish_one().await;
    w.drain().await;
    assert_ne!(w.customers.sent_to(&fifo).pop().unwrap().fifo.unwrap().group, "h");
}

async fn a_message_that_can_never_fit_fails_at_once_and_holds_nothing_up(w: &mut World) {
    add(w, "h", QUEUE, json!({ "ordered": true })).await;
    w.api.post_data(&json!("x".repeat((1 << 20) - 2)).to_string()).await.is(202);
    w.api.publish_one().await;
    w.settle().await;
    w.customers.refuse_next(&["InvalidParameterValue"]);
    w.api.publish_one().await;
    w.settle().await;
    let deliveries = w.api.deliveries("h").await;
    assert_eq!(column(&deliveries, "status"), json!(["failed", "delivered", "failed"]));
    assert_eq!(column(&deliveries, "lastErrorCode"), json!(["aws", null, "body_too_large"]));
    assert_eq!(w.customers.sent_to(QUEUE).len(), 2);
}

async fn many_deliveries_share_a_session_until_it_nearly_ends(w: &mut World) {
    add(w, "h", QUEUE, json!({})).await;
    let before = w.customers.sessions();
    for (wait, sessions) in [(0, 1), (58 * MINUTE, 1), (90 * SECOND, 2)] {
        w.clock.advance(wait);
        w.api.publish_many(30).await;
        w.settle().await;
        assert_eq!(w.customers.sessions() - before, sessions);
    }
}

async fn a_role_that_is_taken_away_fails_attempts_until_it_is_back(w: &mut World) {
    add(w, "h", QUEUE, json!({})).await;
    w.customers.grant(ROLE, Some("another"));
    w.api.publish_one().await;
    w.settle().await;
    w.api.patch("webhooks/h", json!({ "name": "It can still be edited" })).await.is(200);
    let external_id = grant(w, ROLE).await["externalId"].clone();
    w.drain().await;
    let delivery = w.api.only_delivery("h").await;
    assert_has(&delivery, json!({ "status": "delivered", "attempts": 2 }));
    assert_eq!(delivery["attemptLog"][0]["errorCode"], "aws");
    assert!(text(&delivery["attemptLog"][0]["error"]).contains(text(&external_id)));
}

async fn a_tenant_cannot_use_the_role_of_another(w: &mut World) {
    let external_id = grant(w, ROLE).await["externalId"].clone();
    assert_eq!(w.api.get("").await.is(200)["externalId"], external_id);
    let other = w.api.tenant("other");
    other.post("webhooks", to(QUEUE)).await.refused(400, "aws.roleArn");
    other.put("", json!({ "externalId": external_id })).await.refused(400, "externalId");
    assert_ne!(other.put("", json!({})).await.is(200)["externalId"], external_id);
    other.post("webhooks", to(QUEUE)).await.refused(400, "cannot be assumed");
    let stolen = json!({ "aws": { "target": QUEUE, "roleArn": ROLE, "externalId": external_id } });
    other.post("webhooks", stolen).await.refused(400, "externalId");

    w.customers.grant(ROLE, None);
    other.post("webhooks", to(QUEUE)).await.refused(400, "accepts any external id");
    other.put("webhooks/h?dryRun=true", to(QUEUE)).await.refused(400, "accepts any external id");
    // A throttled try with the wrong id has not shown that the role refuses it.
    w.errors_expected = true;
    w.customers.refuse_next(&["Throttling", "Throttling"]);
    other.post("webhooks", to(QUEUE)).await.is(503);
    assert_eq!(other.list("webhooks").await.len(), 0);
}

async fn the_senders_own_account_is_refused_unless_it_is_allowed(w: &mut World) {
    let [own_role, own_queue] = [ROLE, QUEUE].map(|arn| arn.replace("111122223333", OWN_ACCOUNT));
    grant(w, ROLE).await;
    grant(w, &own_role).await;
    let own = json!({ "aws": { "target": QUEUE, "roleArn": own_role } });
    w.api.post("webhooks", own.clone()).await.refused(400, "aws.roleArn: this is the sender's own");
    w.api.post("webhooks", to(&own_queue)).await.refused(400, "aws.target: this is the sender's own");

    w.restart(|settings| settings.allow_own_aws_account = true);
    w.api.put("webhooks/h", merged(own, no_retries())).await.is(201);
    for (is_allowed, status) in [(true, "delivered"), (false, "failed")] {
        w.restart(|settings| settings.allow_own_aws_account = is_allowed);
        w.api.publish_one().await;
        w.drain().await;
        assert_eq!(w.api.deliveries("h").await[0]["status"], status);
    }
    assert_eq!(w.customers.sent_to(QUEUE).len(), 1);
}

async fn bad_settings_name_their_field(w: &mut World) {
    grant(w, ROLE).await;
    for target in [
        "https://sqs.eu-west-1.amazonaws.com/111122223333/orders",
        "arn:aws:sqs:example.com/:111122223333:orders",
        "arn:aws:sqs:eu-west-1.example.com:111122223333:orders",
        "arn:aws:sqs:eu-west-1:111122223333:../999999999999/orders",
        "arn:aws:sns:eu-west-1:111122223333:orders:subscription",
        "arn:aws:events:eu-west-1:111122223333:rule/orders",
        "arn:aws:lambda:eu-west-1:111122223333:function",
        "arn:aws-cn:sqs:cn-north-1:111122223333:orders",
    ] {
        w.api.post("webhooks", to(target)).await.refused(400, "aws.target");
    }
    let five: serde_json::Map<_, _> = (0..5).map(|n| (format!("h{n}"), json!("v"))).collect();
    for (fields, cause) in [
        (json!({ "url": w.receiver.url("/h") }), "not both"),
        (
            json!({ "aws": { "target": QUEUE, "roleArn": "arn:aws:iam::111122223333:user/me" } }),
            "aws.roleArn",
        ),
        (json!({ "tls": { "trust": Certificate::authority().pem() } }), "tls"),
        (json!({ "headers": { "AWS.x": "1" } }), "headers"),
        (json!({ "headers": five }), "SQS takes 10 attributes"),
    ] {
        w.api.post("webhooks", merged(to(QUEUE), fields)).await.refused(400, cause);
    }
}

async fn a_webhook_moves_between_a_url_and_a_queue(w: &mut World) {
    grant(w, ROLE).await;
    w.hook("h", json!({ "headers": { "Authorization": "for the URL alone" } })).await;
    assert_has(&w.api.patch("webhooks/h", to(QUEUE)).await.is(200), json!({ "url": null, "headers": {} }));
    w.api.put("webhooks/h", w.api.get("webhooks/h").await.is(200)).await.is(200);
    w.api.patch("webhooks/h", json!({ "aws": null })).await.refused(400, "url");
    let url = w.receiver.url("/h");
    assert_has(
        &w.api.patch("webhooks/h", json!({ "url": url })).await.is(200),
        json!({ "url": url, "aws": null }),
    );
}

on_both_back_ends!(
    a_queue_and_a_topic_get_the_signed_body_with_its_headers_as_attributes,
    a_bus_gets_the_signed_bytes_beside_a_copy_for_its_rules,
    a_fifo_target_is_ordered_and_drops_a_retry_but_not_a_redelivery,
    a_message_that_can_never_fit_fails_at_once_and_holds_nothing_up,
    many_deliveries_share_a_session_until_it_nearly_ends,
    a_role_that_is_taken_away_fails_attempts_until_it_is_back,
    a_tenant_cannot_use_the_role_of_another,
    the_senders_own_account_is_refused_unless_it_is_allowed,
    bad_settings_name_their_field,
    a_webhook_moves_between_a_url_and_a_queue,
);

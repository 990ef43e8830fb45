use std::time::Duration;

use hookwell_shared::aws::sdk::sqs::Client;
use hookwell_shared::aws::{QueueUrls, SqsQueue};
use hookwell_shared::ports::{Lane, Message, Queue};
use serde_json::{Value, json};

use crate::script::{Call, Reply, Script, ok};

fn queue(script: &Script) -> SqsQueue {
    let url = |name: &str| format!("{}/000000000000/{name}", script.url);
    let urls = QueueUrls { first: url("first"), retry: url("retry"), stream: url("stream") };
    SqsQueue::new(Client::new(&script.config), urls)
}

fn message(lane: Lane, body: impl ToString) -> Message {
    Message { lane, group: "tenant/webhook".into(), delay: Duration::ZERO, body: body.to_string() }
}

fn sent(call: &Call, field: &str) -> Vec<Value> {
    call.body["Entries"].as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

fn all_queued() -> Reply {
    ok(json!({ "Successful": [] }))
}

fn failed(id: &str, sender_fault: bool) -> Reply {
    ok(json!({ "Successful": [], "Failed": [{ "Id": id, "SenderFault": sender_fault, "Code": "Scripted" }] }))
}

#[tokio::test]
async fn batches_are_full_and_keep_to_their_lane_and_limits() {
    let script = Script::replying(vec![all_queued()]).await;
    let mut messages: Vec<_> = (0..24).map(|n| message([Lane::First, Lane::Retry][n % 2], n)).collect();
    messages.extend(vec![message(Lane::Stream, "x".repeat(400_000)); 3]);
    queue(&script).send(messages).await.unwrap();
    let shape = |call: &Call| {
        let name = call.body["QueueUrl"].as_str().unwrap().rsplit('/').next().unwrap();
        format!("{name} {}", sent(call, "Id").len())
    };
    let mut shapes: Vec<_> = script.calls().iter().map(shape).collect();
    shapes.sort();
    assert_eq!(shapes, ["first 10", "first 2", "retry 10", "retry 2", "stream 1", "stream 2"]);
}

#[tokio::test]
async fn delays_are_rounded_up_and_cut_to_what_sqs_allows() {
    let script = Script::replying(vec![all_queued()]).await;
    let delays = [0, 1, 1000, 1001, 900_000, 900_001, u64::MAX].map(Duration::from_millis);
    let messages = delays.map(|delay| Message { delay, ..message(Lane::Retry, "{}") });
    queue(&script).send(messages.into()).await.unwrap();
    assert_eq!(sent(&script.calls()[0], "DelaySeconds"), [0, 1, 1, 2, 900, 900, 900]);
    assert_eq!(sent(&script.calls()[0], "MessageGroupId"), ["tenant"; 7]);
}

#[tokio::test]
async fn only_the_failed_part_of_a_batch_goes_again() {
    let script = Script::replying(vec![failed("1", false), all_queued()]).await;
    queue(&script).send(["a", "b", "c"].map(|body| message(Lane::First, body)).into()).await.unwrap();
    assert_eq!(sent(&script.calls()[1], "MessageBody"), ["b"]);
}

#[tokio::test]
async fn an_entry_that_never_gets_in_is_an_error() {
    for sender_fault in [true, false] {
        let script = Script::replying(vec![failed("0", sender_fault)]).await;
        let error = queue(&script).send(vec![message(Lane::First, "{}")]).await.unwrap_err();
        assert!(error.cause.to_string().contains("Scripted"));
        assert_eq!(script.calls().len() == 1, sender_fault);
    }
}

use std::error::Error;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hookwell_shared::aws::sdk::dynamodb::Client;
use hookwell_shared::aws::{DynamoTable, Patience};
use hookwell_shared::ports::{Condition, Key, Range, Table, Write};
use serde_json::{Value, json};

use crate::script::{Reply, Script, ok, refusal};

fn table(script: &Script) -> DynamoTable {
    DynamoTable::new(Client::new(&script.config), "table")
}

fn deletes(count: usize) -> Vec<Write> {
    (0..count).map(|n| Write::Delete(Key::new("p", n.to_string()), Condition::Version(1))).collect()
}

fn canceled(codes: &[&str]) -> Reply {
    let (status, mut body) = refusal("TransactionCanceledException");
    body["CancellationReasons"] = codes.iter().map(|code| json!({ "Code": code })).collect();
    (status, body)
}

fn stored(sort: &str) -> Value {
    json!({ "p": { "S": "p" }, "s": { "S": sort }, "v": { "N": "1" } })
}

#[tokio::test]
async fn a_single_write_is_no_transaction_and_outlasts_a_conflict() {
    let script = Script::replying(vec![refusal("TransactionConflictException"), ok(json!({}))]).await;
    assert!(table(&script).write(deletes(1)).await.unwrap());
    assert_eq!(script.operations(), ["DeleteItem", "DeleteItem"]);
}

#[tokio::test]
async fn a_counter_outlasts_a_conflict() {
    let replies = vec![refusal("TransactionConflictException"), ok(json!({ "Attributes": stored("s") }))];
    let script = Script::replying(replies).await;
    let before = table(&script).add(&Key::new("p", "s"), 5, Bytes::new()).await.unwrap();
    assert_eq!(before.unwrap().version, 1);
}

#[tokio::test]
async fn a_transaction_outlasts_conflicts_and_throttling() {
    let replies =
        vec![canceled(&["None", "TransactionConflict"]), canceled(&["ThrottlingError"]), ok(json!({}))];
    let script = Script::replying(replies).await;
    assert!(table(&script).write(deletes(2)).await.unwrap());
    assert_eq!(script.operations(), ["TransactWriteItems"; 3]);
}

#[tokio::test]
async fn a_failed_condition_counts_for_more_than_a_conflict() {
    let script = Script::replying(vec![canceled(&["TransactionConflict", "ConditionalCheckFailed"])]).await;
    assert!(!table(&script).write(deletes(2)).await.unwrap());
    assert_eq!(script.calls().len(), 1);
}

#[tokio::test]
async fn endless_conflicts_end_in_an_error_that_keeps_its_cause() {
    let script = Script::replying(vec![canceled(&["TransactionConflict", "None"])]).await;
    let error = table(&script).write(deletes(2)).await.unwrap_err();
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    assert!(causes.map(ToString::to_string).any(|cause| cause.contains("TransactionCanceledException")));
}

#[tokio::test]
async fn an_invalid_transaction_is_an_error_and_not_a_failed_condition() {
    let script = Script::replying(vec![canceled(&["ValidationError", "None"])]).await;
    assert!(table(&script).write(deletes(2)).await.is_err());
    assert_eq!(script.calls().len(), 1);
}

#[tokio::test]
async fn unprocessed_keys_are_asked_for_again_and_answers_keep_their_order() {
    // Ten keys a call, from the back; every seventh item does not exist.
    let script = Script::start(|call| {
        let asked = &call.body["RequestItems"]["table"];
        assert_eq!(asked["ConsistentRead"], true);
        let keys = asked["Keys"].as_array().unwrap();
        assert!(keys.len() <= 100);
        let (left, served) = keys.split_at(keys.len().saturating_sub(10));
        let sorts = served.iter().map(|key| key["s"]["S"].as_str().unwrap());
        let items: Vec<_> = sorts.filter(|sort| sort.parse::<u32>().unwrap() % 7 != 0).map(stored).collect();
        let unprocessed = if left.is_empty() { json!({}) } else { json!({ "table": { "Keys": left } }) };
        ok(json!({ "Responses": { "table": items }, "UnprocessedKeys": unprocessed }))
    })
    .await;
    let keys: Vec<_> = (0..150).map(|n| Key::new("p", n.to_string())).collect();
    let found = table(&script).get(&keys).await.unwrap();
    let expected: Vec<_> =
        keys.iter().enumerate().map(|(n, key)| (n % 7 != 0).then(|| key.clone())).collect();
    assert_eq!(found.into_iter().map(|item| item.map(|item| item.key)).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn keys_that_stay_unprocessed_are_an_error_and_not_absent_items() {
    let script = Script::start(|call| ok(json!({ "UnprocessedKeys": call.body["RequestItems"] }))).await;
    assert!(table(&script).get(&[Key::new("p", "1"), Key::new("p", "2")]).await.is_err());
}

#[tokio::test]
async fn a_query_goes_on_past_short_and_empty_pages() {
    let cursor = json!({ "p": { "S": "p" }, "s": { "S": "1" } });
    let page = |items: Vec<Value>| ok(json!({ "Items": items, "LastEvaluatedKey": cursor }));
    let script = Script::replying(vec![page(vec![stored("1")]), page(vec![]), page(vec![stored("2")])]).await;
    let range =
        Range { partition: "p".into(), from: "0".into(), to: "9".into(), descending: false, limit: 2 };
    assert_eq!(table(&script).query(&range).await.unwrap().len(), 2);
    let last = &script.calls()[2].body;
    assert_eq!((&last["Limit"], &last["ExclusiveStartKey"]), (&json!(1), &cursor));
}

#[tokio::test]
async fn a_caller_hears_of_a_throttle_at_once() {
    for (reply, writes) in
        [(refusal("ProvisionedThroughputExceededException"), 1), (canceled(&["ThrottlingError", "None"]), 2)]
    {
        let script = Script::start(move |_| reply.clone()).await;
        let (table, began) =
            (DynamoTable::with_patience(&script.config, "table", Patience::Caller), Instant::now());
        let error = hookwell_shared::Error::from(table.write(deletes(writes)).await.unwrap_err());
        assert_eq!((error.status(), error.code(), script.calls().len()), (429, "throttled", 3));
        assert!(began.elapsed() < Duration::from_secs(1));
    }
}

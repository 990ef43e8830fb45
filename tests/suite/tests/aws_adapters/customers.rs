use std::time::Duration;

use hookwell_shared::domain::aws::Target;
use hookwell_shared::egress::AwsEgress;
use hookwell_shared::ports::{AwsFailure, AwsMessage, CustomerAws, RoleSession};
use serde_json::json;

use crate::script::{Script, ok};

#[tokio::test]
async fn an_entry_that_fails_under_http_200_is_a_refusal() {
    let failed = json!({ "FailedEntryCount": 1, "Entries": [{ "ErrorCode": "InternalFailure", "ErrorMessage": "no" }] });
    let script =
        Script::replying(vec![ok(failed), ok(json!({})), ok(json!({ "Entries": [{ "EventId": "e-1" }] }))])
            .await;
    let egress = AwsEgress::new(script.config.clone());
    let bus = Target::try_from("arn:aws:events:eu-west-1:111122223333:event-bus/orders".to_owned()).unwrap();
    let session = RoleSession {
        access_key_id: "test".into(),
        secret_access_key: "test".into(),
        session_token: "test".into(),
    };
    let message =
        AwsMessage { body: "{}".into(), attributes: Vec::new(), event: "order.paid".into(), fifo: None };
    let send = || egress.send(&session, &bus, message.clone(), Duration::from_secs(30));

    assert!(matches!(send().await, Err(AwsFailure::Refused { code, .. }) if code == "InternalFailure"));
    assert!(matches!(send().await, Err(AwsFailure::NoAnswer(_))));
    assert_eq!(send().await.unwrap(), "e-1");
    let entry =
        json!({ "Source": "hookwell", "DetailType": "order.paid", "Detail": "{}", "EventBusName": bus });
    assert_eq!(script.calls()[2].body["Entries"], json!([entry]));
}

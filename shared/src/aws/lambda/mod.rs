//! What the Lambda functions share: start-up, their events, logs and metrics.

pub mod change_feed;
mod egress;
mod environment;
pub mod http_api;
mod setup;
pub mod sqs;
pub mod websocket;

use lambda_runtime::{LambdaEvent, service_fn};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::app::App;

pub use egress::free_descriptors;
pub use environment::{memory_bytes, queue_urls};
pub use lambda_runtime::Error;
pub use setup::Setup;

/// Answers invocations until Lambda ends the process, and prints the metrics after each.
pub async fn run<Event: DeserializeOwned, Answer: Serialize>(
    app: &App,
    handle: impl AsyncFn(Event) -> Answer,
) -> Result<(), Error> {
    let (stack, handle) = (&environment::required("HOOKWELL_STACK")?, &handle);
    lambda_runtime::run(service_fn(move |invocation: LambdaEvent<Event>| async move {
        let answer = handle(invocation.payload).await;
        if let Some(line) = app.metrics.take_embedded_format(stack, app.now()) {
            println!("{line}");
        }
        Ok::<_, Error>(answer)
    }))
    .await
}

/// The answer to a batch: the records that Lambda must bring again.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BatchAnswer {
    batch_item_failures: Vec<Failure>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    item_identifier: String,
}

impl BatchAnswer {
    /// `failed` holds positions in `identifiers`.
    fn new(identifiers: Vec<String>, failed: &[usize]) -> Self {
        let failures = identifiers.into_iter().enumerate().filter(|(position, _)| failed.contains(position));
        Self {
            batch_item_failures: failures.map(|(_, item_identifier)| Failure { item_identifier }).collect(),
        }
    }
}

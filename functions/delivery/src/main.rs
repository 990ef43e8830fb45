//! The Lambda function that works on the first-attempt and retry queues and their dead letters, and sweeps.

use std::sync::Arc;

use hookwell_delivery::{Limits, Unscheduled, Worker};
use hookwell_shared::aws::lambda::{self, Error, Setup, sqs};
use hookwell_shared::egress::Egress;
use hookwell_shared::ports::Lane;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged)]
enum Event {
    Queue(sqs::Batch),
    /// Once a minute.
    Schedule {
        #[serde(rename = "sweep")]
        _sweep: bool,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let app = Setup::start().await?.with_queue()?.with_keys()?.with_customer_aws().app()?;
    let queues = lambda::queue_urls()?;
    let egress = Arc::new(Egress::new(app.settings.address_policy.clone()));
    let defaults = Limits::default();
    let limits =
        Limits { bytes: lambda::memory_bytes()?.map_or(defaults.bytes, |bytes| bytes / 2), ..defaults };
    let worker = Worker::sharing(app.clone(), egress.clone(), limits, Box::new(Unscheduled));
    lambda::run(&app, async |event| match event {
        Event::Queue(batch) => {
            lambda::free_descriptors(&egress);
            Some(batch.work(&queues, Lane::Retry, async |messages| worker.handle(messages).await).await)
        }
        Event::Schedule { .. } => {
            // A sweep that fails stops the heartbeat too.
            let swept = async {
                worker.sweep().await?;
                worker.send_heartbeat().await
            };
            swept.await.inspect_err(|error| app.report(error)).ok();
            None
        }
    })
    .await
}

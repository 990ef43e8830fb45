//! The Lambda function that reads the ingest queue.

use hookwell_shared::aws::lambda::{self, Error, Setup, sqs};
use hookwell_shared::ports::InboundMessage;
use hookwell_shared::schemas::Validators;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let setup = Setup::start().await?;
    let (rejected, app, validators) = (setup.rejected_messages()?, setup.app()?, Validators::default());
    let keep = async |message: &InboundMessage, reason: &str| rejected.keep(message, reason).await;
    lambda::run(&app, async |batch: sqs::Batch| {
        batch
            .ingest(async |messages| hookwell_ingest::handle(&app, &validators, &messages, &keep).await)
            .await
    })
    .await
}

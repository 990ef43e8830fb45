//! Start-up. It is billed, so a function asks only for the ports that it uses.

use std::sync::Arc;

use aws_config::SdkConfig;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Error;
use super::environment::{self, required};
use crate::app::{App, Ports};
use crate::aws::{
    ApiGatewaySockets, DynamoTable, KmsKeys, Patience, RejectedMessages, SecretsManagerAdminKey, SqsQueue,
    sdk, sdk_config,
};
use crate::egress::AwsEgress;
use crate::ports::{System, Unused};

pub struct Setup {
    config: SdkConfig,
    ports: Ports,
}

impl Setup {
    pub async fn start() -> Result<Self, Error> {
        Self::start_with(Patience::Worker).await
    }

    /// Starts the JSON log, and sets up the table, which every function needs.
    pub async fn start_with(patience: Patience) -> Result<Self, Error> {
        let lines = tracing_subscriber::fmt::layer()
            .json()
            .flatten_event(true)
            .with_target(false)
            .with_current_span(false)
            .with_span_list(false);
        let levels = Targets::new().with_target("hookwell", Level::INFO).with_default(Level::WARN);
        tracing_subscriber::registry().with(lines).with(levels).try_init()?;

        let config = sdk_config().load().await;
        let ports = Ports {
            table: Arc::new(DynamoTable::with_patience(&config, required("HOOKWELL_TABLE")?, patience)),
            queue: Arc::new(Unused),
            keys: Arc::new(Unused),
            admin_key: Arc::new(Unused),
            clock: Arc::new(System),
            random: Arc::new(System),
            customer_aws: None,
        };
        Ok(Self { config, ports })
    }

    pub fn with_queue(mut self) -> Result<Self, Error> {
        let client = sdk::sqs::Client::new(&self.config);
        self.ports.queue = Arc::new(SqsQueue::new(client, environment::queue_urls()?));
        Ok(self)
    }

    pub fn with_keys(mut self) -> Result<Self, Error> {
        let client = sdk::kms::Client::new(&self.config);
        self.ports.keys = Arc::new(KmsKeys::new(client, required("HOOKWELL_KMS_KEY")?));
        Ok(self)
    }

    pub fn with_admin_key(mut self) -> Result<Self, Error> {
        let client = sdk::secretsmanager::Client::new(&self.config);
        let secret_id = required("HOOKWELL_ADMIN_SECRET")?;
        self.ports.admin_key = Arc::new(SecretsManagerAdminKey::new(client, secret_id, Arc::new(System)));
        Ok(self)
    }

    pub fn with_customer_aws(mut self) -> Self {
        self.ports.customer_aws = Some(Arc::new(AwsEgress::new(self.config.clone())));
        self
    }

    pub fn sockets(&self) -> Result<ApiGatewaySockets, Error> {
        let client = sdk::apigatewaymanagement::Client::new(&self.config);
        Ok(ApiGatewaySockets::new(client, required("HOOKWELL_SOCKETS_ENDPOINT")?))
    }

    pub fn rejected_messages(&self) -> Result<RejectedMessages, Error> {
        Ok(RejectedMessages::new(sdk::sqs::Client::new(&self.config), required("HOOKWELL_REJECTED_QUEUE")?))
    }

    pub fn app(self) -> Result<Arc<App>, Error> {
        Ok(App::new(self.ports, environment::settings()?))
    }
}

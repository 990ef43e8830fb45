//! The `Sockets` port on an API Gateway WebSocket API.

use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_apigatewaymanagement::Client;
use aws_sdk_apigatewaymanagement::config::retry::RetryConfig;
use aws_sdk_apigatewaymanagement::primitives::Blob;
use tokio::sync::Semaphore;

use super::CALLS_AT_ONCE;
use super::backoff::Backoff;
use crate::ports::{PortResult, Sockets, Unavailable};

const POST: &str = "API Gateway PostToConnection";
const POST_TIMEOUT: Duration = Duration::from_secs(8);
const GONE: u16 = 410;
const THROTTLED: u16 = 429;

pub struct ApiGatewaySockets {
    client: Client,
    /// For frames. The SDK would send one again after a timeout, and the client could get it twice.
    without_retries: Client,
    calls: Semaphore,
}

impl ApiGatewaySockets {
    /// `endpoint` is the stage's `https` URL.
    pub fn new(client: Client, endpoint: impl Into<String>) -> Self {
        let config = client.config().to_builder().endpoint_url(endpoint);
        Self {
            client: Client::from_conf(config.clone().build()),
            without_retries: Client::from_conf(config.retry_config(RetryConfig::disabled()).build()),
            calls: Semaphore::new(CALLS_AT_ONCE),
        }
    }

    /// Only a throttled frame is known not to have gone out, so only that is sent again.
    async fn post_unless_throttled(&self, connection: &str, frame: String) -> PortResult<bool> {
        let request =
            self.without_retries.post_to_connection().connection_id(connection).data(Blob::new(frame));
        let mut backoff = Backoff::default();
        loop {
            let Err(error) = request.clone().send().await else { return Ok(true) };
            match error.raw_response().map(|response| response.status().as_u16()) {
                Some(GONE) => return Ok(false),
                Some(THROTTLED) if backoff.pause().await => {}
                _ => return Err(Unavailable::new(POST, error)),
            }
        }
    }
}

#[async_trait]
impl Sockets for ApiGatewaySockets {
    async fn post(&self, connection: &str, frame: String) -> PortResult<bool> {
        let _permit = self.calls.acquire().await;
        let posted = tokio::time::timeout(POST_TIMEOUT, self.post_unless_throttled(connection, frame)).await;
        posted.map_err(|elapsed| Unavailable::new(POST, elapsed))?
    }

    async fn close(&self, connection: &str) -> PortResult<()> {
        let _permit = self.calls.acquire().await;
        match self.client.delete_connection().connection_id(connection).send().await {
            Err(error) if error.raw_response().is_none_or(|response| response.status().as_u16() != GONE) => {
                Err(Unavailable::new("API Gateway DeleteConnection", error))
            }
            _ => Ok(()),
        }
    }
}

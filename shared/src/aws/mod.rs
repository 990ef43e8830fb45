//! The AWS back end: an adapter for each port, and what the Lambda functions have in common.

mod admin_key;
mod backoff;
mod keys;
pub mod lambda;
mod queue;
mod rejected;
mod sockets;
pub mod table;

use std::time::Duration;

use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, ConfigLoader};

pub use admin_key::SecretsManagerAdminKey;
pub use keys::KmsKeys;
pub use queue::{QueueUrls, SqsQueue};
pub use rejected::RejectedMessages;
pub use sockets::ApiGatewaySockets;
pub use table::{DynamoTable, Patience};

/// The SDK crates whose clients the adapters take.
pub mod sdk {
    pub use aws_sdk_apigatewaymanagement as apigatewaymanagement;
    pub use aws_sdk_dynamodb as dynamodb;
    pub use aws_sdk_kms as kms;
    pub use aws_sdk_secretsmanager as secretsmanager;
    pub use aws_sdk_sqs as sqs;
}

/// Each call holds a connection, and Lambda allows 1,024 file descriptors in all.
const CALLS_AT_ONCE: usize = 64;

/// SDK settings for Lambda: one HTTP client for all services, and timeouts far below a function's.
pub fn sdk_config() -> ConfigLoader {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(2))
        .operation_attempt_timeout(Duration::from_secs(3))
        .operation_timeout(Duration::from_secs(8))
        .build();
    aws_config::defaults(BehaviorVersion::latest())
        // Lambda always sets these variables, and the default chain takes time to build.
        .credentials_provider(EnvironmentVariableCredentialsProvider::new())
        .http_client(crate::egress::aws::http_client(CALLS_AT_ONCE))
        .timeout_config(timeouts)
}

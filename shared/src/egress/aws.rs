//! Customers' queues, topics and buses, through the AWS SDK. It works out each endpoint from the region alone.

use std::time::Duration;

use async_trait::async_trait;
use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{Region, SdkConfig};
use aws_sdk_eventbridge::types::PutEventsRequestEntry;
use aws_sdk_sts::config::{Credentials, SharedCredentialsProvider, SharedHttpClient};
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use tokio::sync::OnceCell;

use super::explain;
use crate::domain::aws::{Account, Role, Service, Target};
use crate::error::causes;
use crate::ports::{
    AwsFailure, AwsMessage, CustomerAws, EVENT_SOURCE, ErrorCode, NoAnswer, PortResult, RoleSession,
    SESSION_TIME, Unavailable,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const IDENTITY_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_CONNECTIONS: usize = 64;

/// One pool of connections for all the SDK's clients, which would else each make their own.
pub fn http_client(idle_connections: usize) -> SharedHttpClient {
    aws_smithy_http_client::Builder::new()
        .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
        // A connection that sat in a frozen function for longer is likely to be dead.
        .pool_idle_timeout(Duration::from_secs(30))
        .pool_max_idle_per_host(idle_connections)
        .build_https()
}

pub struct AwsEgress {
    config: SdkConfig,
    account: OnceCell<Account>,
}

impl AwsEgress {
    pub fn new(config: SdkConfig) -> Self {
        Self { config, account: OnceCell::new() }
    }

    /// With the credentials and the region that AWS's own tools would find.
    pub async fn from_environment() -> Self {
        Self::new(aws_config::from_env().http_client(http_client(IDLE_CONNECTIONS)).load().await)
    }

    /// One more try covers a connection that has closed while idle. Others are left to the webhook's schedule.
    fn within(&self, timeout: Duration) -> SdkConfig {
        let timeouts = TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).operation_timeout(timeout);
        let retries =
            RetryConfig::standard().with_max_attempts(2).with_initial_backoff(Duration::from_millis(50));
        self.config.to_builder().timeout_config(timeouts.build()).retry_config(retries).build()
    }

    fn as_customer(&self, session: &RoleSession, target: &Target, timeout: Duration) -> SdkConfig {
        let RoleSession { access_key_id, secret_access_key, session_token } = session.clone();
        let credentials =
            Credentials::new(access_key_id, secret_access_key, Some(session_token), None, "customer");
        (self.within(timeout).into_builder())
            .region(Region::new(target.region.clone()))
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            // The shared cache would keep an entry for every call.
            .identity_cache(IdentityCache::no_cache())
            .build()
    }
}

#[async_trait]
impl CustomerAws for AwsEgress {
    async fn own_account(&self) -> PortResult<Account> {
        const OPERATION: &str = "asking AWS for the sender's account";
        let ask = async || {
            let asked =
                aws_sdk_sts::Client::new(&self.within(IDENTITY_TIMEOUT)).get_caller_identity().send().await;
            let identity = asked.map_err(|error| Unavailable::new(OPERATION, error))?;
            let partition = identity.arn().and_then(|arn| arn.split(':').nth(1));
            let (partition, id) = partition
                .zip(identity.account())
                .ok_or_else(|| Unavailable::new(OPERATION, "it named none"))?;
            Ok(Account { partition: partition.to_owned(), id: id.to_owned() })
        };
        self.account.get_or_try_init(ask).await.cloned()
    }

    async fn assume_role(
        &self,
        role: &Role,
        external_id: &str,
        timeout: Duration,
    ) -> Result<RoleSession, AwsFailure> {
        let call = (aws_sdk_sts::Client::new(&self.within(timeout)).assume_role())
            .role_arn(role.to_string())
            .role_session_name("hookwell")
            .external_id(external_id)
            .duration_seconds(SESSION_TIME.as_secs() as i32);
        let answer = call.send().await.map_err(|error| failure(error, timeout))?;
        let given = answer.credentials.ok_or_else(|| no_answer("STS gave no credentials"))?;
        Ok(RoleSession {
            access_key_id: given.access_key_id,
            secret_access_key: given.secret_access_key,
            session_token: given.session_token,
        })
    }

    async fn describe_bus(
        &self,
        session: &RoleSession,
        bus: &Target,
        timeout: Duration,
    ) -> Result<(), AwsFailure> {
        let client = aws_sdk_eventbridge::Client::new(&self.as_customer(session, bus, timeout));
        let answer = client.describe_event_bus().name(bus.to_string()).send().await;
        answer.map(drop).map_err(|error| failure(error, timeout))
    }

    async fn send(
        &self,
        session: &RoleSession,
        target: &Target,
        message: AwsMessage,
        timeout: Duration,
    ) -> Result<String, AwsFailure> {
        let config = self.as_customer(session, target, timeout);
        let id = match target.service {
            Service::Sqs => Box::pin(to_queue(&config, target, message, timeout)).await,
            Service::Sns => Box::pin(to_topic(&config, target, message, timeout)).await,
            Service::EventBridge => Box::pin(to_bus(&config, target, message, timeout)).await,
        };
        id?.ok_or_else(|| no_answer("its answer named no message"))
    }
}

type Sent = Result<Option<String>, AwsFailure>;

async fn to_queue(config: &SdkConfig, queue: &Target, message: AwsMessage, timeout: Duration) -> Sent {
    let Target { region, account, name, .. } = queue;
    let attribute = |value| {
        let builder = aws_sdk_sqs::types::MessageAttributeValue::builder();
        builder.data_type("String").string_value(value).build().expect("it has its type")
    };
    let (group, deduplication) = message.fifo.map(|ids| (ids.group, ids.deduplication)).unzip();
    let call = (aws_sdk_sqs::Client::new(config).send_message())
        // This only names the queue. The request goes to the SDK's endpoint.
        .queue_url(format!("https://sqs.{region}.amazonaws.com/{}/{name}", account.id))
        .message_body(message.body)
        .set_message_attributes(Some(
            message.attributes.into_iter().map(|(name, it)| (name, attribute(it))).collect(),
        ))
        .set_message_group_id(group)
        .set_message_deduplication_id(deduplication);
    Ok(call.send().await.map_err(|error| failure(error, timeout))?.message_id)
}

async fn to_topic(config: &SdkConfig, topic: &Target, message: AwsMessage, timeout: Duration) -> Sent {
    let attribute = |value| {
        let builder = aws_sdk_sns::types::MessageAttributeValue::builder();
        builder.data_type("String").string_value(value).build().expect("it has its type")
    };
    let (group, deduplication) = message.fifo.map(|ids| (ids.group, ids.deduplication)).unzip();
    let call = (aws_sdk_sns::Client::new(config).publish())
        .topic_arn(topic.to_string())
        .message(message.body)
        .set_message_attributes(Some(
            message.attributes.into_iter().map(|(name, it)| (name, attribute(it))).collect(),
        ))
        .set_message_group_id(group)
        .set_message_deduplication_id(deduplication);
    Ok(call.send().await.map_err(|error| failure(error, timeout))?.message_id)
}

async fn to_bus(config: &SdkConfig, bus: &Target, message: AwsMessage, timeout: Duration) -> Sent {
    let entry = PutEventsRequestEntry::builder()
        .event_bus_name(bus.to_string())
        .source(EVENT_SOURCE)
        .detail_type(message.event)
        .detail(message.body);
    let call = aws_sdk_eventbridge::Client::new(config).put_events().entries(entry.build());
    let answer = call.send().await.map_err(|error| failure(error, timeout))?;
    // An entry can fail under HTTP 200.
    let Some(result) = answer.entries.into_iter().flatten().next() else { return Ok(None) };
    match result.error_code {
        Some(code) => Err(AwsFailure::Refused { code, message: result.error_message.unwrap_or_default() }),
        None => Ok(result.event_id),
    }
}

fn failure<E: ProvideErrorMetadata + std::error::Error + 'static>(
    error: SdkError<E>,
    timeout: Duration,
) -> AwsFailure {
    match (&error, error.code()) {
        (_, Some(code)) => AwsFailure::Refused {
            code: code.to_owned(),
            message: error.message().unwrap_or_default().to_owned(),
        },
        (SdkError::TimeoutError(_), _) => AwsFailure::NoAnswer(explain::timeout(timeout)),
        _ => no_answer(causes(&error).last().map(ToString::to_string).unwrap_or_default()),
    }
}

fn no_answer(why: impl std::fmt::Display) -> AwsFailure {
    AwsFailure::NoAnswer(NoAnswer {
        code: ErrorCode::Connection,
        message: format!("the call to AWS failed: {why}"),
    })
}

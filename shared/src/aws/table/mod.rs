//! The `Table` port on DynamoDB.

mod read;
pub mod schema;
mod write;

use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use bytes::Bytes;
use tokio::sync::Semaphore;

use super::CALLS_AT_ONCE;
use super::backoff::Backoff;
use crate::ports::{IndexEntry, Item, Key, PortResult, Range, Table, Unavailable, Write};

pub use schema::{create_table, item_from_image};

const THROTTLED: [&str; 3] =
    ["ProvisionedThroughputExceededException", "ThrottlingException", "RequestLimitExceeded"];

/// How long to keep trying while DynamoDB throttles.
#[derive(Clone, Copy)]
pub enum Patience {
    /// For seconds, since a message that fails stays away for minutes.
    Worker,
    /// For a moment, since each waiting request holds one of the account's Lambda instances.
    Caller,
}

pub struct DynamoTable {
    client: Client,
    name: String,
    calls: Semaphore,
    patience: Patience,
}

impl DynamoTable {
    pub fn new(client: Client, name: impl Into<String>) -> Self {
        Self { client, name: name.into(), calls: Semaphore::new(CALLS_AT_ONCE), patience: Patience::Worker }
    }

    pub fn with_patience(config: &SdkConfig, name: impl Into<String>, patience: Patience) -> Self {
        let mut config = aws_sdk_dynamodb::config::Builder::from(config);
        if let Patience::Caller = patience {
            config = config.retry_config(RetryConfig::standard().with_max_backoff(Duration::from_millis(40)));
        }
        Self { patience, ..Self::new(Client::from_conf(config.build()), name) }
    }

    /// For the throttles that the SDK does not retry.
    fn throttle_backoff(&self) -> Backoff {
        match self.patience {
            Patience::Worker => Backoff::default(),
            Patience::Caller => Backoff::of(2),
        }
    }

    /// Runs one SDK call once a connection is free for it. Boxed, since the SDK's futures are huge.
    async fn call<F: Future>(&self, send: impl FnOnce() -> F) -> F::Output {
        let _permit = self.calls.acquire().await;
        Box::pin(send()).await
    }
}

fn failure<E>(operation: &'static str, error: SdkError<E>) -> Unavailable
where
    E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
{
    let is_throttled = error.code().is_some_and(|code| THROTTLED.contains(&code));
    Unavailable { is_throttled, ..Unavailable::new(operation, error) }
}

#[async_trait]
impl Table for DynamoTable {
    async fn get(&self, keys: &[Key]) -> PortResult<Vec<Option<Item>>> {
        match keys {
            [key] => Ok(vec![self.get_one(key).await?]),
            _ => self.get_many(keys).await,
        }
    }

    async fn query(&self, range: &Range) -> PortResult<Vec<Item>> {
        self.query_pages(read::Source::Table, range).await?.into_iter().map(schema::to_item).collect()
    }

    async fn query_index(&self, range: &Range) -> PortResult<Vec<IndexEntry>> {
        self.query_pages(read::Source::Index, range).await?.into_iter().map(schema::to_index_entry).collect()
    }

    async fn write(&self, writes: Vec<Write>) -> PortResult<bool> {
        match <[Write; 1]>::try_from(writes) {
            Ok([Write::Put(item, condition)]) => self.put(item, condition).await,
            Ok([Write::Delete(key, condition)]) => self.delete(key, condition).await,
            Err(writes) if writes.is_empty() => Ok(true),
            Err(writes) => self.transact(writes).await,
        }
    }

    async fn add(&self, key: &Key, amount: u64, body: Bytes) -> PortResult<Option<Item>> {
        self.add_to_version(key, amount, body).await
    }
}

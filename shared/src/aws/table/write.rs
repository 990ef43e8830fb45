//! Conditional writes, retried while they collide with someone's transaction.

use aws_sdk_dynamodb::error::{BuildError, ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{Delete, Put, ReturnValue, TransactWriteItem};
use bytes::Bytes;

use super::schema::{self, Attributes, BODY, PARTITION, VERSION};
use super::{DynamoTable, failure};
use crate::aws::backoff::Backoff;
use crate::ports::{Condition, Item, Key, PortResult, Unavailable, Write};

/// What a write's error means for the caller.
enum Refusal {
    ConditionFailed,
    /// Nothing was written, and the SDK does not retry.
    Contended,
    /// The same, for want of capacity.
    Throttled,
    Other,
}

impl Refusal {
    fn of_single_write(error: &impl ProvideErrorMetadata) -> Self {
        match error.code() {
            Some("ConditionalCheckFailedException") => Self::ConditionFailed,
            Some("TransactionConflictException") => Self::Contended,
            _ => Self::Other,
        }
    }

    fn of_transaction(error: &TransactWriteItemsError) -> Self {
        let TransactWriteItemsError::TransactionCanceledException(canceled) = error else {
            return Self::Other;
        };
        let because = |codes: &[&str]| {
            canceled
                .cancellation_reasons()
                .iter()
                .filter_map(|reason| reason.code())
                .any(|code| codes.contains(&code))
        };
        if because(&["ConditionalCheckFailed"]) {
            Self::ConditionFailed
        } else if because(&["ThrottlingError", "ProvisionedThroughputExceeded"]) {
            Self::Throttled
        } else if because(&["TransactionConflict"]) {
            Self::Contended
        } else {
            Self::Other
        }
    }
}

/// A condition's expression, and the values that it names.
fn expression(condition: Condition) -> (Option<String>, Option<Attributes>) {
    match condition {
        Condition::Always => (None, None),
        Condition::Absent => (Some(format!("attribute_not_exists({PARTITION})")), None),
        Condition::Version(version) => {
            let values = [(":version".to_owned(), schema::number(version))];
            (Some(format!("{VERSION} = :version")), Some(values.into()))
        }
    }
}

impl DynamoTable {
    /// `None` if the write's condition failed.
    async fn send_write<T, E, F>(
        &self,
        operation: &'static str,
        classify: impl Fn(&E) -> Refusal,
        send: impl Fn() -> F,
    ) -> PortResult<Option<T>>
    where
        F: Future<Output = Result<T, SdkError<E>>>,
        E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
    {
        let (mut backoff, mut throttles) = (Backoff::default(), self.throttle_backoff());
        loop {
            let error = match self.call(&send).await {
                Ok(output) => return Ok(Some(output)),
                Err(error) => error,
            };
            match error.as_service_error().map(&classify) {
                Some(Refusal::ConditionFailed) => return Ok(None),
                Some(Refusal::Contended) if backoff.pause().await => {}
                Some(Refusal::Throttled) if throttles.pause().await => {}
                Some(Refusal::Throttled) => {
                    return Err(Unavailable { is_throttled: true, ..failure(operation, error) });
                }
                _ => return Err(failure(operation, error)),
            }
        }
    }

    pub(super) async fn put(&self, item: Item, condition: Condition) -> PortResult<bool> {
        let (condition, values) = expression(condition);
        let request = self
            .client
            .put_item()
            .table_name(&self.name)
            .set_item(Some(schema::from_item(item)))
            .set_condition_expression(condition)
            .set_expression_attribute_values(values);
        let written =
            self.send_write("DynamoDB PutItem", Refusal::of_single_write, || request.clone().send());
        Ok(written.await?.is_some())
    }

    pub(super) async fn delete(&self, key: Key, condition: Condition) -> PortResult<bool> {
        let (condition, values) = expression(condition);
        let request = self
            .client
            .delete_item()
            .table_name(&self.name)
            .set_key(Some(schema::from_key(key)))
            .set_condition_expression(condition)
            .set_expression_attribute_values(values);
        let written =
            self.send_write("DynamoDB DeleteItem", Refusal::of_single_write, || request.clone().send());
        Ok(written.await?.is_some())
    }

    pub(super) async fn add_to_version(
        &self,
        key: &Key,
        amount: u64,
        body: Bytes,
    ) -> PortResult<Option<Item>> {
        let request = self
            .client
            .update_item()
            .table_name(&self.name)
            .set_key(Some(schema::from_key(key.clone())))
            .update_expression(format!("SET {BODY} = :body ADD {VERSION} :amount"))
            .expression_attribute_values(":body", schema::binary(body))
            .expression_attribute_values(":amount", schema::number(amount))
            .return_values(ReturnValue::AllOld);
        let written =
            self.send_write("DynamoDB UpdateItem", Refusal::of_single_write, || request.clone().send());
        let before = written.await?.and_then(|output| output.attributes);
        // For an item that was absent, some servers answer with its key alone.
        before.filter(|attributes| attributes.contains_key(VERSION)).map(schema::to_item).transpose()
    }

    pub(super) async fn transact(&self, writes: Vec<Write>) -> PortResult<bool> {
        const OPERATION: &str = "DynamoDB TransactWriteItems";
        let parts: Result<_, _> = writes.into_iter().map(|write| self.transaction_part(write)).collect();
        let parts = parts.map_err(|error| Unavailable::new(OPERATION, error))?;
        let request = self.client.transact_write_items().set_transact_items(Some(parts));
        Ok(self.send_write(OPERATION, Refusal::of_transaction, || request.clone().send()).await?.is_some())
    }

    fn transaction_part(&self, write: Write) -> Result<TransactWriteItem, BuildError> {
        let (condition, values) = expression(write.condition());
        let part = match write {
            Write::Put(item, _) => TransactWriteItem::builder().put(
                Put::builder()
                    .table_name(&self.name)
                    .set_item(Some(schema::from_item(item)))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .build()?,
            ),
            Write::Delete(key, _) => TransactWriteItem::builder().delete(
                Delete::builder()
                    .table_name(&self.name)
                    .set_key(Some(schema::from_key(key)))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .build()?,
            ),
        };
        Ok(part.build())
    }
}

//! Reads, carried on past DynamoDB's batch and page limits.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::{AttributeValue, KeysAndAttributes};
use futures_util::future::try_join_all;

use super::schema::{self, Attributes, INDEX, INDEX_PARTITION, INDEX_SORT, PARTITION, SORT};
use super::{DynamoTable, failure};
use crate::ports::{Item, Key, PortResult, Range, Unavailable};

const KEYS_IN_A_BATCH: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Table,
    Index,
}

impl DynamoTable {
    pub(super) async fn get_one(&self, key: &Key) -> PortResult<Option<Item>> {
        let request = self.client.get_item().table_name(&self.name).consistent_read(true);
        let answer = self.call(|| request.set_key(Some(schema::from_key(key.clone()))).send()).await;
        answer.map_err(|error| failure("DynamoDB GetItem", error))?.item.map(schema::to_item).transpose()
    }

    pub(super) async fn get_many(&self, keys: &[Key]) -> PortResult<Vec<Option<Item>>> {
        let batches = try_join_all(keys.chunks(KEYS_IN_A_BATCH).map(|batch| self.get_batch(batch))).await?;
        let mut found: HashMap<_, _> =
            batches.into_iter().flatten().map(|item| (item.key.clone(), item)).collect();
        Ok(keys.iter().map(|key| found.remove(key)).collect())
    }

    async fn get_batch(&self, keys: &[Key]) -> PortResult<Vec<Item>> {
        const OPERATION: &str = "DynamoDB BatchGetItem";
        let mut wanted: Vec<_> = keys.iter().cloned().map(schema::from_key).collect();
        let mut items = Vec::new();
        let mut backoff = self.throttle_backoff();
        loop {
            let asked = wanted.len();
            let batch = KeysAndAttributes::builder().set_keys(Some(wanted)).consistent_read(true).build();
            let batch = batch.map_err(|error| Unavailable::new(OPERATION, error))?;
            let answer =
                self.call(|| self.client.batch_get_item().request_items(&self.name, batch).send()).await;
            let answer = answer.map_err(|error| failure(OPERATION, error))?;
            for attributes in answer.responses.unwrap_or_default().into_values().flatten() {
                items.push(schema::to_item(attributes)?);
            }
            wanted = answer
                .unprocessed_keys
                .unwrap_or_default()
                .into_values()
                .flat_map(|left| left.keys)
                .collect();
            if wanted.is_empty() {
                return Ok(items);
            }
            // Large items come a few at a time, so only rounds without progress count against us.
            if wanted.len() < asked {
                backoff = self.throttle_backoff();
            }
            if !backoff.pause().await {
                let cause = format!("{} keys stayed unprocessed", wanted.len());
                return Err(Unavailable { is_throttled: true, ..Unavailable::new(OPERATION, cause) });
            }
        }
    }

    pub(super) async fn query_pages(&self, source: Source, range: &Range) -> PortResult<Vec<Attributes>> {
        let (index, partition, sort) = match source {
            Source::Table => (None, PARTITION, SORT),
            Source::Index => (Some(INDEX.to_owned()), INDEX_PARTITION, INDEX_SORT),
        };
        let query = self
            .client
            .query()
            .table_name(&self.name)
            .set_index_name(index)
            .consistent_read(source == Source::Table)
            .scan_index_forward(!range.descending)
            .key_condition_expression(format!("{partition} = :partition AND {sort} BETWEEN :from AND :to"))
            .expression_attribute_values(":partition", AttributeValue::S(range.partition.clone()))
            .expression_attribute_values(":from", AttributeValue::S(range.from.clone()))
            .expression_attribute_values(":to", AttributeValue::S(range.to.clone()));

        let mut rows = Vec::new();
        let mut cursor = None;
        loop {
            let limit = i32::try_from(range.limit - rows.len()).unwrap_or(i32::MAX);
            let page = self.call(|| query.clone().limit(limit).set_exclusive_start_key(cursor).send()).await;
            let page = page.map_err(|error| failure("DynamoDB Query", error))?;
            rows.extend(page.items.unwrap_or_default());
            cursor = page.last_evaluated_key.filter(|key| !key.is_empty());
            if cursor.is_none() || rows.len() >= range.limit {
                return Ok(rows);
            }
        }
    }
}

//! Reads that may come from the cache, provided that they are checked before anything depends on them.
//!
//! A publish needs its token, its tenant and the catalog. Reading them again while it takes its number,
//! instead of before, saves round trips and still makes a revocation immediate.

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::decode;
use super::table::{self, Fetched};
use crate::ports::{Item, Key};
use crate::{App, Error, Result};

#[derive(Clone, Debug)]
pub struct Reader {
    trusts_cache: bool,
    /// The versions that came from the cache.
    assumed: Vec<(Key, Option<u64>)>,
    /// What it has just read, for many to share.
    at_hand: Option<Arc<HashMap<Key, Option<Item>>>>,
}

impl Reader {
    pub fn fresh() -> Self {
        Self { trusts_cache: false, assumed: Vec::new(), at_hand: None }
    }

    pub fn hopeful() -> Self {
        Self { trusts_cache: true, assumed: Vec::new(), at_hand: None }
    }

    /// A fresh reader that reads these keys now, in one call, and not again.
    pub(super) async fn having_read(app: &App, keys: Vec<Key>) -> Result<Self> {
        let fetched = Fetched::read(app, keys.clone()).await?;
        let at_hand = keys.iter().map(|key| (key.clone(), fetched.item(key).cloned()));
        Ok(Self { at_hand: Some(Arc::new(at_hand.collect())), ..Self::fresh() })
    }

    pub fn has_assumed(&self) -> bool {
        !self.assumed.is_empty()
    }

    /// Does not remember a miss: the caller will create the record, or refuse the request.
    pub(super) async fn get<T: DeserializeOwned>(&mut self, app: &App, key: Key) -> Result<Option<T>> {
        let item = match self.assume(app, &key) {
            Some(item) => item,
            None => {
                let item = table::get_item(app, key.clone()).await?;
                match &item {
                    Some(item) => app.caches.items.insert(key, Some(item.clone())),
                    None => drop(app.caches.items.remove(&key)),
                }
                item
            }
        };
        item.map(|item| Ok(decode(&item)?.value)).transpose()
    }

    /// For distinct keys, whose absence is worth remembering too.
    pub(super) async fn get_all(&mut self, app: &App, keys: Vec<Key>) -> Result<Vec<Option<Item>>> {
        let cached: Vec<_> = keys.iter().map(|key| self.assume(app, key)).collect();
        let missing = keys.iter().zip(&cached).filter(|(_, item)| item.is_none()).map(|(key, _)| key.clone());
        let fetched = Fetched::read(app, missing.collect::<Vec<_>>()).await?;
        let remember = |key: Key| {
            let item = fetched.item(&key).cloned();
            app.caches.items.insert(key, item.clone());
            item
        };
        Ok(keys.into_iter().zip(cached).map(|(key, item)| item.unwrap_or_else(|| remember(key))).collect())
    }

    fn assume(&mut self, app: &App, key: &Key) -> Option<Option<Item>> {
        if let Some(item) = self.at_hand.as_ref().and_then(|items| items.get(key)) {
            return Some(item.clone());
        }
        let item = self.trusts_cache.then(|| app.caches.items.get(key))??;
        self.assumed.push((key.clone(), item.as_ref().map(|item| item.version)));
        Some(item)
    }

    /// `Error::Stale` if anything that came from the cache has changed.
    pub async fn confirm(&self, app: &App) -> Result<()> {
        let now =
            Fetched::read(app, self.assumed.iter().map(|(key, _)| key.clone()).collect::<Vec<_>>()).await?;
        let holds =
            self.assumed.iter().all(|(key, version)| now.item(key).map(|item| item.version) == *version);
        if holds { Ok(()) } else { Err(Error::Stale) }
    }
}

//! What a process remembers between requests.

use std::sync::Arc;

use quick_cache::sync::Cache;
use tokio::sync::OnceCell;

use crate::domain::profile::Profile;
use crate::ports::{Item, Key};

pub struct Caches {
    /// Only a guess until `Reader::confirm` has passed.
    pub items: Cache<Key, Option<Item>>,
    /// Profiles never change.
    pub profiles: Cache<String, Arc<Profile>>,
    /// Unlisted event types that this process has noted, with the day.
    pub sightings: Cache<String, u64>,
    pub data_key: OnceCell<aws_lc_rs::aead::LessSafeKey>,
}

impl Default for Caches {
    fn default() -> Self {
        let (items, profiles, sightings) = (Cache::new(4096), Cache::new(256), Cache::new(2048));
        Self { items, profiles, sightings, data_key: OnceCell::new() }
    }
}

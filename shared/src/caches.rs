//! What a process remembers between requests.

use std::collections::HashMap;
use std::sync::Arc;

use quick_cache::sync::Cache;
use tokio::sync::OnceCell;

use crate::domain::ids::Generation;
use crate::domain::profile::Profile;
use crate::ports::{Item, Key};

/// Whether one payload passes, by webhook number and version of its matching.
pub type Verdicts = HashMap<(u32, u32), bool>;

pub struct Caches {
    /// Only a guess until `Reader::confirm` has passed.
    pub items: Cache<Key, Option<Item>>,
    /// Profiles never change.
    pub profiles: Cache<String, Arc<Profile>>,
    /// Unlisted event types that this process has noted, with the day.
    pub sightings: Cache<String, u64>,
    /// For large events, by their tenant and `seq`.
    pub verdicts: Cache<(Generation, u64), Arc<Verdicts>>,
    pub data_key: OnceCell<aws_lc_rs::aead::LessSafeKey>,
}

impl Default for Caches {
    fn default() -> Self {
        let (items, profiles, sightings) = (Cache::new(4096), Cache::new(256), Cache::new(2048));
        Self { items, profiles, sightings, verdicts: Cache::new(1024), data_key: OnceCell::new() }
    }
}

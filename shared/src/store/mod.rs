//! Hookwell's records in the `Table` port. `layout` says where each one lives.

pub mod answers;
pub mod backlog;
pub mod catalog;
pub mod connections;
pub mod deliveries;
mod filters;
pub mod format_1;
pub mod health;
pub mod jobs;
pub mod layout;
pub mod lease;
pub mod listing;
pub mod log;
pub mod matching;
mod merge;
pub mod orphans;
pub mod outbox;
pub mod profiles;
mod reader;
mod record;
pub mod resends;
pub mod runners;
pub mod staged;
pub mod table;
pub mod tenants;
pub mod tokens;
pub mod vault;
pub mod webhook_state;
pub mod webhooks;

use std::sync::Arc;

use quick_cache::sync::Cache;
pub use reader::Reader;
pub use record::{FORMAT_VERSION, Stored, decode};
use tokio::sync::OnceCell;

use crate::domain::ids::Generation;
use crate::domain::profile::Profile;
use crate::ports::{Item, Key};

pub(crate) struct Caches {
    /// Only a guess until [`Reader::confirm`] has passed.
    items: Cache<Key, Option<Item>>,
    /// Profiles never change.
    profiles: Cache<String, Arc<Profile>>,
    /// Unlisted event types that this process has noted, with the day.
    sightings: Cache<String, u64>,
    /// For large events, by their tenant and `seq`.
    verdicts: Cache<(Generation, u64), Arc<filters::Verdicts>>,
    data_key: OnceCell<aws_lc_rs::aead::LessSafeKey>,
}

impl Default for Caches {
    fn default() -> Self {
        let (items, profiles, sightings) = (Cache::new(4096), Cache::new(256), Cache::new(2048));
        Self { items, profiles, sightings, verdicts: Cache::new(1024), data_key: OnceCell::new() }
    }
}

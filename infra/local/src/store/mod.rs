//! The table, its change feed and the queue, in one SQLite file.
//!
//! One thread writes (`writer`), and callers read on their own thread (`database::Readers`).

mod cache;
mod database;
mod feed;
mod items;
mod limits;
mod queue;
mod table;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hookwell_shared::Ports;
use hookwell_shared::ports::{AdminKey, Clock, Keys, PortResult, System};

use cache::Cache;
use database::{Health, Readers};
pub use feed::{Feed, FeedReceipt};
pub(crate) use queue::LANES;
pub use queue::{Receipt, SqliteQueue};
pub use table::SqliteTable;
use writer::Writer;

#[derive(Clone)]
pub struct Store {
    pub table: Arc<SqliteTable>,
    pub queue: Arc<SqliteQueue>,
    pub feed: Arc<Feed>,
    clock: Arc<dyn Clock>,
    health: Arc<Health>,
}

impl Store {
    /// Opens the file, or creates it. All work that is unfinished is due at once.
    ///
    /// The caller sees to it that nobody else writes to the file.
    pub fn open(file: &Path, clock: Arc<dyn Clock>) -> anyhow::Result<Self> {
        let open = || -> anyhow::Result<Self> {
            let connection = database::open_for_writing(file)?;
            let readers = Arc::new(Readers::new(file));
            let health = Arc::new(Health::default());
            let cache = Arc::new(Cache::new());
            let feed = Arc::new(Feed::load(readers.clone(), clock.clone())?);
            let queue = Arc::new(SqliteQueue::load(readers.clone(), clock.clone(), health.clone())?);
            let writer = Writer::spawn(connection, &cache, &feed, &queue, &health)?;
            let table = Arc::new(SqliteTable::new(readers, cache, writer, health.clone()));
            Ok(Self { table, queue, feed, clock, health })
        };
        open().with_context(|| format!("cannot open the store {}", file.display()))
    }

    /// All that an `App` stands on: this store, its clock and the keys.
    pub fn ports(&self, keys: impl Keys + 'static, admin_key: Arc<dyn AdminKey>) -> Ports {
        Ports {
            table: self.table.clone(),
            queue: self.queue.clone(),
            keys: Arc::new(keys),
            admin_key,
            clock: self.clock.clone(),
            random: Arc::new(System),
            customer_aws: None,
        }
    }

    /// Removes the items whose time is up, counts them, and gives free space back to the file system.
    pub async fn sweep(&self) -> PortResult<usize> {
        let removed = self.table.remove_expired(self.clock.now()).await?;
        while self.table.writer.shrink().await? {}
        Ok(removed)
    }

    /// Ends when every write that began before this call has.
    pub(crate) fn catch_up(&self) -> impl Future + use<> {
        self.table.writer.catch_up()
    }

    /// False from a failed commit, as on a full disk, until one succeeds.
    pub fn is_writable(&self) -> bool {
        self.health.check().is_ok()
    }

    /// Saves what is still in memory and blocks until the writer has stopped.
    pub fn close(&self) {
        self.table.writer.stop();
    }
}

/// The wait before failed work comes again: a second, doubling up to five minutes.
fn backoff(failures: u32) -> Duration {
    Duration::from_secs(2u64.saturating_pow(failures.saturating_sub(1)).min(300))
}

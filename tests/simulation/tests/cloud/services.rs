//! All of AWS that outlives a crash.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;

use super::feed::Feed;
use super::queue::Queues;
use super::store::Store;
use crate::world::World;

pub struct Services {
    pub world: Arc<World>,
    pub table: Mutex<Store>,
    pub feed: Arc<Feed>,
    pub queues: Queues,
    /// By connection id, the way to its client.
    pub sockets: Mutex<BTreeMap<String, UnboundedSender<String>>>,
}

impl Services {
    pub fn new(world: &Arc<World>) -> Arc<Self> {
        let feed = Arc::new(Feed::default());
        let table = Mutex::new(Store::new(world.clone(), feed.clone()));
        Arc::new(Self {
            world: world.clone(),
            table,
            feed,
            queues: Queues::default(),
            sockets: Mutex::default(),
        })
    }

    pub fn are_idle(&self) -> bool {
        self.world.ledger.lock().running == 0 && self.feed.is_empty() && self.queues.are_empty()
    }
}

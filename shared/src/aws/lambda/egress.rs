//! Keeps connections to receivers within Lambda's 1,024 file descriptors.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::domain::address::AddressPolicy;
use crate::egress::Egress;
use crate::ports::{Answer, NoAnswer, Post, Transport};

/// The rest must hold what one batch can open: 520 requests to receivers, and the calls to AWS.
const MOST_OPEN_BETWEEN_BATCHES: usize = 300;

/// The HTTP client limits idle connections for each host, but not the number of hosts.
pub struct BoundedEgress {
    policy: AddressPolicy,
    current: Mutex<Arc<Egress>>,
}

impl BoundedEgress {
    pub fn new(policy: AddressPolicy) -> Self {
        Self { current: Mutex::new(Arc::new(Egress::new(policy.clone()))), policy }
    }

    /// Drops all idle connections to receivers, if the next batch might not fit beside them.
    pub fn make_room(&self) {
        if std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count) > MOST_OPEN_BETWEEN_BATCHES {
            *self.current.lock() = Arc::new(Egress::new(self.policy.clone()));
        }
    }
}

#[async_trait]
impl Transport for BoundedEgress {
    async fn post(&self, post: Post) -> Result<Answer, NoAnswer> {
        let egress = self.current.lock().clone();
        egress.post(post).await
    }
}

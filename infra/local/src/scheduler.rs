//! Shares the CPU and the store's writer among runners.
//!
//! Left alone, a few hundred runners with backlogs start thousands of deliveries at once, and every step of
//! everybody else's work then queues behind those.

use std::mem;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hookwell_delivery::Scheduler;
use hookwell_shared::domain::ids::Generation;
use quick_cache::sync::Cache;
use tokio::sync::Mutex;
use tokio::task::yield_now;

use crate::store::Store;

/// The writer may be up to twice this many deliveries behind the runners.
const STRIDE: usize = 32;
/// Reading the backlog for a smaller slice would cost more than its deliveries.
const SMALLEST_SLICE: usize = 4;
const TENANTS_REMEMBERED: usize = 16_384;

/// Tenants take turns, and a tenant's runners take its turns in turn. Both lines are fair mutexes.
pub struct RoundRobin {
    store: Store,
    tenants: Cache<Generation, Arc<Mutex<()>>>,
    stride: Mutex<Stride>,
    /// Each runner that waits holds a clone.
    waiting: Arc<()>,
}

struct Stride {
    used: usize,
    /// Ends when the writer has done the stride before this one.
    last: BoxFuture<'static, ()>,
}

impl RoundRobin {
    pub fn new(store: Store) -> Self {
        let stride = Mutex::new(Stride { used: 0, last: async {}.boxed() });
        Self { store, tenants: Cache::new(TENANTS_REMEMBERED), stride, waiting: Arc::default() }
    }
}

#[async_trait]
impl Scheduler for RoundRobin {
    async fn next_slice(&self, tenant: Generation, used: usize) -> usize {
        let waiting = self.waiting.clone();
        let Ok(line) =
            self.tenants.get_or_insert_with(&tenant, || Ok::<_, std::convert::Infallible>(Arc::default()));
        let _first_of_its_tenant = line.lock().await;
        let mut stride = self.stride.lock().await;
        // A look at the backlog counts as one more.
        stride.used += used + 1;
        if stride.used >= STRIDE {
            stride.used = 0;
            mem::replace(&mut stride.last, self.store.catch_up().map(drop).boxed()).await;
            yield_now().await;
        }
        (STRIDE / (Arc::strong_count(&waiting) - 1)).max(SMALLEST_SLICE)
    }
}

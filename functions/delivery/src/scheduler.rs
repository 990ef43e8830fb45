//! Where runners wait for each other when they share a process and its store.

use async_trait::async_trait;
use hookwell_shared::domain::ids::Generation;

#[async_trait]
pub trait Scheduler: Send + Sync {
    /// Waits until one of the tenant's runners may go on, and returns how many deliveries it may then take
    /// up. `used` is how many it took up in its last slice.
    async fn next_slice(&self, tenant: Generation, used: usize) -> usize;
}

/// For Lambda, where an instance has ten runners at most, and the queue shares out the instances.
pub struct Unscheduled;

#[async_trait]
impl Scheduler for Unscheduled {
    async fn next_slice(&self, _: Generation, _: usize) -> usize {
        usize::MAX
    }
}

//! Where runners and jobs wait for their turn when many share a process and its store.

use async_trait::async_trait;
use hookwell_shared::domain::ids::Generation;
use hookwell_shared::domain::job::Job;

/// Holds a turn until it is dropped.
pub type Turn = Box<dyn Send>;

#[async_trait]
pub trait Scheduler: Send + Sync {
    /// Waits until one of the tenant's runners may go on, and returns how many deliveries it may then take
    /// up. `used` is how many it took up in its last slice.
    async fn next_slice(&self, tenant: Generation, used: usize) -> usize;

    /// Waits until the job may do a step that goes through a whole page of events or deliveries. `None` if
    /// another message is already waiting to do that step.
    async fn bulk_step(&self, job: &Job) -> Option<Turn>;
}

/// For Lambda, where an instance has ten messages at most, and the queue shares out the instances.
pub struct Unscheduled;

#[async_trait]
impl Scheduler for Unscheduled {
    async fn next_slice(&self, _: Generation, _: usize) -> usize {
        usize::MAX
    }

    async fn bulk_step(&self, _: &Job) -> Option<Turn> {
        Some(Box::new(()))
    }
}

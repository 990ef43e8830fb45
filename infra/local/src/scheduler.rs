//! Shares the CPU and the store's writer among runners and jobs.
//!
//! Left alone, a few hundred of them start thousands of deliveries at once, and every step of everybody
//! else's work then queues behind those.

use std::convert::Infallible;
use std::hash::Hash;
use std::mem;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hookwell_delivery::{Scheduler, Turn};
use hookwell_shared::domain::ids::{Generation, JobId};
use hookwell_shared::domain::job::Job;
use quick_cache::sync::Cache;
use tokio::sync::{Mutex, Semaphore};
use tokio::task::yield_now;

use crate::store::Store;

/// The writer may be up to twice this many deliveries behind the runners.
const STRIDE: usize = 32;
/// Reading the backlog for a smaller slice would cost more than its deliveries.
const SMALLEST_SLICE: usize = 4;
/// Each makes dozens of writes at once.
const BULK_STEPS_AT_ONCE: usize = 4;
const LOCKS_REMEMBERED: usize = 16_384;

/// Tokio's locks are granted in the order of asking. Whoever wants a turn takes its tenant's lock before it
/// joins the common line, so tenants take turns, and a tenant's runners or jobs take its turns in turn.
pub struct RoundRobin {
    store: Store,
    tenants_runners: Locks<Generation>,
    stride: Mutex<Stride>,
    /// Each runner that waits holds a clone, so the reference count says how many do.
    waiting_runners: Arc<()>,
    tenants_jobs: Locks<Generation>,
    bulk_steps: Arc<Semaphore>,
    /// The sweep sends an overdue job's message again and again, and those must not pile up.
    waiting_steps: Locks<(JobId, u32)>,
}

struct Stride {
    used: usize,
    /// Ends when the writer has done the stride before this one.
    last: BoxFuture<'static, ()>,
}

impl RoundRobin {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            tenants_runners: Locks::new(),
            stride: Mutex::new(Stride { used: 0, last: async {}.boxed() }),
            waiting_runners: Arc::default(),
            tenants_jobs: Locks::new(),
            bulk_steps: Arc::new(Semaphore::new(BULK_STEPS_AT_ONCE)),
            waiting_steps: Locks::new(),
        }
    }
}

#[async_trait]
impl Scheduler for RoundRobin {
    async fn next_slice(&self, tenant: Generation, used: usize) -> usize {
        let _waiting = self.waiting_runners.clone();
        let _first_of_its_tenant = self.tenants_runners.of(tenant).lock_owned().await;
        let mut stride = self.stride.lock().await;
        stride.used += used.max(SMALLEST_SLICE);
        if stride.used >= STRIDE {
            stride.used = 0;
            mem::replace(&mut stride.last, self.store.catch_up().map(drop).boxed()).await;
            yield_now().await;
        }
        let waiting = Arc::strong_count(&self.waiting_runners) - 1;
        (STRIDE / waiting).max(SMALLEST_SLICE)
    }

    async fn bulk_step(&self, job: &Job) -> Option<Turn> {
        let _alone = self.waiting_steps.of((job.id, job.step)).try_lock_owned().ok()?;
        let _first_of_its_tenant = self.tenants_jobs.of(job.tenant.generation).lock_owned().await;
        Some(Box::new(self.bulk_steps.clone().acquire_owned().await))
    }
}

/// One for each key. Forgetting one that is held only lets a second into the line.
struct Locks<K>(Cache<K, Arc<Mutex<()>>>);

impl<K: Clone + Eq + Hash> Locks<K> {
    fn new() -> Self {
        Self(Cache::new(LOCKS_REMEMBERED))
    }

    fn of(&self, key: K) -> Arc<Mutex<()>> {
        let Ok(lock) = self.0.get_or_insert_with(&key, || Ok::<_, Infallible>(Arc::default()));
        lock
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::future::join_all;
    use futures_util::poll;
    use hookwell_shared::domain::job::{Purge, Work};
    use hookwell_shared::domain::tenant::TenantRef;
    use hookwell_shared::ports::System;
    use hookwell_shared::store::jobs;
    use hookwell_shared::{App, Settings};
    use tempfile::{TempDir, tempdir};

    use super::*;
    use crate::keys::{self, FixedAdminKey, MasterKey};

    fn scheduler(folder: &TempDir) -> RoundRobin {
        RoundRobin::new(Store::open(&folder.path().join("hookwell.db"), Arc::new(System)).unwrap())
    }

    #[tokio::test]
    async fn a_runner_alone_gets_a_whole_stride_and_a_neighbour_waits_for_one_of_a_crowd() {
        let folder = tempdir().unwrap();
        let (scheduler, served) = (&scheduler(&folder), &parking_lot::Mutex::new(Vec::new()));
        assert_eq!(scheduler.next_slice(Generation(1), 0).await, STRIDE);

        let ask = async |tenant| {
            let slice = scheduler.next_slice(Generation(tenant), STRIDE).await;
            served.lock().push((tenant, slice));
        };
        join_all([1; 20].into_iter().chain([2]).map(ask)).await;
        assert_eq!(served.lock()[..3], [1, 2, 1].map(|tenant| (tenant, SMALLEST_SLICE)));
    }

    #[tokio::test]
    async fn jobs_take_turns_by_tenant_and_a_twin_does_not_wait() {
        let folder = tempdir().unwrap();
        let scheduler = &scheduler(&folder);
        let keys = (MasterKey::new(&keys::generate()).unwrap(), Arc::new(FixedAdminKey::new("key").unwrap()));
        let app = App::new(scheduler.store.ports(keys.0, keys.1), Settings::default());
        let job = |tenant| {
            let tenant = TenantRef { id: "acme".into(), generation: Generation(tenant) };
            jobs::new(&app, &tenant, Work::Purge(Purge::default()))
        };
        let mut turns = Vec::new();
        for _ in 0..BULK_STEPS_AT_ONCE {
            turns.push(scheduler.bulk_step(&job(1)).await.unwrap());
        }

        let jobs = [job(1), job(1), job(2)];
        let mut waiting = jobs.each_ref().map(|job| scheduler.bulk_step(job));
        for waiter in &mut waiting {
            assert!(poll!(waiter).is_pending());
        }
        assert!(matches!(poll!(pin!(scheduler.bulk_step(&jobs[0]))), std::task::Poll::Ready(None)));
        turns.truncate(BULK_STEPS_AT_ONCE - 2);
        let mut answers = Vec::new();
        for waiter in &mut waiting {
            answers.push(poll!(waiter));
        }
        assert_eq!(answers.iter().map(|answer| answer.is_ready()).collect::<Vec<_>>(), [true, false, true]);
    }
}

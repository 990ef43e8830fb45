//! Lambda: instances that come and go, and invocations that can die at any point.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::instance::Instance;
use super::services::Services;
use crate::world::{INVOCATION, Invocation};

pub struct Function<H> {
    services: Arc<Services>,
    timeout: Duration,
    /// The odds that an invocation finds its instance recycled, with empty caches.
    churn: f64,
    start: Box<dyn Fn(Arc<Instance>) -> H + Send + Sync>,
    instances: Mutex<[Option<H>; 2]>,
}

impl<H: Clone> Function<H> {
    pub fn new(
        services: &Arc<Services>,
        timeout: Duration,
        churn: f64,
        start: impl Fn(Arc<Instance>) -> H + Send + Sync + 'static,
    ) -> Self {
        Self {
            services: services.clone(),
            timeout,
            churn,
            start: Box::new(start),
            instances: Mutex::default(),
        }
    }

    /// `None` if it crashed or timed out.
    pub async fn invoke<F: Future>(&self, work: impl FnOnce(H) -> F) -> Option<F::Output> {
        let world = &self.services.world;
        let slot = world.dice.roll(0..=1);
        let warm = self.instances.lock()[slot].take().filter(|_| !world.dice.chance(self.churn));
        let handler = warm.unwrap_or_else(|| (self.start)(Instance::new(&self.services)));
        self.instances.lock()[slot] = Some(handler.clone());

        let number = {
            let mut ledger = world.ledger.lock();
            ledger.running += 1;
            ledger.invocations += 1;
            ledger.invocations
        };
        let crashed = Arc::new(Notify::new());
        let work = INVOCATION.scope(Invocation { number, crashed: crashed.clone() }, Box::pin(work(handler)));
        let outcome = tokio::select! {
            biased;
            () = crashed.notified() => None,
            () = tokio::time::sleep(self.timeout) => {
                if world.ledger.lock().trouble.is_none() {
                    world.complain("timeout", format_args!("invocation {number} timed out with no fault"));
                }
                None
            }
            output = work => Some(output),
        };
        world.ledger.lock().running -= 1;
        if outcome.is_none() {
            world.note(format_args!("invocation {number} died"));
            world.ledger.lock().trouble.add_death(number, world.now());
            self.instances.lock()[slot] = None;
        }
        outcome
    }
}

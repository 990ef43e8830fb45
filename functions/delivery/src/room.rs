//! Shares a process's memory and connections among tenants, and each tenant's among its webhooks.
//!
//! A request holds its room until it ends, which a receiver that hangs puts off. So the more others hold,
//! the less anyone may take, and some is always left for a receiver that answers.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use hookwell_shared::domain::ids::Generation;
use hookwell_shared::store::webhook_state::WebhookState;
use parking_lot::Mutex;

/// About what a request's connection, buffers and task take.
const REQUEST_BYTES: usize = 32 << 10;

/// What the requests of one process may hold between them.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub requests: usize,
    pub bytes: usize,
}

impl Default for Limits {
    /// Those of a Lambda instance with 256 MB and 1,024 file descriptors.
    fn default() -> Self {
        Self { requests: 520, bytes: 128 << 20 }
    }
}

type WebhookKey = (Generation, u32);

/// In bytes.
#[derive(Default)]
struct Held {
    in_all: usize,
    by_tenant: HashMap<Generation, usize>,
    by_webhook: HashMap<WebhookKey, usize>,
}

pub struct Room {
    limits: Limits,
    held: Arc<Mutex<Held>>,
}

impl Room {
    pub fn new(limits: Limits) -> Self {
        Self { limits, held: Arc::default() }
    }

    /// `None` if the webhook has its share.
    pub fn reserve(&self, state: &WebhookState, payload_bytes: usize) -> Option<Permit> {
        let key @ (tenant, _) = (state.tenant.generation, state.webhook.number);
        let Limits { requests, bytes: budget } = self.limits;
        // Counting each request as at least its part of the budget bounds their number too.
        let cost = (REQUEST_BYTES + payload_bytes).max(budget / requests);
        let mut held = self.held.lock();
        let of_tenant = held.by_tenant.get(&tenant).copied().unwrap_or(0);
        let of_webhook = held.by_webhook.get(&key).copied().unwrap_or(0);

        let tenant_share = share(budget, held.in_all - of_tenant) / 2;
        let is_within_share = of_tenant + cost <= tenant_share
            && of_webhook + cost <= share(tenant_share, of_tenant - of_webhook);
        // Every webhook may have one request. A large or slow one leaves more of the last room to others.
        let spare = if state.health.slow { budget / 4 } else { 0 } + 8 * cost;
        let is_first = of_webhook == 0 && (held.in_all == 0 || held.in_all + spare <= budget);
        if !is_within_share && !is_first {
            return None;
        }
        held.in_all += cost;
        held.by_tenant.insert(tenant, of_tenant + cost);
        held.by_webhook.insert(key, of_webhook + cost);
        Some(Permit { held: self.held.clone(), key, cost })
    }
}

/// How much of `whole` one may hold. It halves with each twelfth that others hold.
fn share(whole: usize, others: usize) -> usize {
    (whole as f64 * (-12.0 * others as f64 / whole.max(1) as f64).exp2()) as usize
}

/// Holds its room until it is dropped.
pub struct Permit {
    held: Arc<Mutex<Held>>,
    key: WebhookKey,
    cost: usize,
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut held = self.held.lock();
        held.in_all -= self.cost;
        give_back(&mut held.by_tenant, self.key.0, self.cost);
        give_back(&mut held.by_webhook, self.key, self.cost);
    }
}

fn give_back<K: Copy + Eq + Hash>(held: &mut HashMap<K, usize>, key: K, cost: usize) {
    match held.get_mut(&key) {
        Some(bytes) if *bytes > cost => *bytes -= cost,
        _ => drop(held.remove(&key)),
    }
}

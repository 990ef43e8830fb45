//! Shares a process's memory and connections among tenants, and each tenant's among its webhooks.
//!
//! A request holds its room until it ends, which a receiver that hangs puts off. So the room is split into
//! pools, two of which such receivers cannot fill, and in each the more anyone holds, the less it may take.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use hookwell_shared::domain::ids::Generation;
use hookwell_shared::domain::webhook::MAX_CONCURRENCY;
use hookwell_shared::store::webhook_state::WebhookState;
use parking_lot::Mutex;
use quick_cache::unsync::Cache;

/// About what a request's connection, buffers and task take.
const REQUEST_BYTES: usize = 32 << 10;
/// A request leaves room for this many of its own size, so large ones never shut out small ones.
const HEADROOM: usize = 3;
/// An answer earns a webhook this many requests for each that it had open.
const GROWTH: usize = 4;
const WEBHOOKS_REMEMBERED: usize = 16_384;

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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pool {
    /// For any request.
    Common,
    /// For a webhook whose receiver answers, up to a few times the requests that it last had open.
    Earned,
    /// For a webhook that has no request open, and for tests.
    Single,
}

impl Pool {
    const ALL: [Self; 3] = [Self::Common, Self::Earned, Self::Single];

    fn eighths(self) -> usize {
        match self {
            Self::Common => 4,
            Self::Earned => 1,
            Self::Single => 3,
        }
    }
}

type WebhookKey = (Generation, u32);

#[derive(Clone, Copy)]
struct Need {
    webhook: WebhookKey,
    payload_bytes: usize,
    is_slow: bool,
    is_test: bool,
}

impl Need {
    fn of(state: &WebhookState, payload_bytes: usize) -> Self {
        let webhook = (state.tenant.generation, state.webhook.number);
        let payload_bytes = state.webhook.request_bytes(payload_bytes);
        Self { webhook, payload_bytes, is_slow: state.health.slow, is_test: false }
    }
}

/// The bytes that are held in one pool.
#[derive(Default)]
struct Held {
    in_all: usize,
    by_tenant: Counts<Generation>,
    by_webhook: Counts<WebhookKey>,
}

struct State {
    pools: [Held; 3],
    open: Counts<WebhookKey>,
    earned: Cache<WebhookKey, usize>,
}

pub struct Room {
    limits: Limits,
    state: Arc<Mutex<State>>,
}

impl Room {
    pub fn new(limits: Limits) -> Self {
        let state = State {
            pools: Default::default(),
            open: Counts::default(),
            earned: Cache::new(WEBHOOKS_REMEMBERED),
        };
        Self { limits, state: Arc::new(Mutex::new(state)) }
    }

    /// `None` if the webhook has its share.
    pub fn reserve(&self, state: &WebhookState, payload_bytes: usize) -> Option<Permit> {
        self.meet(Need::of(state, payload_bytes))
    }

    /// A test does not wait for the webhook's other requests.
    pub fn reserve_for_test(&self, state: &WebhookState, payload_bytes: usize) -> Option<Permit> {
        self.meet(Need { is_test: true, ..Need::of(state, payload_bytes) })
    }

    fn meet(&self, need: Need) -> Option<Permit> {
        let (webhook @ (tenant, _), cost) = (need.webhook, self.cost(need.payload_bytes));
        let mut state = self.state.lock();
        let open = state.open.get(webhook);
        if open >= MAX_CONCURRENCY as usize && !need.is_test {
            return None;
        }
        let may_use = |pool| match pool {
            Pool::Common => true,
            Pool::Earned => state.earned.get(&webhook).is_some_and(|earned| open < *earned),
            Pool::Single => open == 0 || need.is_test,
        };
        let pool = Pool::ALL
            .into_iter()
            .find(|pool| may_use(*pool) && self.fits(*pool, &state.pools[*pool as usize], need))?;
        state.open.add(webhook, 1);
        let held = &mut state.pools[pool as usize];
        held.in_all += cost;
        held.by_tenant.add(tenant, cost);
        held.by_webhook.add(webhook, cost);
        Some(Permit { state: self.state.clone(), pool, webhook, cost })
    }

    /// Counting each request as at least its part of the budget bounds their number too.
    fn cost(&self, payload_bytes: usize) -> usize {
        (REQUEST_BYTES + payload_bytes).max(self.limits.bytes / self.limits.requests)
    }

    fn fits(&self, pool: Pool, held: &Held, need: Need) -> bool {
        let (cost, mut size) = (self.cost(need.payload_bytes), self.limits.bytes / 8 * pool.eighths());
        if pool == Pool::Common {
            // Even in a small process, a webhook that is alone gets its full concurrency, and any one request.
            let unshared = size.min(MAX_CONCURRENCY as usize * self.cost(0));
            if held.in_all == 0 || held.in_all + cost <= unshared {
                return true;
            }
        } else if need.is_slow {
            size /= 2;
        }
        // What is left must be as much as its tenant and it hold, so those who hold less can still get some.
        let own = held.by_tenant.get(need.webhook.0) + held.by_webhook.get(need.webhook);
        held.in_all + cost + own + HEADROOM * cost <= size
    }
}

/// Holds its room until it is dropped.
pub struct Permit {
    state: Arc<Mutex<State>>,
    pool: Pool,
    webhook: WebhookKey,
    cost: usize,
}

impl Permit {
    /// Notes whether the receiver answered its request, with any status.
    pub fn note_outcome(&self, was_answered: bool) {
        let mut state = self.state.lock();
        let earned = if was_answered { GROWTH * state.open.get(self.webhook) } else { 0 };
        state.earned.insert(self.webhook, earned);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.open.subtract(self.webhook, 1);
        let held = &mut state.pools[self.pool as usize];
        held.in_all -= self.cost;
        held.by_tenant.subtract(self.webhook.0, self.cost);
        held.by_webhook.subtract(self.webhook, self.cost);
    }
}

/// Keeps no key whose count is zero.
struct Counts<K>(HashMap<K, usize>);

impl<K> Default for Counts<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Copy + Eq + Hash> Counts<K> {
    fn get(&self, key: K) -> usize {
        self.0.get(&key).copied().unwrap_or(0)
    }

    fn add(&mut self, key: K, amount: usize) {
        *self.0.entry(key).or_default() += amount;
    }

    fn subtract(&mut self, key: K, amount: usize) {
        match self.0.get_mut(&key) {
            Some(count) if *count > amount => *count -= amount,
            _ => drop(self.0.remove(&key)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    const SERVER: Limits = Limits { requests: 4096, bytes: 128 << 20 };
    const SMALL: usize = 500;
    const LARGE: usize = 1 << 20;
    const NEIGHBOUR: u64 = u64::MAX;

    fn need(tenant: u64, webhook: u32, payload_bytes: usize) -> Need {
        Need { webhook: (Generation(tenant), webhook), payload_bytes, is_slow: false, is_test: false }
    }

    fn take_all(room: &Room, need: Need) -> Vec<Permit> {
        iter::from_fn(|| room.meet(need)).collect()
    }

    /// Each takes all that it can before the next comes, which leaves the least for the last.
    fn hang(room: &Room, tenants: u64, webhooks: u32, payload_bytes: usize) -> Vec<Permit> {
        let needs =
            (0..tenants).flat_map(|tenant| (0..webhooks).map(move |it| need(tenant, it, payload_bytes)));
        needs.flat_map(|need| take_all(room, need)).collect()
    }

    #[test]
    fn a_slow_webhook_alone_reaches_its_full_concurrency() {
        for limits in [Limits::default(), SERVER] {
            let (room, slow) = (Room::new(limits), Need { is_slow: true, ..need(1, 1, SMALL) });
            let held = take_all(&room, slow);
            assert_eq!(held.len(), 256);
            assert!(room.meet(Need { is_test: true, ..slow }).is_some(), "a test waits");
            assert!(room.meet(need(1, 2, LARGE)).is_some() && room.meet(need(2, 1, LARGE)).is_some());
        }
    }

    #[test]
    fn no_mix_passes_the_limits_and_all_is_given_back() {
        for limits in [Limits::default(), SERVER, Limits { requests: 8, bytes: 4 << 20 }] {
            for payload_bytes in [0, 100_000, LARGE] {
                let room = Room::new(limits);
                let mut held = Vec::new();
                for tenant in 0..3000 {
                    let need = need(tenant, 1, payload_bytes);
                    held.extend(room.meet(need).inspect(|permit| permit.note_outcome(tenant % 2 == 0)));
                    held.extend(take_all(&room, need));
                }
                assert!((1..=limits.requests).contains(&held.len()), "{} requests", held.len());
                assert!(held.len() * (REQUEST_BYTES + payload_bytes) <= limits.bytes);
                drop(held);
                let state = room.state.lock();
                assert!(state.open.0.is_empty());
                assert!(
                    state
                        .pools
                        .iter()
                        .all(|held| held.in_all + held.by_tenant.0.len() + held.by_webhook.0.len() == 0)
                );
            }
        }
    }

    #[test]
    fn a_newcomer_gets_a_request_beside_hanging_ones() {
        for (tenants, webhooks, payload_bytes) in [
            (1200, 1, SMALL),
            (70, 1, LARGE),
            (5000, 1, LARGE),
            (1, 99, SMALL),
            (1, 99, LARGE),
            (10, 99, SMALL),
        ] {
            let room = Room::new(SERVER);
            let _held = hang(&room, tenants, webhooks, payload_bytes);
            assert!(room.meet(need(NEIGHBOUR, 1, SMALL)).is_some(), "{tenants} tenants of {webhooks}");
        }
        for payload_bytes in [SMALL, LARGE] {
            let room = Room::new(SERVER);
            let _held = hang(&room, 1, 99, payload_bytes);
            assert!(room.meet(need(0, 100, SMALL)).is_some(), "their own tenant's");
        }
    }

    #[test]
    fn receivers_known_to_be_slow_leave_room_however_many_they_are() {
        let room = Room::new(SERVER);
        let slow = |tenant| Need { is_slow: true, ..need(tenant, 1, SMALL) };
        let _held: Vec<_> = (0..20_000).flat_map(|tenant| take_all(&room, slow(tenant))).collect();
        assert!(room.meet(need(NEIGHBOUR, 1, LARGE)).is_some());
    }

    #[test]
    fn a_receiver_that_answers_earns_room_that_hanging_ones_cannot_take() {
        let (room, healthy) = (Room::new(SERVER), need(NEIGHBOUR, 1, SMALL));
        room.meet(healthy).unwrap().note_outcome(true);
        let _held = hang(&room, 20_000, 1, SMALL);
        assert!(room.meet(Need { payload_bytes: LARGE, ..healthy }).is_some());
        let wave = |was_answered| {
            let permits = take_all(&room, healthy);
            permits.iter().for_each(|permit| permit.note_outcome(was_answered));
            permits.len()
        };
        assert_eq!([true, true, false, false].map(wave), [4, 16, 64, 0]);
    }

    #[test]
    fn tenants_come_to_equal_shares_however_many_webhooks_they_have() {
        let room = Room::new(SERVER);
        let mut held = std::collections::VecDeque::from(hang(&room, 1, 10, LARGE));
        for turn in 0..1000 {
            held.pop_front();
            held.extend(room.meet(need(0, turn % 10, LARGE)));
            held.extend(room.meet(need(1, turn % 3, LARGE)));
        }
        let state = room.state.lock();
        let [many, few] =
            [0, 1].map(|tenant| state.pools[Pool::Common as usize].by_tenant.get(Generation(tenant)));
        assert!(few > 0 && many <= 2 * few, "{many} and {few}");
    }
}

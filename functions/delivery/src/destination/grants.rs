//! Short-lived credentials, each fetched once however many requests need it at that moment.

use std::sync::Arc;
use std::time::Duration;

use hookwell_shared::time::Timestamp;
use parking_lot::Mutex;
use quick_cache::unsync::Cache;
use tokio::sync::OnceCell;

use super::interface::Failure;

const GRANTS_KEPT: usize = 4096;
const LONGEST_MARGIN: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Grant<T> {
    pub value: T,
    /// A little before it expires.
    pub until: Timestamp,
    /// Until then it is not given up, even if it is refused.
    pub kept_until: Timestamp,
}

impl<T> Grant<T> {
    pub fn lasting(value: T, asked_at: Timestamp, life: Duration) -> Self {
        Self { value, until: asked_at + (life - LONGEST_MARGIN.min(life / 4)), kept_until: asked_at }
    }
}

type Fetch<T> = Arc<OnceCell<Result<Grant<T>, Failure>>>;

/// By a digest of all that decides the credential.
pub struct Grants<T>(Mutex<Cache<[u8; 32], Fetch<T>>>);

impl<T> Default for Grants<T> {
    fn default() -> Self {
        Self(Mutex::new(Cache::new(GRANTS_KEPT)))
    }
}

impl<T: Clone> Grants<T> {
    /// Those who wait for a fetch share its failure too. The next to come tries again.
    pub async fn get(
        &self,
        key: [u8; 32],
        is_usable: impl Fn(&Grant<T>) -> bool,
        fetch: impl Future<Output = Result<Grant<T>, Failure>>,
    ) -> Result<T, Failure> {
        let current = {
            let mut fetches = self.0.lock();
            let is_good = |it: &&Fetch<T>| it.get().is_none_or(|ended| ended.as_ref().is_ok_and(&is_usable));
            let current = fetches.get(&key).filter(is_good).cloned().unwrap_or_default();
            fetches.insert(key, current.clone());
            current
        };
        current.get_or_init(|| fetch).await.clone().map(|grant| grant.value)
    }
}

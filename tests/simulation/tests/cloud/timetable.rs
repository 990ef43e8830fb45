//! Things that become visible at a time, for one consumer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::world::World;

pub struct Timetable<T> {
    state: Mutex<State<T>>,
    changed: Notify,
}

struct State<T> {
    entries: BTreeMap<u64, (Duration, T)>,
    by_time: BTreeSet<(Duration, u64)>,
    last_id: u64,
}

impl<T> Default for Timetable<T> {
    fn default() -> Self {
        let state = State { entries: BTreeMap::new(), by_time: BTreeSet::new(), last_id: 0 };
        Self { state: Mutex::new(state), changed: Notify::new() }
    }
}

impl<T> Timetable<T> {
    pub fn add(&self, at: Duration, entry: T) {
        let id = {
            let mut state = self.state.lock();
            state.last_id += 1;
            state.last_id
        };
        self.put_back(id, at, entry);
    }

    pub fn put_back(&self, id: u64, at: Duration, entry: T) {
        let mut state = self.state.lock();
        state.entries.insert(id, (at, entry));
        state.by_time.insert((at, id));
        self.changed.notify_one();
    }

    pub fn remove(&self, id: u64) -> Option<T> {
        let mut state = self.state.lock();
        let (at, entry) = state.entries.remove(&id)?;
        state.by_time.remove(&(at, id));
        Some(entry)
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().entries.is_empty()
    }

    pub async fn wait(&self, world: &World) {
        loop {
            let next = self.state.lock().by_time.first().map(|(at, _)| at.saturating_sub(world.now()));
            match next {
                Some(Duration::ZERO) => return,
                Some(wait) => drop(tokio::time::timeout(wait, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    /// Takes what is due and wanted, oldest first.
    pub fn take(&self, now: Duration, most: usize, is_wanted: impl Fn(&T) -> bool) -> Vec<(u64, T)> {
        let ids: Vec<_> = {
            let state = self.state.lock();
            let due = state.by_time.range(..=(now, u64::MAX)).map(|(_, id)| *id);
            due.filter(|id| is_wanted(&state.entries[id].1)).take(most).collect()
        };
        ids.into_iter().filter_map(|id| Some((id, self.remove(id)?))).collect()
    }
}

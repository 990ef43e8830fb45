//! The `Queue` port, and the calls that take its messages.

mod journal;
mod lane;
mod turns;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hookwell_shared::ports::{Clock, Lane, MAX_RECEIVES, Message, PortResult, Queue, Received};
use hookwell_shared::time::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::database::{Health, Readers};
use super::{backoff, limits};
pub(super) use journal::Changes;
use journal::{Address, Content, Journal, Position};
use lane::Groups;

pub(crate) const LANES: [Lane; 3] = [Lane::First, Lane::Retry, Lane::Stream];

/// A lane's place in `LANES`, and its name in the file.
fn lane_number(lane: Lane) -> usize {
    match lane {
        Lane::First => 0,
        Lane::Retry => 1,
        Lane::Stream => 2,
    }
}

/// Past this, a sender waits for the next save.
const MAX_UNSAVED: usize = 4096;
/// Keeps every due time within SQLite's integers.
const MAX_DELAY: Duration = Duration::from_secs(3650 * 86_400);

/// Stands for a message from `SqliteQueue::take` until `SqliteQueue::finish`.
#[derive(Debug)]
pub struct Receipt {
    address: Address,
    content: Content,
}

impl Receipt {
    pub fn group(&self) -> &str {
        &self.address.group
    }
}

pub struct SqliteQueue {
    state: Mutex<State>,
    clock: Arc<dyn Clock>,
    health: Arc<Health>,
    saving: Notify,
    /// `take` may have something new, or `next_timer` may be sooner.
    pub(crate) changed: Notify,
}

struct State {
    lanes: [Groups; 3],
    journal: Journal,
    last_id: u64,
    /// The clock's time, plus `set_back`, so that it never falls.
    now: Timestamp,
    set_back: Duration,
}

impl State {
    fn push(&mut self, lane: Lane, group: Arc<str>, delay: Duration, content: Content) {
        self.last_id += 1;
        let position = Position { due: self.now + delay.min(MAX_DELAY), id: self.last_id };
        let address = Address { lane, group, position };
        self.lanes[lane_number(lane)].push(&address, &content, self.now);
        self.journal.insert(address, content);
    }
}

impl SqliteQueue {
    pub(super) fn load(
        readers: Arc<Readers>,
        clock: Arc<dyn Clock>,
        health: Arc<Health>,
    ) -> PortResult<Self> {
        let journal = Journal::new(readers);
        let backlogs = journal.backlogs()?;
        // The clock may have been ahead when the messages were saved. So the queue's own time starts no
        // earlier than the last of them: all are due, and workers queue again those that come early.
        let now = backlogs.iter().map(|backlog| backlog.last_due).fold(clock.now(), Timestamp::max);
        let (mut lanes, mut last_id) = (LANES.map(Groups::new), 0);
        for backlog in backlogs {
            lanes[backlog.lane].resume(&backlog, now);
            last_id = backlog.last_id.max(last_id);
        }
        let state = Mutex::new(State { lanes, journal, last_id, now, set_back: Duration::ZERO });
        Ok(Self { state, clock, health, saving: Notify::new(), changed: Notify::new() })
    }

    fn lock_at_present(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let now = self.clock.now() + state.set_back;
        let fall = state.now.since(now);
        state.set_back += fall;
        state.now = now + fall;
        state
    }

    /// A due message of the group whose turn it is.
    pub fn take(&self, lane: Lane) -> PortResult<Option<(Receipt, Received)>> {
        let receipt = {
            let state = &mut *self.lock_at_present();
            state.lanes[lane_number(lane)].take(&state.journal, state.now)?
        };
        Ok(receipt.map(|receipt| {
            let Content { failures, body } = &receipt.content;
            let received =
                Received { lane, body: String::from(&**body), dead_letter: *failures >= MAX_RECEIVES };
            (receipt, received)
        }))
    }

    /// A message that failed comes again after a while.
    pub fn finish(&self, receipt: Receipt, succeeded: bool) {
        let Receipt { address, mut content } = receipt;
        let mut state = self.lock_at_present();
        if !succeeded {
            content.failures = content.failures.saturating_add(1);
            state.push(address.lane, address.group.clone(), backoff(content.failures), content);
        }
        let (now, lane) = (state.now, &mut state.lanes[lane_number(address.lane)]);
        lane.finish(&address.group, now);
        let may_start_more = lane.has_ready();
        state.journal.remove(address);
        drop(state);
        if may_start_more || !succeeded {
            self.changed.notify_one();
        }
    }

    /// The due time of the earliest message that has not been taken.
    pub fn next_due(&self) -> Option<Timestamp> {
        let state = self.lock_at_present();
        state.lanes.iter().filter_map(Groups::next_due).min().map(|due| due - state.set_back)
    }

    /// How long until a delay ends.
    pub(crate) fn next_timer(&self) -> Option<Duration> {
        let state = self.lock_at_present();
        state.lanes.iter().filter_map(Groups::next_timer).min().map(|due| due.since(state.now))
    }

    /// How many of a lane's messages wait, and how many have been taken.
    pub fn waiting_and_running(&self, lane: Lane) -> (usize, usize) {
        let groups = &self.state.lock().lanes[lane_number(lane)];
        (groups.waiting, groups.running)
    }

    pub(super) fn begin_save(&self) -> Arc<Changes> {
        self.state.lock().journal.begin_save()
    }

    /// Lets senders go on who wait for the writer. If it cannot save, their next call fails.
    pub(super) fn release_senders(&self) {
        self.saving.notify_waiters();
    }

    pub(super) fn end_save(&self) {
        let _saved = self.state.lock().journal.end_save();
    }
}

#[async_trait]
impl Queue for SqliteQueue {
    /// The messages can be taken at once. The writer saves them later, unless they are finished by then.
    async fn send(&self, messages: Vec<Message>) -> PortResult<()> {
        messages.iter().try_for_each(limits::check_message)?;
        let saving = self.saving.notified();
        let unsaved = {
            let mut state = self.lock_at_present();
            if state.journal.unsaved_messages() >= MAX_UNSAVED {
                self.health.check()?;
            }
            for Message { lane, group, delay, body } in messages {
                state.push(lane, group.into(), delay, Content { failures: 0, body: body.into() });
            }
            state.journal.unsaved_messages()
        };
        self.changed.notify_one();
        // The wait comes last, so that one who sends a flood holds up nobody else's messages.
        if unsaved >= MAX_UNSAVED {
            saving.await;
        }
        Ok(())
    }
}

//! One lane, whose groups take turns. Memory grows with the number of groups, never with a backlog.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use hookwell_shared::ports::{Lane, PortResult};
use hookwell_shared::time::Timestamp;

use super::Receipt;
use super::journal::{Address, Backlog, Content, Journal, Position};
use super::turns::Turns;

/// Due messages that wait in memory, for one group and for the lane.
const GROUP_HEAD: usize = 256;
const LANE_HEADS: usize = 4096;
/// What a group may keep there when others have filled the lane's.
const SHORT_HEAD: usize = 8;
const REFILL: usize = 64;
const UNREADABLE_PAUSE: Duration = Duration::from_secs(5);
/// A stream's work holds a page of the log for as long as its reader takes. So a tenant runs more than one
/// only while it has fewer than are left of these...
const SHARED_STREAMS: usize = 64;
/// ...and no more than this run in all.
const MOST_STREAMS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// In `ready`.
    Ready,
    /// In `timers`.
    Timer(Timestamp),
    /// It has work running, and is looked at again when some of that finishes.
    Aside,
}

struct Group {
    /// The first messages that wait, all of them due.
    head: VecDeque<(Position, Content)>,
    /// Where the other waiting messages begin in the journal. Every message that has been taken, or is
    /// in `head`, stands before this: a new one has a higher id, and is due no sooner than now.
    rest: Option<Position>,
    running: usize,
    place: Place,
}

impl Group {
    fn next_due(&self) -> Option<Timestamp> {
        self.head.front().map(|(position, _)| *position).or(self.rest).map(|position| position.due)
    }
}

pub struct Groups {
    lane: Lane,
    groups: HashMap<Arc<str>, Group>,
    ready: Turns,
    timers: BTreeSet<(Timestamp, Arc<str>)>,
    in_heads: usize,
    pub waiting: usize,
    pub running: usize,
}

impl Groups {
    pub fn new(lane: Lane) -> Self {
        Self {
            lane,
            groups: HashMap::new(),
            ready: Turns::default(),
            timers: BTreeSet::new(),
            in_heads: 0,
            waiting: 0,
            running: 0,
        }
    }

    fn group(&mut self, name: &Arc<str>) -> &mut Group {
        self.groups.entry(name.clone()).or_insert_with(|| Group {
            head: VecDeque::new(),
            rest: None,
            running: 0,
            place: Place::Aside,
        })
    }

    pub fn resume(&mut self, backlog: &Backlog, now: Timestamp) {
        self.group(&backlog.group).rest = Some(Position { due: backlog.first_due, id: 0 });
        self.waiting += backlog.messages;
        self.schedule(&backlog.group, now);
    }

    /// Takes note of a message that has been put in the journal.
    pub fn push(&mut self, address: &Address, content: &Content, now: Timestamp) {
        let room = if self.in_heads < LANE_HEADS { GROUP_HEAD } else { SHORT_HEAD };
        let (group, position) = (self.group(&address.group), address.position);
        if group.rest.is_none_or(|rest| position < rest) {
            if position.due <= now && group.head.len() < room {
                group.head.push_back((position, content.clone()));
                self.in_heads += 1;
            } else {
                group.rest = Some(position);
            }
        }
        self.waiting += 1;
        self.schedule(&address.group, now);
    }

    pub fn take(&mut self, journal: &Journal, now: Timestamp) -> PortResult<Option<Receipt>> {
        while let Some((_, name)) = self.timers.first().filter(|(due, _)| *due <= now).cloned() {
            self.place(&name, Place::Ready);
        }
        let (lane, running) = (self.lane, self.running);
        let is_stream = lane == Lane::Stream;
        while !(is_stream && running >= MOST_STREAMS)
            && let Some(name) = self.ready.pop()
        {
            let group = self.group(&name);
            group.place = Place::Aside;
            if is_stream && group.running > 0 && group.running + running >= SHARED_STREAMS {
                continue;
            }
            if let Err(error) = self.refill(&name, journal, now) {
                self.place(&name, Place::Timer(now + UNREADABLE_PAUSE));
                return Err(error);
            }
            let group = self.group(&name);
            let receipt = group.head.pop_front().map(|(position, content)| {
                group.running += 1;
                Receipt { address: Address { lane, group: name.clone(), position }, content }
            });
            self.schedule(&name, now);
            if receipt.is_some() {
                self.in_heads -= 1;
                self.waiting -= 1;
                self.running += 1;
                return Ok(receipt);
            }
        }
        Ok(None)
    }

    /// Moves due messages from the journal into an empty head.
    fn refill(&mut self, name: &Arc<str>, journal: &Journal, now: Timestamp) -> PortResult<()> {
        let (lane, wanted) = (self.lane, if self.in_heads < LANE_HEADS { REFILL } else { SHORT_HEAD });
        let group = self.group(name);
        let Some(position) = group.rest.filter(|_| group.head.is_empty()) else { return Ok(()) };
        let found = journal.read(&Address { lane, group: name.clone(), position }, wanted + 1)?;
        group.rest = None;
        for (position, content) in found {
            if position.due > now || group.head.len() == wanted {
                group.rest = Some(position);
                break;
            }
            group.head.push_back((position, content));
        }
        self.in_heads += group.head.len();
        Ok(())
    }

    pub fn finish(&mut self, name: &Arc<str>, now: Timestamp) {
        self.group(name).running -= 1;
        self.running -= 1;
        self.schedule(name, now);
    }

    /// Puts a group where its next message says, or forgets it if it has none.
    fn schedule(&mut self, name: &Arc<str>, now: Timestamp) {
        let group = self.group(name);
        match group.next_due() {
            Some(due) if due <= now => self.place(name, Place::Ready),
            Some(due) => self.place(name, Place::Timer(due)),
            None if group.running == 0 => drop(self.groups.remove(name)),
            None => {}
        }
    }

    /// Only `take` moves a group out of `ready`.
    fn place(&mut self, name: &Arc<str>, place: Place) {
        let group = self.group(name);
        let before = group.place;
        if before == place || before == Place::Ready {
            return;
        }
        group.place = place;
        if let Place::Timer(due) = before {
            self.timers.remove(&(due, name.clone()));
        }
        match place {
            Place::Ready => self.ready.push(name.clone()),
            Place::Timer(due) => drop(self.timers.insert((due, name.clone()))),
            Place::Aside => {}
        }
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn next_timer(&self) -> Option<Timestamp> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.groups.values().filter_map(Group::next_due).min()
    }
}

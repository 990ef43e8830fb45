//! Messages as SQL rows, and the changes to them that wait in memory for the writer.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use hookwell_shared::ports::{Lane, PortResult};
use hookwell_shared::time::Timestamp;
use rusqlite::{Connection, Row, params};

use super::lane_number;
use crate::store::database::Readers;

/// A group's messages are taken in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub due: Timestamp,
    pub id: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub lane: Lane,
    pub group: Arc<str>,
    pub position: Position,
}

#[derive(Clone, Debug)]
pub struct Content {
    pub failures: u32,
    pub body: Arc<str>,
}

#[derive(Default)]
pub struct Changes {
    sent: BTreeMap<Address, Content>,
    finished: Vec<Address>,
}

impl Changes {
    pub fn save(&self, connection: &Connection) -> rusqlite::Result<()> {
        let mut insert =
            connection.prepare_cached("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?, ?, ?)")?;
        for (Address { lane, group, position }, Content { failures, body }) in &self.sent {
            insert.execute(params![
                lane_number(*lane),
                group,
                position.due.0,
                position.id,
                failures,
                body
            ])?;
        }
        let sql = "DELETE FROM messages WHERE lane = ? AND group_name = ? AND due = ? AND id = ?";
        let mut delete = connection.prepare_cached(sql)?;
        for Address { lane, group, position } in &self.finished {
            delete.execute(params![lane_number(*lane), group, position.due.0, position.id])?;
        }
        Ok(())
    }
}

/// What the file holds for one group.
pub struct Backlog {
    pub lane: usize,
    pub group: Arc<str>,
    pub first_due: Timestamp,
    pub last_due: Timestamp,
    pub last_id: u64,
    pub messages: usize,
}

pub struct Journal {
    readers: Arc<Readers>,
    unsaved: Changes,
    /// With the writer, and perhaps not in the file yet.
    saving: Arc<Changes>,
}

impl Journal {
    pub fn new(readers: Arc<Readers>) -> Self {
        Self { readers, unsaved: Changes::default(), saving: Arc::default() }
    }

    pub fn backlogs(&self) -> PortResult<Vec<Backlog>> {
        let sql = "SELECT lane, group_name, min(due), max(due), max(id), count(*)
                   FROM messages GROUP BY lane, group_name";
        let backlog = |row: &Row| {
            let (lane, group, first_due, last_due, last_id, messages) = row.try_into()?;
            Ok(Backlog {
                lane,
                group,
                first_due: Timestamp(first_due),
                last_due: Timestamp(last_due),
                last_id,
                messages,
            })
        };
        self.readers.read(|connection| connection.prepare(sql)?.query_map([], backlog)?.collect())
    }

    pub fn insert(&mut self, address: Address, content: Content) {
        self.unsaved.sent.insert(address, content);
    }

    pub fn remove(&mut self, address: Address) {
        if self.unsaved.sent.remove(&address).is_none() {
            self.unsaved.finished.push(address);
        }
    }

    pub fn unsaved_messages(&self) -> usize {
        self.unsaved.sent.len()
    }

    /// The first `count` messages of a group from `start` on, saved or not. None of them may have
    /// been taken.
    pub fn read(&self, start: &Address, count: usize) -> PortResult<BTreeMap<Position, Content>> {
        let sql = "SELECT due, id, failures, body FROM messages
                   WHERE lane = ? AND group_name = ? AND (due, id) >= (?, ?) ORDER BY due, id";
        let message = |row: &Row| {
            let (due, id, failures, body) = row.try_into()?;
            Ok((Position { due: Timestamp(due), id }, Content { failures, body }))
        };
        let mut found: BTreeMap<_, _> = self.readers.read(|connection| {
            let from = params![lane_number(start.lane), start.group, start.position.due.0, start.position.id];
            connection.prepare_cached(sql)?.query_map(from, message)?.take(count).collect()
        })?;
        for changes in [&self.unsaved, &self.saving] {
            let in_group =
                |(address, _): &(&Address, _)| address.lane == start.lane && address.group == start.group;
            let messages = changes.sent.range(start..).take_while(in_group).take(count);
            found.extend(messages.map(|(address, content)| (address.position, content.clone())));
        }
        while found.len() > count {
            found.pop_last();
        }
        Ok(found)
    }

    pub fn begin_save(&mut self) -> Arc<Changes> {
        self.saving = Arc::new(mem::take(&mut self.unsaved));
        self.saving.clone()
    }

    /// Hands back what was saved, to be dropped outside the queue's lock.
    pub fn end_save(&mut self) -> Arc<Changes> {
        mem::take(&mut self.saving)
    }
}

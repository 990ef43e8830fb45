//! DynamoDB's stream.

use std::time::Duration;

use hookwell_shared::ports::Item;

use super::timetable::Timetable;
use crate::faults::Fault;
use crate::world::World;

pub const SHARDS: usize = 2;

#[derive(Default)]
pub struct Feed {
    pub shards: [Timetable<Item>; SHARDS],
}

impl Feed {
    /// Lambda polls four times a second, and nothing orders the records of different items.
    pub fn announce(&self, world: &World, item: &Item, from: Duration) {
        if world.strikes(Fault::Loss) {
            return;
        }
        let shard = &self.shards[world.dice.roll(0..=SHARDS - 1)];
        let lag = if world.strikes(Fault::Reorder) { 20_000 } else { 250 };
        shard.add(from + world.dice.millis(0..=lag), item.clone());
        if world.strikes(Fault::Repeat) {
            shard.add(from + world.dice.millis(0..=world.dice.pick(&[250, 20_000])), item.clone());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.shards.iter().all(Timetable::is_empty)
    }
}

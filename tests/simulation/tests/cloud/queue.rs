//! SQS: delays, visibility, dead letters and fair queuing.

use std::collections::BTreeMap;

use hookwell_shared::ports::{Lane, Message, Received};
use parking_lot::Mutex;

use super::timetable::Timetable;
use crate::faults::Fault;
use crate::spans::seconds;
use crate::template::TEMPLATE;
use crate::world::World;

const LONGEST_DELAY_SECONDS: u64 = 900;
const BATCH: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    First,
    Retry,
    Stream,
    DeliveryDeadLetters,
    StreamDeadLetters,
}

impl Source {
    pub fn lane(self) -> Lane {
        match self {
            Self::First => Lane::First,
            Self::Retry | Self::DeliveryDeadLetters => Lane::Retry,
            Self::Stream | Self::StreamDeadLetters => Lane::Stream,
        }
    }

    fn dead_letters(self) -> Option<Self> {
        match self {
            Self::First | Self::Retry => Some(Self::DeliveryDeadLetters),
            Self::Stream => Some(Self::StreamDeadLetters),
            Self::DeliveryDeadLetters | Self::StreamDeadLetters => None,
        }
    }
}

#[derive(Clone)]
struct Queued {
    group: String,
    body: String,
    receives: usize,
}

#[derive(Default)]
struct Queue {
    messages: Timetable<Queued>,
    /// The group of each message that has been received and not deleted.
    in_flight: Mutex<BTreeMap<u64, String>>,
}

impl Queue {
    /// A group with over a tenth of the messages in flight, and 30 or more, yields to the others.
    fn take_fairly(&self, world: &World) -> Vec<(u64, Queued)> {
        let (in_flight, mut counts) = (self.in_flight.lock(), BTreeMap::<_, usize>::new());
        in_flight.values().for_each(|group| *counts.entry(group).or_default() += 1);
        counts.retain(|_, count| *count >= 30 && *count * 10 > in_flight.len());
        let mut batch = self.messages.take(world.now(), BATCH, |queued| !counts.contains_key(&queued.group));
        batch.extend(self.messages.take(world.now(), BATCH - batch.len(), |_| true));
        batch
    }
}

#[derive(Default)]
pub struct Queues([Queue; 5]);

impl Queues {
    fn of(&self, source: Source) -> &Queue {
        &self.0[source as usize]
    }

    pub fn are_empty(&self) -> bool {
        self.0.iter().all(|queue| queue.messages.is_empty())
    }

    pub fn add(&self, world: &World, message: &Message) {
        let source = match message.lane {
            Lane::First => Source::First,
            Lane::Retry => Source::Retry,
            Lane::Stream => Source::Stream,
        };
        let delay = (message.delay.as_millis() as u64).div_ceil(1000).min(LONGEST_DELAY_SECONDS);
        let lag = world.dice.millis(0..=if world.strikes(Fault::Reorder) { 20_000 } else { 20 });
        world.note(format_args!("queue {source:?} +{delay}s {}", message.body));
        if source == Source::Stream || !world.strikes(Fault::Loss) {
            // The adapter gives SQS only the owner, which is the group's first part.
            let group = message.group.split('/').next().unwrap_or_default().to_owned();
            let queued = Queued { group, body: message.body.clone(), receives: 0 };
            self.of(source).messages.add(world.now() + seconds(delay) + lag, queued);
        }
    }

    pub async fn wait(&self, world: &World, source: Source) {
        self.of(source).messages.wait(world).await;
    }

    /// Each message comes with the id by which to delete it.
    pub fn receive(&self, world: &World, source: Source) -> (Vec<u64>, Vec<Received>) {
        let (queue, mut batch) = (self.of(source), (Vec::new(), Vec::new()));
        for (id, queued) in queue.take_fairly(world) {
            let dead_letters = source.dead_letters();
            if let Some(dead_letters) = dead_letters.filter(|_| queued.receives >= TEMPLATE.max_receives) {
                world.ledger.lock().trouble.dead_letters += 1;
                queue.in_flight.lock().remove(&id);
                self.of(dead_letters).messages.add(world.now(), queued);
                continue;
            }
            if dead_letters.is_none() {
                world.ledger.lock().trouble.add_long_delay(world.now());
            }
            // The harshest kind of repeat: two workers hold one message, and either one's success deletes it.
            let is_repeated = world.strikes(Fault::Repeat);
            let hidden = if is_repeated { world.dice.millis(0..=300) } else { TEMPLATE.visibility };
            let Queued { group, body, receives } = queued.clone();
            queue.messages.put_back(id, world.now() + hidden, Queued { receives: receives + 1, ..queued });
            queue.in_flight.lock().insert(id, group);
            batch.extend([(id, Received { lane: source.lane(), body, dead_letter: dead_letters.is_none() })]);
        }
        batch
    }

    pub fn delete(&self, source: Source, id: u64) {
        self.of(source).messages.remove(id);
        self.of(source).in_flight.lock().remove(&id);
    }
}

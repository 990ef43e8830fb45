//! One Lambda instance's view of the world: its clock, and the network to every service.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hookwell_shared::domain::secret::digest;
use hookwell_shared::ports::{
    AdminKey, Clock, Key, Keys, Message, PortResult, Queue, Random, Sockets, Unavailable,
};
use hookwell_shared::time::Timestamp;
use hookwell_shared::{App, Ports, Settings};
use parking_lot::Mutex;

use super::services::Services;
use super::store::START;
use crate::faults::{Fault, MAX_SKEW};
use crate::world::{INVOCATION, World, invocation};

pub const ADMIN_KEY: &str = "the-simulated-admin-key";

pub struct Instance {
    pub services: Arc<Services>,
    /// What its clock read at the start of the run.
    start: Timestamp,
    /// Only the observer's instance has this. Its calls take no time, meet no fault and leave no trace.
    pub keys_read: Option<Mutex<Vec<Key>>>,
}

pub fn timed_out<T>() -> PortResult<T> {
    Err(Unavailable::new("a simulated call", "an injected fault"))
}

impl Instance {
    pub fn new(services: &Arc<Services>) -> Arc<Self> {
        let world = &services.world;
        let offset = if world.strikes(Fault::Skew) { world.dice.pick(&[0, 1, 5, 8]) } else { 4 };
        let start = START - MAX_SKEW + MAX_SKEW * offset / 4;
        Arc::new(Self { services: services.clone(), start, keys_read: None })
    }

    pub fn for_observer(services: &Arc<Services>) -> Arc<Self> {
        Arc::new(Self { services: services.clone(), start: START, keys_read: Some(Mutex::default()) })
    }

    pub fn world(&self) -> &World {
        &self.services.world
    }

    pub fn app(self: &Arc<Self>) -> Arc<App> {
        let ports = Ports {
            table: self.clone(),
            queue: self.clone(),
            keys: self.clone(),
            admin_key: self.clone(),
            clock: self.clone(),
            random: self.world().dice.clone(),
            customer_aws: None,
        };
        App::new(ports, Settings { retention: self.world().shape.retention, ..Settings::default() })
    }

    fn is_observer(&self) -> bool {
        self.keys_read.is_some()
    }

    pub fn strikes(&self, fault: Fault) -> bool {
        !self.is_observer() && self.world().strikes(fault)
    }

    pub fn note(&self, what: fmt::Arguments) {
        if !self.is_observer() {
            self.world().note(what);
        }
    }

    /// One way over the network. Even a healthy one is now and then slow.
    pub async fn travel(&self) {
        if !self.is_observer() {
            self.world().pause(1..=if self.world().dice.chance(0.02) { 200 } else { 4 }).await;
        }
        if self.strikes(Fault::Crash) {
            // The invocation is dropped where it stands, with all else that it was doing.
            INVOCATION.get().crashed.notify_one();
            std::future::pending().await
        }
    }

    /// The way to a service that these outages take down.
    pub async fn reach(&self, outages: &[Fault]) -> PortResult<()> {
        if self.strikes(Fault::Stall) {
            self.world().pause(500..=7000).await;
        }
        self.travel().await;
        let is_refused = outages.iter().chain([&Fault::Throttle]).any(|fault| self.strikes(*fault));
        if is_refused { timed_out() } else { Ok(()) }
    }

    /// The way back from a call that has changed something.
    pub async fn acknowledge<T>(&self, answer: T) -> PortResult<T> {
        self.travel().await;
        if self.strikes(Fault::LostAnswer) {
            self.world().pause(0..=3000).await;
            return timed_out();
        }
        Ok(answer)
    }
}

#[async_trait]
impl Clock for Instance {
    fn now(&self) -> Timestamp {
        self.world().faults.clock(self.start, self.world().now())
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

#[async_trait]
impl Queue for Instance {
    async fn send(&self, messages: Vec<Message>) -> PortResult<()> {
        let (world, queues) = (self.world(), &self.services.queues);
        self.reach(&[Fault::QueueOutage]).await?;
        if self.strikes(Fault::PartialBatch) {
            messages.iter().filter(|_| world.dice.chance(0.5)).for_each(|message| queues.add(world, message));
            return timed_out();
        }
        for _ in 0..=usize::from(self.strikes(Fault::OwnRetry)) {
            messages.iter().for_each(|message| queues.add(world, message));
        }
        self.acknowledge(()).await
    }
}

#[async_trait]
impl Keys for Instance {
    async fn make_data_key(&self) -> PortResult<Vec<u8>> {
        self.reach(&[Fault::KmsOutage]).await?;
        let mut key = vec![0; 32];
        self.world().dice.fill(&mut key);
        self.acknowledge(key).await
    }

    async fn unwrap_data_key(&self, wrapped: &[u8]) -> PortResult<[u8; 32]> {
        self.reach(&[Fault::KmsOutage]).await?;
        self.world().ledger.lock().trouble.add_key_fetch(invocation(), self.world().now());
        Ok(wrapped.try_into().unwrap())
    }
}

#[async_trait]
impl AdminKey for Instance {
    async fn accepts(&self, offered: &[u8; 32]) -> PortResult<bool> {
        Ok(*offered == digest(ADMIN_KEY))
    }
}

#[async_trait]
impl Sockets for Instance {
    async fn post(&self, connection: &str, frame: String) -> PortResult<bool> {
        self.reach(&[]).await?;
        self.note(format_args!("frame {connection} {frame:.100}"));
        let is_open =
            self.services.sockets.lock().get(connection).is_some_and(|client| client.send(frame).is_ok());
        self.acknowledge(is_open).await
    }

    async fn close(&self, connection: &str) -> PortResult<()> {
        self.reach(&[]).await?;
        self.note(format_args!("close {connection}"));
        self.services.sockets.lock().remove(connection);
        self.acknowledge(()).await
    }
}

//! Everyone outside Hookwell. They use only the API, the socket and the requests that they get.

pub mod admin;
mod client;
mod observer;
mod owner;
pub mod publisher;
mod reader;
mod receiver;
mod variety;

use std::sync::Arc;

pub use client::Client;
pub use observer::Observer;
pub use owner::Owner;
pub use reader::Reader;

use crate::cloud::{Services, Stack, connect_triggers};
use crate::world::World;

/// Starts a stack with receivers behind it, and returns the two ways to its API.
pub fn deploy(world: &Arc<World>) -> (Client, Observer) {
    let services = Services::new(world);
    let observer = Observer::new(&services);
    let shared = observer.clone();
    let stack = Stack::new(&services, move |instance| {
        Arc::new(receiver::Receivers { instance, observer: shared.clone() })
    });
    connect_triggers(&stack);
    (Client::admin(&stack), observer)
}

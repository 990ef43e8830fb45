//! Sends deliveries, records them and retries them. It also runs Hookwell's background jobs.
//!
//! docs/architecture.md states the protocol. `first_attempt` is the common case, and `runner` does all else.

mod admit;
mod attempt;
mod case;
mod context;
mod destination;
mod first_attempt;
mod format_1;
mod health;
mod jobs;
mod room;
mod runner;
mod scheduler;
mod sweep;
mod worker;

pub use room::Limits;
pub use scheduler::{Scheduler, Turn, Unscheduled};
pub use worker::Worker;

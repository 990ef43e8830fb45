//! A tenant's durable, ordered event log.
//!
//! A publisher takes numbers from an atomic counter, then fills their slots. So there can be holes: a
//! reader waits briefly at one and then seals it, and a publisher that finds its slot sealed takes a new number.

mod append;
pub mod browse;
mod chunks;
mod claim;
mod counter;
mod find;
mod milestone;
mod payload;
mod read;
mod slot;

pub use append::{Receipt, append, append_once};
pub use chunks::SETTLING_TIME;
pub(super) use counter::restart_at;
pub use counter::{close, latest};
pub use find::{TIME_DISORDER, by_id, get, get_all, last_before, referred_to};
pub use payload::{test_event, without_payload};
pub use read::{Page, read, read_tagged};
pub use slot::Logged;

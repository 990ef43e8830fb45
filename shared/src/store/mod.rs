//! Hookwell's records in the `Table` port. `layout` says where each one lives.

pub mod access_tokens;
pub mod aliases;
pub mod answers;
pub mod backlog;
pub mod catalog;
pub mod connections;
pub mod deliveries;
mod filters;
pub mod format_1;
pub mod health;
pub mod jobs;
pub mod layout;
pub mod lease;
pub mod listing;
pub mod log;
pub mod matching;
mod merge;
pub mod notices;
pub mod orphans;
pub mod outbox;
pub mod profiles;
mod reader;
mod record;
pub mod resends;
pub mod runners;
pub mod staged;
pub mod table;
pub mod tenants;
pub mod tokens;
pub mod vault;
pub mod webhook_state;
pub mod webhooks;

pub use reader::Reader;
pub use record::{FORMAT_VERSION, Stored, decode};

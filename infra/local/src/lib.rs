//! Hookwell in one process: the handlers of the AWS stack, on SQLite.

mod dispatcher;
mod folder;
mod http;
mod keys;
mod scheduler;
mod server;
mod stopping;
mod store;

pub use keys::{FixedAdminKey, MasterKey};
pub use server::{Options, Server, shutdown_signal};
pub use store::{Feed, FeedReceipt, Receipt, SqliteQueue, SqliteTable, Store};

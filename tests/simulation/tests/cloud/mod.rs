//! A model of the AWS stack, with the real handlers in it. It treats items and messages as opaque bytes.

mod feed;
mod instance;
mod lambda;
mod queue;
mod services;
mod stack;
mod store;
mod table;
mod timetable;
mod triggers;

pub use instance::{ADMIN_KEY, Instance};
pub use services::Services;
pub use stack::Stack;
pub use store::START;
pub use triggers::connect_triggers;

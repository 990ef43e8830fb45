//! The AWS adapters against a scripted server, for the faults that no stand-in for AWS produces.

mod admin_key;
#[cfg(target_os = "linux")]
mod customers;
mod descriptors;
mod events;
mod queue;
mod script;
mod sockets;
mod table;
mod template;

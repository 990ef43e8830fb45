//! The real binary, run as a user runs it, against a real `hookwell serve` on loopback.

mod access;
mod connection;
mod events;
mod following;
mod harness;
mod import;
mod migration;
mod mock;
mod operating;
mod outages;
mod signatures;
mod webhooks;

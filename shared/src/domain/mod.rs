//! Hookwell's rules and records. Nothing here does I/O, reads a clock or draws a random number.

pub mod address;
pub mod backlog;
pub mod check;
pub mod credential;
pub mod decide;
pub mod delivery;
pub mod event;
pub mod filter;
pub mod headers;
pub mod health;
pub mod idempotency;
pub mod ids;
pub mod job;
pub mod lease;
pub mod matching;
pub mod notice;
pub mod pattern;
pub mod profile;
pub mod retry;
pub mod runner;
pub mod secret;
pub mod target;
pub mod task;
pub mod tenant;
pub mod webhook;

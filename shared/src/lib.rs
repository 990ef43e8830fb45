//! What Hookwell's functions share.
//!
//! `domain` is pure. `store` keeps the domain in the `ports`, which each back end implements. `actions` are
//! what callers can ask for.

pub mod access;
pub mod actions;
mod app;
#[cfg(feature = "aws")]
pub mod aws;
pub mod domain;
pub mod egress;
mod error;
pub mod json;
mod mark;
pub mod metrics;
pub mod ports;
pub mod schemas;
pub mod store;
pub mod time;
pub mod work;

pub use app::{App, PortalSettings, Ports, Settings};
pub use error::{Error, Result};

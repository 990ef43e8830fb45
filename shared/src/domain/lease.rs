//! The right to work on something for a while: a delivery, a backlog or a stream connection.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::json::is_default;
use crate::time::Timestamp;

/// A lease that begins this far ahead was taken by a clock that has since been set back.
const FAR_AHEAD: Duration = Duration::from_secs(300);

/// Random, and never zero.
pub type Token = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub holder: Token,
    pub since: Timestamp,
    /// When the one process of `hookwell serve` started. Its successor knows by this that the lease is void.
    #[serde(default, skip_serializing_if = "is_default")]
    pub process: Timestamp,
}

impl Lease {
    /// When it runs out. `None` if it has.
    pub fn live_until(&self, length: Duration, now: Timestamp, process: Timestamp) -> Option<Timestamp> {
        let until = self.since + length;
        (self.process == process && now < until && self.since < now + FAR_AHEAD).then_some(until)
    }
}

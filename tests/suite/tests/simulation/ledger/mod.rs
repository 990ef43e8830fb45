//! What callers and receivers did and saw, and which faults struck. The checks judge from this alone.
//!
//! Tenants, events and webhooks are known by their places in its lists. The span of a call runs from its
//! first try to its answer, or to `NEVER` if none came.

mod answers;
mod tenant;
mod trouble;
mod webhook;

use std::time::Duration;

pub use answers::{Delivery, Entry};
pub use tenant::{Erasure, Event, Reading, Tenant};
pub use trouble::Trouble;
pub use webhook::{Change, Receiver, Request, Resend, ResendKind, Settings, Webhook};

use crate::findings::Findings;

#[derive(Default)]
pub struct Ledger {
    pub tenants: Vec<Tenant>,
    /// By the `n` in their data.
    pub events: Vec<Event>,
    pub readings: Vec<Reading>,
    pub webhooks: Vec<Webhook>,
    pub trouble: Trouble,
    pub invocations: usize,
    pub running: usize,
    /// When the table was last written.
    pub changed_at: Duration,
    pub findings: Findings,
}

impl Ledger {
    /// Notes that an event was seen in the log, or on its way from there.
    pub fn add_sighting(&mut self, tenant: usize, entry: &Entry) {
        // One whose payload has been erased was seen before, since that takes its `seq`.
        let Some(n) = entry.data.as_ref().map(|data| data.n) else { return };
        let (seq, event) = (entry.seq, &mut self.events[n]);
        let is_same = event.tenant == tenant && *event.seq.get_or_insert(seq) == seq;
        self.findings.require(is_same, "log", format_args!("event {n} is also {seq} of tenant {tenant}"));
    }

    /// Whether the API, when last asked, showed anything that Hookwell has yet to finish.
    pub fn shows_work(&self) -> bool {
        self.tenants
            .iter()
            .filter(|tenant| tenant.gone_at.is_none())
            .any(|tenant| tenant.erasure.is_some() || tenant.deliveries.values().any(Delivery::is_pending))
    }
}

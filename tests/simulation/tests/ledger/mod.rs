//! What callers and receivers did and saw, and which faults struck. The checks judge from this alone.
//!
//! Tenants, events and webhooks are known by their places in its lists. The span of a call runs from its
//! first try to its answer, or to `NEVER` if none came.

mod answers;
mod tenant;
mod trouble;
mod webhook;

use std::collections::BTreeMap;
use std::time::Duration;

pub use answers::{Alert, Delivery, Entry};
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
    pub jobs: Vec<Job>,
    /// The log of `_ops`, and how far it has been read.
    pub alerts: Vec<Alert>,
    pub alerts_read_to: u64,
    /// How often each of the product's rare branches was taken.
    pub marks: BTreeMap<String, usize>,
    pub trouble: Trouble,
    pub invocations: usize,
    pub running: usize,
    /// When the table was last written, but by a sweep.
    pub changed_at: Duration,
    /// The invocation of the latest sweep.
    pub sweep: Option<usize>,
    pub findings: Findings,
}

pub struct Job {
    pub id: String,
    /// `None` for one that outlives any tenant.
    pub tenant: Option<usize>,
    /// As the API last showed it.
    pub status: String,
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
        let mut tenants = self.tenants.iter().filter(|tenant| tenant.gone_at.is_none());
        tenants.any(|tenant| tenant.erasure.is_some() || tenant.deliveries.values().any(Delivery::is_pending))
            || self.lasting_jobs().any(|job| job.status == "running")
    }

    /// All but those that went with their tenant.
    pub fn lasting_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| job.tenant.is_none_or(|tenant| self.tenants[tenant].gone_at.is_none()))
    }
}

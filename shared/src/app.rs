//! What every handler is given: the ports, the operator's settings and a few caches.

use std::sync::Arc;
use std::time::Duration;

use crate::Error;
use crate::caches::Caches;
use crate::domain::address::AddressPolicy;
use crate::domain::inbound::DEFAULT_TENANT_POINTER;
use crate::domain::lease::{Lease, Token};
use crate::metrics::Metrics;
use crate::ports::{AdminKey, Clock, CustomerAws, Keys, Queue, Random, Table};
use crate::time::Timestamp;

#[derive(Clone)]
pub struct Ports {
    pub table: Arc<dyn Table>,
    pub queue: Arc<dyn Queue>,
    pub keys: Arc<dyn Keys>,
    pub admin_key: Arc<dyn AdminKey>,
    pub clock: Arc<dyn Clock>,
    pub random: Arc<dyn Random>,
    /// `None` where the operator has not turned destinations in AWS on.
    pub customer_aws: Option<Arc<dyn CustomerAws>>,
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// How long events and finished deliveries are kept.
    pub retention: Duration,
    pub address_policy: AddressPolicy,
    /// Whether webhooks may use roles and targets of the account that Hookwell runs in.
    pub allow_own_aws_account: bool,
    /// The profile of new tenants.
    pub default_profile: Option<String>,
    pub public_catalog: bool,
    /// Where an EventBridge event has its tenant.
    pub ingest_tenant_pointer: String,
    /// Where customers reach the API, for portal links. Default: the request's own host.
    pub public_url: Option<String>,
    pub portal: PortalSettings,
    /// Set by a process that knows it is the only one. Other processes' leases are void.
    pub sole_process_since: Timestamp,
}

/// How the customer portal looks, and who may frame it.
#[derive(Clone, Debug, Default)]
pub struct PortalSettings {
    pub name: Option<String>,
    /// A `data:` URL of an image.
    pub logo: Option<String>,
    /// `#rrggbb`.
    pub color: Option<String>,
    pub frame_origins: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            retention: Duration::from_secs(30 * 86_400),
            address_policy: AddressPolicy::default(),
            allow_own_aws_account: false,
            default_profile: None,
            public_catalog: false,
            ingest_tenant_pointer: DEFAULT_TENANT_POINTER.to_owned(),
            public_url: None,
            portal: PortalSettings::default(),
            sole_process_since: Timestamp::EPOCH,
        }
    }
}

pub struct App {
    pub ports: Ports,
    pub settings: Settings,
    pub metrics: Arc<Metrics>,
    pub(crate) caches: Arc<Caches>,
    /// Nobody else sees its writes before the request has been handled.
    pub(crate) is_staged: bool,
}

impl App {
    pub fn new(ports: Ports, settings: Settings) -> Arc<Self> {
        Arc::new(Self { ports, settings, metrics: Arc::default(), caches: Arc::default(), is_staged: false })
    }

    /// The same app, on a table that holds its writes back.
    pub(crate) fn staged_on(&self, table: Arc<dyn Table>) -> Arc<Self> {
        let (ports, settings) = (Ports { table, ..self.ports.clone() }, self.settings.clone());
        Arc::new(Self {
            ports,
            settings,
            metrics: self.metrics.clone(),
            caches: self.caches.clone(),
            is_staged: true,
        })
    }

    pub fn now(&self) -> Timestamp {
        self.ports.clock.now()
    }

    pub fn random(&self) -> &(dyn Random + 'static) {
        &*self.ports.random
    }

    pub fn new_lease(&self, holder: Token) -> Lease {
        Lease { holder, since: self.now(), process: self.settings.sole_process_since }
    }

    /// When a lease of this length runs out. `None` if there is none, or it has.
    pub fn live_until(&self, lease: Option<Lease>, length: Duration) -> Option<Timestamp> {
        lease?.live_until(length, self.now(), self.settings.sole_process_since)
    }

    pub fn new_token(&self) -> Token {
        self.random().bits(32) as Token | 1
    }

    /// Logs and counts a fault of Hookwell's own.
    pub fn report(&self, error: &Error) {
        if matches!(error, Error::Stopping) {
            return;
        }
        self.metrics.errors.add(1);
        tracing::error!(error = error.chain(), "work failed");
    }
}

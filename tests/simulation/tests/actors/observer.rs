//! The checks' own view of the API. Its calls take no time and meet no fault.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hookwell_shared::ports::Key;
use serde::de::DeserializeOwned;

use super::client::{Answer, send, uri};
use crate::cloud::{ADMIN_KEY, Instance, Services};
use crate::ledger::{Alert, Delivery, Entry, Job, Webhook};
use crate::spans::seconds;
use crate::world::World;

const MINUTE: Duration = seconds(60);

#[derive(Clone)]
pub struct Observer {
    instance: Arc<Instance>,
    router: Router,
}

impl Observer {
    pub fn new(services: &Arc<Services>) -> Self {
        let instance = Instance::for_observer(services);
        Self { router: hookwell_api::router(instance.app()), instance }
    }

    fn world(&self) -> &World {
        self.instance.world()
    }

    pub async fn get(&self, tenant: usize, path: &str) -> Answer {
        let uri = uri(self.world(), tenant, path);
        let answer = send(self.router.clone(), ADMIN_KEY, "GET", &uri, String::new()).await;
        if !matches!(answer.status, 200 | 404) {
            self.world()
                .complain("wrong answer", format_args!("GET {uri}: {} {}", answer.status, answer.body));
        }
        answer
    }

    /// Looks when things have come to rest, and each minute while what it would see can vanish.
    pub async fn watch(self) {
        let (world, mut looked_at) = (self.world(), Duration::ZERO);
        loop {
            tokio::time::sleep(MINUTE).await;
            let (changed_at, is_erasing) = {
                let ledger = world.ledger.lock();
                let mut remaining = ledger.tenants.iter().filter(|tenant| tenant.gone_at.is_none());
                (ledger.changed_at, remaining.any(|tenant| tenant.erasure.is_some()))
            };
            // A look just after a change may have stopped at a hole in the log.
            let is_outdated = looked_at < changed_at + MINUTE / 2;
            if is_outdated && (world.shape.has_expiry() || is_erasing || changed_at + MINUTE < world.now()) {
                looked_at = world.now();
                self.look().await;
            }
        }
    }

    /// Brings the ledger up to date with what the API shows.
    pub async fn look(&self) {
        let tenants = self.world().ledger.lock().tenants.len();
        for tenant in 0..tenants {
            self.look_at(tenant).await;
        }
        self.look_at_jobs().await;
        self.look_at_alerts().await;
    }

    async fn look_at_jobs(&self) {
        let ledger = &self.world().ledger;
        let running = |(index, job): (usize, &Job)| {
            (job.status == "running").then(|| (index, job.tenant, job.id.clone()))
        };
        let jobs: Vec<_> = ledger.lock().jobs.iter().enumerate().filter_map(running).collect();
        for (index, tenant, id) in jobs {
            let path = if tenant.is_some() { format!("jobs/{id}") } else { format!("/v1/jobs/{id}") };
            let job = self.get(tenant.unwrap_or(0), &path).await.body;
            // A problem document's `status` is a number.
            ledger.lock().jobs[index].status = job["status"].as_str().unwrap_or("missing").to_owned();
        }
    }

    async fn look_at_alerts(&self) {
        let since = self.world().ledger.lock().alerts_read_to;
        let (alerts, next) = self.log::<Alert>(0, "/v1/tenants/_ops/events", since).await;
        let mut ledger = self.world().ledger.lock();
        if ledger.alerts_read_to == since {
            ledger.alerts.extend(alerts);
            ledger.alerts_read_to = next;
        }
    }

    /// Notes what a webhook's pending deliveries show in the middle of things.
    pub async fn glance(&self, tenant: usize, webhook: usize) {
        let mut deliveries = self.deliveries(tenant, &format!("&webhookId=w{webhook}")).await;
        deliveries.retain(Delivery::is_pending);
        self.world().ledger.lock().webhooks[webhook].glances.push((self.world().now(), deliveries));
    }

    pub async fn look_at(&self, tenant: usize) {
        let world = self.world();
        if self.get(tenant, "").await.status == 404 {
            let tenant = &mut world.ledger.lock().tenants[tenant];
            tenant.gone_at = tenant.gone_at.or(tenant.erasure.as_ref().map(|_| world.now()));
            return;
        }
        let requests = |(index, webhook): (usize, &Webhook)| (index, webhook.tenant, webhook.requests.len());
        let webhooks: Vec<_> = world.ledger.lock().webhooks.iter().enumerate().map(requests).collect();
        for (webhook, _, requests) in webhooks.into_iter().filter(|(_, own, _)| *own == tenant) {
            for request in 0..requests {
                self.find_record(webhook, request).await;
            }
        }
        let (log, _) = self.log::<Entry>(tenant, "events", 0).await;
        let deliveries = self.deliveries(tenant, "").await;
        let mut ledger = world.ledger.lock();
        log.iter().for_each(|entry| ledger.add_sighting(tenant, entry));
        let is_back = ledger.tenants[tenant].gone_at.is_some();
        ledger.findings.require(!is_back, "erasure", format_args!("tenant {tenant} has come back"));
        ledger.tenants[tenant].log.extend(log.iter().map(|entry| entry.seq));
        ledger.tenants[tenant].deliveries.extend(deliveries.into_iter().map(|one| (one.id.clone(), one)));
    }

    /// Returns the entries, and where to go on.
    async fn log<T: DeserializeOwned>(&self, tenant: usize, path: &str, mut since: u64) -> (Vec<T>, u64) {
        let mut all = Vec::new();
        loop {
            let mut page = self.get(tenant, &format!("{path}?since={since}&limit=1000")).await.body;
            all.extend(
                serde_json::from_value::<Option<Vec<T>>>(page["events"].take()).unwrap().unwrap_or_default(),
            );
            since = page["next"].as_u64().unwrap_or(since);
            if page["more"] != true {
                return (all, since);
            }
        }
    }

    /// Newest first.
    pub async fn deliveries(&self, tenant: usize, filter: &str) -> Vec<Delivery> {
        let (mut all, mut before) = (Vec::new(), String::new());
        loop {
            let mut page = self.get(tenant, &format!("deliveries?limit=100{filter}{before}")).await.body;
            all.extend(
                serde_json::from_value::<Option<Vec<_>>>(page["items"].take()).unwrap().unwrap_or_default(),
            );
            let Some(next) = page["next"].as_str() else { return all };
            before = format!("&before={next}");
        }
    }

    /// Finds where the request's delivery is stored, if a call of its invocation went wrong: that is what
    /// the API reads to show the delivery, and not to show its webhook.
    pub async fn find_record(&self, webhook: usize, request: usize) {
        let (tenant, id) = {
            let ledger = self.world().ledger.lock();
            let webhook = &ledger.webhooks[webhook];
            if !ledger.trouble.lacks_record_of(&webhook.requests[request]) {
                return;
            }
            (webhook.tenant, webhook.requests[request].delivery.clone())
        };
        let shared = self.keys_read_for(tenant, &format!("webhooks/w{webhook}")).await;
        let mut keys = self.keys_read_for(tenant, &format!("deliveries/{id}")).await;
        keys.retain(|key| !shared.contains(key));
        self.world().ledger.lock().trouble.records.insert(id, keys);
    }

    async fn keys_read_for(&self, tenant: usize, path: &str) -> Vec<Key> {
        let read = self.instance.keys_read.as_ref().unwrap();
        read.lock().clear();
        // Left to itself, the runtime might let another of the observer's calls in between.
        tokio::task::unconstrained(self.get(tenant, path)).await;
        std::mem::take(&mut read.lock())
    }
}

//! One running Hookwell, with a receiver beside it.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use hookwell_delivery::{Limits, Scheduler, Worker};
use hookwell_local::{FixedAdminKey, MasterKey};
use hookwell_shared::egress::Egress;
use hookwell_shared::ports::{System, Unused};
use hookwell_shared::{App, Ports, Settings};
use hookwell_stream::Streams;
use serde_json::{Value, json};

use crate::back_end::{self, BackEnd, Kind};
use crate::logs::Logs;
use crate::sockets::Gateway;
use crate::taps::{EgressTap, TableTap};
use crate::{ADMIN_KEY, Client, Customers, Receiver, VirtualClock, merged, shut_port};

/// In real time. It only turns a hang into a failure.
const SCENARIO_TIMEOUT: Duration = Duration::from_secs(300);

/// Runs a scenario, then fails it if it leaves work behind or logged an error that it did not expect.
pub fn run(kind: Kind, scenario: fn(&mut World) -> LocalBoxFuture<'_, ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let mut world = World::start(kind).await;
        let checked = async {
            scenario(&mut world).await;
            world.settle().await;
            // Alarms that have been replaced are still on their way, and must lead to nothing.
            let requests = world.receiver.total();
            world.drain().await;
            assert_eq!(world.receiver.total(), requests, "a request was left over");
            assert!(world.errors_expected || world.logs.errors().is_empty(), "an error was logged");
        };
        tokio::time::timeout(SCENARIO_TIMEOUT, checked).await.expect("the scenario hangs");
    });
}

pub struct World {
    /// The admin key, on the tenant `acme`.
    pub api: Client,
    pub clock: Arc<VirtualClock>,
    pub receiver: Receiver,
    pub customers: Arc<Customers>,
    pub gateway: Arc<Gateway>,
    pub table: Arc<TableTap>,
    pub egress: Arc<EgressTap>,
    pub streams: Streams,
    pub logs: Logs,
    /// Set by a scenario that breaks something on purpose.
    pub errors_expected: bool,
    pub(crate) back_end: Box<dyn BackEnd>,
    pub(crate) fanout: Arc<App>,
    pub(crate) delivery: Arc<App>,
    pub(crate) ingest: Arc<App>,
    pub(crate) workers: Vec<Worker>,
    pub(crate) batches_worked: Cell<usize>,
    pub(crate) messages_taken: Cell<usize>,
    kind: Kind,
    ports: Ports,
    settings: Settings,
}

/// A webhook that points at the world's receiver. Its path there is `/` and its id.
pub struct Hook {
    pub id: String,
    pub path: String,
    /// Generated or supplied; empty for a key pair.
    pub secret: String,
}

impl Hook {
    /// Its API path, with `rest` after it.
    pub fn route(&self, rest: &str) -> String {
        format!("webhooks/{}{rest}", self.id)
    }
}

struct Functions {
    api: Arc<App>,
    fanout: Arc<App>,
    delivery: Arc<App>,
    stream: Arc<App>,
    ingest: Arc<App>,
}

impl Functions {
    /// Embedded, all share one `App`. On AWS each has its own caches, and only the ports of its role.
    fn start(kind: Kind, ports: &Ports, settings: &Settings) -> Self {
        let app = |ports: Ports| App::new(ports, settings.clone());
        if kind == Kind::Embedded {
            let one = app(ports.clone());
            return Self {
                api: one.clone(),
                fanout: one.clone(),
                delivery: one.clone(),
                ingest: one.clone(),
                stream: one,
            };
        }
        let unused = Arc::new(Unused);
        Self {
            api: app(Ports { queue: unused.clone(), ..ports.clone() }),
            fanout: app(Ports { keys: unused.clone(), admin_key: unused.clone(), ..ports.clone() }),
            delivery: app(Ports { admin_key: unused.clone(), ..ports.clone() }),
            ingest: app(Ports {
                queue: unused.clone(),
                keys: unused.clone(),
                admin_key: unused.clone(),
                ..ports.clone()
            }),
            stream: app(Ports { keys: unused, ..ports.clone() }),
        }
    }
}

impl World {
    async fn start(kind: Kind) -> Self {
        let logs = Logs::capture();
        let clock = Arc::new(VirtualClock::default());
        let back_end = back_end::start(kind, clock.clone()).await;
        let table = Arc::new(TableTap::new(back_end.table(), clock.clone()));
        let customers = Arc::new(Customers::default());
        let ports = Ports {
            table: table.clone(),
            queue: back_end.queue(),
            keys: Arc::new(MasterKey::new("the master key of the scenarios, also in place of KMS").unwrap()),
            admin_key: Arc::new(FixedAdminKey::new(ADMIN_KEY).unwrap()),
            clock: clock.clone(),
            random: Arc::new(System),
            customer_aws: Some(customers.clone()),
        };
        let mut settings = Settings::default();
        settings.address_policy.allowed = vec!["127.0.0.0/8".parse().unwrap(), "::1/128".parse().unwrap()];
        let egress = Arc::new(EgressTap::new(Egress::new(settings.address_policy.clone()), clock.clone()));
        let gateway = Arc::new(Gateway::default());
        let functions = Functions::start(kind, &ports, &settings);
        Self {
            api: Client::new(hookwell_api::router(functions.api)),
            receiver: Receiver::start(shut_port(), None, &clock),
            streams: Streams::new(functions.stream, gateway.clone()),
            workers: vec![Worker::new(functions.delivery.clone(), egress.clone())],
            fanout: functions.fanout,
            delivery: functions.delivery,
            ingest: functions.ingest,
            errors_expected: false,
            batches_worked: Cell::new(0),
            messages_taken: Cell::new(0),
            clock,
            customers,
            gateway,
            table,
            egress,
            logs,
            back_end,
            kind,
            ports,
            settings,
        }
    }

    /// Starts every function afresh on the same store, with changed settings.
    pub fn restart(&mut self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.settings);
        let functions = Functions::start(self.kind, &self.ports, &self.settings);
        self.egress =
            Arc::new(EgressTap::new(Egress::new(self.settings.address_policy.clone()), self.clock.clone()));
        self.api = Client::new(hookwell_api::router(functions.api));
        self.streams = Streams::new(functions.stream, self.gateway.clone());
        self.workers = vec![Worker::new(functions.delivery.clone(), self.egress.clone())];
        (self.fanout, self.delivery, self.ingest) = (functions.fanout, functions.delivery, functions.ingest);
    }

    pub fn restart_with_master_key(&mut self, key: &str) {
        self.ports.keys = Arc::new(MasterKey::new(key).unwrap());
        self.restart(|_| ());
    }

    /// Another instance of the API, which shares only the store.
    pub fn another_api(&self) -> Client {
        Client::new(hookwell_api::router(Functions::start(self.kind, &self.ports, &self.settings).api))
    }

    /// More instances of the delivery function. Batches go to each in turn.
    pub fn add_workers(&mut self, count: usize) {
        for _ in 0..count {
            let app = Functions::start(self.kind, &self.ports, &self.settings).delivery;
            self.workers.push(Worker::new(app, self.egress.clone()));
        }
    }

    /// Replaces the workers with one whose runners and jobs wait for this.
    pub fn schedule_with(&mut self, scheduler: impl Scheduler + 'static) {
        let app = Functions::start(self.kind, &self.ports, &self.settings).delivery;
        self.workers =
            vec![Worker::sharing(app, self.egress.clone(), Limits::default(), Box::new(scheduler))];
    }

    /// Creates a webhook of the tenant `acme`.
    pub async fn hook(&self, id: &str, fields: Value) -> Hook {
        self.hook_of(&self.api, id, fields).await
    }

    pub async fn hook_of(&self, tenant: &Client, id: &str, fields: Value) -> Hook {
        let path = format!("/{id}");
        let request = merged(json!({ "url": self.receiver.url(&path) }), fields);
        let answer = tenant.put(&format!("webhooks/{id}"), request.clone()).await.is(201);
        let secret = request["secret"].as_str().or(answer["secret"].as_str()).unwrap_or_default();
        Hook { id: id.into(), path, secret: secret.into() }
    }

    /// The `data` of each event of this name in `_ops`.
    pub async fn news(&self, event: &str) -> Vec<Value> {
        let log = self.api.tenant("_ops").log().await;
        log.iter().filter(|entry| entry["event"] == event).map(|entry| entry["data"].clone()).collect()
    }

    /// Connects to the stream of `acme`, and subscribes.
    pub async fn subscribe(&self, connection: &str, token: &str, since: u64) {
        self.streams.connect(connection, Some("acme"), None, Some(token)).await.unwrap();
        let request = json!({ "type": "subscribe", "since": since });
        self.streams.message(connection, &request.to_string()).await.unwrap();
    }
}

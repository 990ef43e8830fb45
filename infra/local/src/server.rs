//! Starting and stopping.

use std::error::Error;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, anyhow, bail};
use hookwell_delivery::{Limits, Worker};
use hookwell_shared::egress::{AwsEgress, Egress};
use hookwell_shared::ports::{Clock, CustomerAws, System};
use hookwell_shared::store::profiles;
use hookwell_shared::{App, Ports, Settings};
use hookwell_stream::Streams;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::dispatcher::Dispatcher;
use crate::folder::DataFolder;
use crate::http::{self, OpenSockets};
use crate::keys::{FixedAdminKey, WrongMasterKey};
use crate::scheduler::RoundRobin;
use crate::stopping::Stopping;
use crate::store::Store;

/// Inside the 30 s that Kubernetes and ECS allow by default.
const DRAIN: Duration = Duration::from_secs(20);
const WANTED_DESCRIPTORS: u64 = 65_536;
/// What requests to receivers may hold, which keeps the whole process under 250 MB.
const REQUESTS_BYTES: usize = 128 << 20;

pub struct Options {
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    /// Without one, the key is read from the data folder, or generated there.
    pub admin_key: Option<String>,
    /// Whether to look for AWS credentials, and send to customers' queues, topics and buses with them.
    pub aws_destinations: bool,
    pub settings: Settings,
}

/// Serves and delivers from `start` on. Dropping it stops it without draining.
pub struct Server {
    address: SocketAddr,
    admin_key: Arc<FixedAdminKey>,
    stop: watch::Sender<bool>,
    worker: Worker,
    tasks: JoinSet<()>,
    store: Store,
    _folder: DataFolder,
}

impl Server {
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let Options { listen, data_dir, admin_key, aws_destinations, settings } = options;
        let customer_aws = if aws_destinations { Some(customer_aws().await?) } else { None };
        let folder = DataFolder::lock(&data_dir)?;
        let listener = http::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        let address = listener.local_addr()?;
        let admin_key = Arc::new(folder.admin_key(admin_key.as_deref())?);
        let (master_key, key_source) = folder.master_key()?;
        let store = Store::open(&folder.store_file(), Arc::new(System))?;
        let ports = Ports { customer_aws, ..store.ports(master_key, admin_key.clone()) };
        let app = App::new(ports, Settings { sole_process_since: System.now(), ..settings });
        app.check_store().await.map_err(|error| refusal(error, &key_source))?;
        if let Some(name) = &app.settings.default_profile {
            profiles::chosen(&app, name).await.map_err(|error| anyhow!("the default {error}"))?;
        }

        // Callers and WebSockets get a fifth each, and requests to receivers two. The rest is for idle
        // connections to receivers, name lookups and the store.
        let descriptors =
            rlimit::increase_nofile_limit(WANTED_DESCRIPTORS).context("cannot raise the open file limit")?;
        let connections = descriptors.min(WANTED_DESCRIPTORS) as usize / 5;
        let limits = Limits { requests: (2 * connections).max(1), bytes: REQUESTS_BYTES };

        let (stop, stopping) = Stopping::new();
        let sockets = Arc::new(OpenSockets::new(connections));
        let streams = Arc::new(Streams::new(app.clone(), sockets.clone()));
        let egress = Egress::new(app.settings.address_policy.clone());
        let worker =
            Worker::sharing(app.clone(), Arc::new(egress), limits, Box::new(RoundRobin::new(store.clone())));
        let dispatcher = Dispatcher::new(app.clone(), store.clone(), worker.clone(), streams.clone());
        let mut tasks = JoinSet::new();
        for _ in 0..thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)) {
            tasks.spawn(dispatcher.clone().run_queue(stopping.clone()));
        }
        tasks.spawn(dispatcher.clone().run_feed(stopping.clone()));
        tasks.spawn(dispatcher.run_sweeps(stopping.clone()));
        let site = http::Site::new(app, store.clone(), streams, sockets, stopping);
        tasks.spawn(site.serve(listener, connections));
        Ok(Self { address, admin_key, stop, worker, tasks, store, _folder: folder })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn admin_key(&self) -> &str {
        self.admin_key.text()
    }

    /// Waits for `shutdown`, then lets requests and attempts that are under way end. All other work
    /// is in the store, for the next start.
    pub async fn run_until(mut self, shutdown: impl Future) -> anyhow::Result<()> {
        tokio::select! {
            _ = shutdown => {}
            Some(ended) = self.tasks.join_next() => bail!("a part of the server stopped: {ended:?}"),
        }
        self.worker.stop();
        tracing::info!("draining");
        self.stop.send_replace(true);
        if timeout(DRAIN, async { while self.tasks.join_next().await.is_some() {} }).await.is_err() {
            tracing::warn!("attempts that are still under way will be made again after the next start");
            self.tasks.shutdown().await;
        }
        Ok(())
    }
}

impl Drop for Server {
    /// Nothing may write once the folder's lock is gone.
    fn drop(&mut self) {
        self.tasks.abort_all();
        self.store.close();
    }
}

async fn customer_aws() -> anyhow::Result<Arc<dyn CustomerAws>> {
    let egress = AwsEgress::from_environment().await;
    egress.own_account().await.context("destinations in AWS need credentials and AWS_REGION")?;
    Ok(Arc::new(egress))
}

fn refusal(error: hookwell_shared::Error, key_source: &str) -> anyhow::Error {
    let mut causes = iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    if causes.any(|cause| cause.is::<WrongMasterKey>()) {
        anyhow!("wrong master key in {key_source}: {WrongMasterKey}")
    } else {
        anyhow!("cannot use the store: {}", error.chain())
    }
}

/// Ends at SIGTERM or SIGINT. The signals are caught from this call on, not from the first poll.
pub fn shutdown_signal() -> impl Future<Output = ()> + Send {
    let catch = |kind| signal(kind).expect("SIGTERM and SIGINT can be caught");
    let (mut terminate, mut interrupt) = (catch(SignalKind::terminate()), catch(SignalKind::interrupt()));
    async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

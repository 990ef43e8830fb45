//! The server under load: a `hookwell serve` that the benchmark starts, or a running Svix.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use bench_common::http::Client;
use bench_common::process::Process;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::{Options, receiver};

enum Kind {
    Hookwell { process: Process, _child: Box<Child>, _folder: TempDir },
    Svix { pids: Vec<u32> },
}

pub struct Sender {
    pub address: SocketAddr,
    pub key: String,
    kind: Kind,
}

impl Sender {
    /// Starts a server on an empty data folder, with its log going to a file beside it.
    pub async fn hookwell(options: &Options) -> Result<Self> {
        fs::create_dir_all(&options.work_dir)?;
        let folder = tempfile::tempdir_in(&options.work_dir)?;
        let roots = folder.path().join("roots.pem");
        fs::write(&roots, receiver::CERTIFICATE.cert.pem())?;
        let key = "benchmark-admin-key-0123456789abcdef".to_owned();
        let log = options.work_dir.join("serve.log");
        let mut child = Command::new(&options.hookwell)
            .args(["serve", "--listen", "127.0.0.1:0", "--allow-net", "127.0.0.1/32", "--data-dir"])
            .arg(folder.path().join("data"))
            .env("HOOKWELL_ADMIN_KEY", &key)
            .env("SSL_CERT_FILE", roots)
            .stdout(Stdio::piped())
            .stderr(File::create(&log)?)
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("starting {}", options.hookwell.display()))?;
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().context("no stdout")?).read_line(&mut line).await?;
        let address = line.trim().strip_prefix("listening on http://");
        let address =
            address.with_context(|| format!("the server did not start; see {}", log.display()))?.parse()?;
        let process = Process(child.id().context("the server ended")?);
        Ok(Self { address, key, kind: Kind::Hookwell { process, _child: Box::new(child), _folder: folder } })
    }

    /// The Svix server that the options name, if any.
    pub fn svix(options: &Options) -> Result<Option<Self>> {
        let (Some(url), Some(key)) = (&options.svix_url, options.svix_token.clone()) else { return Ok(None) };
        let address = *url.socket_addrs(|| None)?.first().context("--svix-url has no address")?;
        Ok(Some(Self { address, key, kind: Kind::Svix { pids: options.svix_pids.clone() } }))
    }

    pub async fn connect(&self) -> Result<Client> {
        let headers = format!("authorization: Bearer {}\r\ncontent-type: application/json\r\n", self.key);
        Client::connect(self.address, &headers).await
    }

    /// Makes a tenant, and returns the paths at which it takes webhooks and events.
    pub async fn add_tenant(&self, client: &mut Client, name: &str) -> Result<(String, String)> {
        Ok(match self.kind {
            Kind::Hookwell { .. } => {
                (format!("/v1/tenants/{name}/webhooks"), format!("/v1/tenants/{name}/events"))
            }
            Kind::Svix { .. } => {
                let app = client.call("POST", "/api/v1/app", &json!({ "name": name })).await?.json()?;
                let id = app["id"].as_str().context("Svix gave the application no id")?;
                (format!("/api/v1/app/{id}/endpoint"), format!("/api/v1/app/{id}/msg?with_content=false"))
            }
        })
    }

    pub fn event(&self, name: &str, data: &str) -> String {
        match self.kind {
            Kind::Hookwell { .. } => format!(r#"{{"event":"{name}","data":{data}}}"#),
            Kind::Svix { .. } => format!(r#"{{"eventType":"{name}","payload":{data}}}"#),
        }
    }

    /// So far. Zero for a Svix whose processes were not named.
    pub fn cpu(&self) -> Result<Duration> {
        match &self.kind {
            Kind::Hookwell { process, .. } => process.cpu(),
            Kind::Svix { pids } => Ok(Process::families(pids)?.iter().filter_map(|one| one.cpu().ok()).sum()),
        }
    }

    /// Hookwell's peak so far. For Svix and its databases, which share pages, what they hold now.
    pub fn megabytes(&self) -> Result<f64> {
        match &self.kind {
            Kind::Hookwell { process, .. } => process.peak_resident_megabytes(),
            Kind::Svix { pids } => {
                Ok(Process::families(pids)?.iter().filter_map(|one| one.proportional_megabytes().ok()).sum())
            }
        }
    }

    /// Waits until Hookwell has started every delivery or put it in a backlog. Unlike `settle`, this ends
    /// while runners are looking after requests that hang.
    pub async fn take_in_all(&self) -> Result<()> {
        let mut client = self.connect().await?;
        let empty = ["hookwell_fanout_backlog 0", r#"hookwell_queue_waiting{lane="first"} 0"#];
        for _ in 0..6000 {
            let metrics = client.call("GET", "/metrics", &Value::Null).await?.body;
            if String::from_utf8_lossy(&metrics).lines().filter(|line| empty.contains(line)).count() == 2 {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        anyhow::bail!("first attempts were still queued after ten minutes")
    }

    /// Waits until work in the background has ended, which shows as half a second of little CPU.
    pub async fn settle(&self) -> Result<()> {
        for _ in 0..600 {
            let before = self.cpu()?;
            tokio::time::sleep(Duration::from_millis(500)).await;
            if self.cpu()?.saturating_sub(before) <= Duration::from_millis(20) {
                return Ok(());
            }
        }
        anyhow::bail!("the server stayed busy for five minutes without load")
    }
}

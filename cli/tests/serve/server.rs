//! The server process, and a client for it.

use std::path::Path;
use std::process::{ExitStatus, Stdio};

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::PATIENCE;

pub const KEY: &str = "admin-key-for-tests";

pub fn serve(folder: &Path) -> Command {
    serve_after("true", folder)
}

/// Runs a shell command first, in the process that becomes the server.
pub fn serve_after(preparation: &str, folder: &Path) -> Command {
    let binary = std::env::var("HOOKWELL_BINARY").unwrap_or(env!("CARGO_BIN_EXE_hookwell").into());
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{preparation} && exec \"$@\""), "sh", &binary]);
    command
        .args(["serve", "--listen", "127.0.0.1:0", "--allow-net", "127.0.0.0/8", "--data-dir"])
        .arg(folder);
    command.env("HOOKWELL_ADMIN_KEY", KEY).env_remove("HOOKWELL_MASTER_KEY");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

/// What a server that must not start says.
pub async fn refusal(command: &mut Command) -> String {
    let output = timeout(PATIENCE, command.output()).await.expect("the server started").unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stdout.is_empty(), "it claimed to listen");
    String::from_utf8(output.stderr).unwrap()
}

pub struct Server {
    child: Child,
    log: JoinHandle<String>,
    pub api: Api,
}

impl Server {
    pub async fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let mut stderr = child.stderr.take().unwrap();
        let log = tokio::spawn(async move {
            let mut log = String::new();
            stderr.read_to_string(&mut log).await.unwrap();
            log
        });
        let mut stdout = BufReader::new(child.stdout.take().unwrap()).lines();
        let Some(line) = timeout(PATIENCE, stdout.next_line()).await.unwrap().unwrap() else {
            panic!("the server did not start: {}", log.await.unwrap());
        };
        tokio::spawn(async move { while let Ok(Some(_)) = stdout.next_line().await {} });
        let address = line.strip_prefix("listening on http://").unwrap().to_string();
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
        Self { child, log, api: Api { address, key: KEY.into(), client } }
    }

    pub fn id(&self) -> String {
        self.child.id().unwrap().to_string()
    }

    pub async fn kill(mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "it had ended by itself");
        self.child.kill().await.unwrap();
    }

    pub async fn terminate(&self) {
        assert!(
            Command::new("sh").args(["-c", "kill -TERM $0", &self.id()]).status().await.unwrap().success()
        );
    }

    pub async fn exit(mut self) -> (ExitStatus, String) {
        (timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap(), self.log.await.unwrap())
    }

    /// Stops it cleanly, and returns its log.
    pub async fn stop(self) -> String {
        self.terminate().await;
        let (status, log) = self.exit().await;
        assert!(status.success(), "{status}: {log}");
        log
    }

    #[cfg(target_os = "linux")]
    pub fn cpu_time(&self) -> std::time::Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
        // User and system time, in hundredths of a second.
        let ticks = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap());
        std::time::Duration::from_millis(10 * ticks.sum::<u64>())
    }

    /// The most memory that it has held, in megabytes.
    #[cfg(target_os = "linux")]
    pub fn peak_megabytes(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() / 1024
    }
}

#[derive(Clone)]
pub struct Api {
    pub address: String,
    pub key: String,
    pub client: reqwest::Client,
}

impl Api {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("http://{}{path}", self.address)).bearer_auth(&self.key)
    }

    pub async fn status(&self, path: &str) -> u16 {
        self.request(Method::GET, path).send().await.unwrap().status().as_u16()
    }

    pub async fn get(&self, path: &str) -> Value {
        self.request(Method::GET, path)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .json()
            .await
            .unwrap()
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        let response = self.request(Method::POST, path).json(&body).send().await.unwrap();
        let (status, body) = (response.status(), response.json().await.unwrap());
        assert!(status.is_success(), "{status}: {body}");
        body
    }

    pub async fn add_webhook(&self, tenant: &str, fields: Value) {
        self.post(&format!("/v1/tenants/{tenant}/webhooks"), fields).await;
    }

    pub fn publishing(&self, tenant: &str, id: &str, data: &str) -> RequestBuilder {
        let event = json!({ "event": "order.paid", "eventId": id, "data": data });
        self.request(Method::POST, &format!("/v1/tenants/{tenant}/events")).json(&event)
    }

    pub async fn publish(&self, tenant: &str, id: &str, data: &str) {
        assert_eq!(self.publishing(tenant, id, data).send().await.unwrap().status(), 202);
    }

    /// The ids in a tenant's log, oldest first.
    pub async fn logged(&self, tenant: &str) -> Vec<String> {
        let (mut ids, mut since) = (Vec::new(), 0);
        crate::eventually("the log is read to its end", async || {
            loop {
                let page = self.get(&format!("/v1/tenants/{tenant}/events?since={since}&limit=100")).await;
                let events = page["events"].as_array().unwrap();
                ids.extend(events.iter().map(|event| event["eventId"].as_str().unwrap().to_string()));
                since = page["next"].as_u64().unwrap();
                if events.is_empty() {
                    return since >= page["latest"].as_u64().unwrap();
                }
            }
        })
        .await;
        ids
    }

    /// One sample of `/metrics`, by its name after `hookwell_`.
    pub async fn metric(&self, name: &str) -> usize {
        let page = self.request(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap();
        let sample = page.lines().find_map(|line| line.strip_prefix(&format!("hookwell_{name} ")));
        sample.unwrap_or_else(|| panic!("no {name} in {page}")).parse().unwrap()
    }
}

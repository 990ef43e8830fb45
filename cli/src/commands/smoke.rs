//! `hookwell smoke`: one event through every part of a server, in a tenant made for the purpose.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use url::Url;

use crate::api::{Api, Entry, Object, last_result, new_id, wait_for};
use crate::input::values::seconds;
use crate::output;
use crate::session::Session;

const EVENT: &str = "hookwell.smoke";
/// Spelled so that anything that parses and rewrites it is found out.
const DATA: &str = r#"{"smoke": true, "price":2.50, "text":"\u00e9 é"}"#;

#[derive(Args)]
pub struct Smoke {
    /// A URL of yours that answers a POST with 2xx; it gets one request
    #[arg(long, aliases = ["receiver-url", "url"], value_name = "URL")]
    receiver: String,
    /// Check the live stream too: the stack's StreamUrl, or ws://ADDRESS/v1/ws
    #[arg(long, value_name = "URL")]
    stream_url: Option<Url>,
    /// How long to wait for the delivery, and for the stream
    #[arg(long, default_value = "60s", value_name = "DURATION", value_parser = seconds)]
    timeout: u64,
}

/// Reports each stage as it ends.
struct Stages {
    json: bool,
}

impl Stages {
    async fn run<T>(&self, name: &str, stage: impl Future<Output = Result<T>>) -> Result<T> {
        let started = Instant::now();
        let outcome = stage.await;
        let (ok, ms) = (outcome.is_ok(), started.elapsed().as_millis() as u64);
        // The exit status is the verdict, so a closed pipe must not end the check.
        let _ = if self.json {
            output::json(&json!({ "stage": name, "ok": ok, "ms": ms }).to_string())
        } else {
            output::line(format_args!("{:<6} {name:<10} {ms:>6} ms", if ok { "ok" } else { "FAILED" }))
        };
        outcome.with_context(|| format!("stage {name} failed"))
    }
}

impl Smoke {
    pub async fn run(self, session: &Session) -> Result<()> {
        let stages = Stages { json: session.json };
        stages.run("connect", session.api.health().get().send()).await?;
        stages.run("credential", check_admin(&session.api)).await?;

        let id = format!("smoke-{}", new_id());
        let tenant = session.api.tenant(&id);
        let checked = self.exercise(&stages, &tenant, &id).await;
        let erased = stages.run("clean-up", tenant.delete().send()).await;
        if erased.is_err() {
            output::note(format_args!("`hookwell tenants delete {id} --yes` removes what is left"));
        }
        checked.and(erased.map(drop))
    }

    async fn exercise(&self, stages: &Stages, tenant: &Api, id: &str) -> Result<()> {
        let webhook =
            json!({ "url": self.receiver.trim(), "events": [EVENT], "retry": { "delaysSeconds": [] } });
        stages.run("register", tenant.at(["webhooks", "smoke"]).put(&webhook).send()).await?;
        let seq = stages.run("publish", publish(tenant)).await?;
        stages.run("read", read(tenant, seq)).await?;
        let delivery = stages.run("dispatch", self.await_attempt(tenant)).await?;
        let accepted = async {
            ensure!(delivery.text("status") == "delivered", "{}", last_result(&delivery));
            Ok(())
        };
        stages.run("receiver", accepted).await?;
        match &self.stream_url {
            Some(url) => stages.run("stream", self.await_frame(url, tenant, id, seq)).await?,
            None => output::note("The live stream is not checked without --stream-url."),
        }
        Ok(())
    }

    async fn await_attempt(&self, tenant: &Api) -> Result<Object> {
        let deliveries = tenant.at(["webhooks", "smoke", "deliveries"]).get();
        let ended =
            async || Ok(deliveries.all().await?.into_iter().find(|it| it.text("status") != "pending"));
        wait_for(Duration::from_secs(self.timeout), ended).await?.with_context(|| {
            format!(
                "the event is stored, but no attempt ended within {} s; look at the table's stream, the queues, \
                 and the logs of fanout and delivery",
                self.timeout
            )
        })
    }

    async fn await_frame(&self, url: &Url, tenant: &Api, id: &str, seq: u64) -> Result<()> {
        // The admin key stays with the API; this other host gets a token that can read one event.
        let token = json!({ "scopes": ["read"], "expiresInSeconds": self.timeout + 60 });
        let token = tenant.at(["tokens"]).post(&token).object().await?.text("token");
        let mut url = url.clone();
        url.query_pairs_mut().append_pair("tenant", id);
        let mut request = url.as_str().into_client_request()?;
        request.headers_mut().insert("authorization", format!("Bearer {token}").parse()?);

        let replay = async {
            let (mut socket, _) =
                tokio_tungstenite::connect_async(request).await.context("cannot connect")?;
            socket.send(Message::text(json!({ "type": "subscribe", "since": 0 }).to_string())).await?;
            while let Some(message) = socket.next().await {
                let frame = serde_json::from_slice::<Value>(&message?.into_data());
                if frame.is_ok_and(|frame| frame["event"]["seq"] == seq) {
                    let _ = socket.close(None).await;
                    return Ok(());
                }
            }
            bail!("the connection closed before the event came")
        };
        let late = || format!("the event did not come within {} s; look at the log of stream", self.timeout);
        tokio::time::timeout(Duration::from_secs(self.timeout), replay).await.ok().with_context(late)?
    }
}

async fn check_admin(api: &Api) -> Result<()> {
    let kind = api.at(["me"]).get().object().await?.text("kind");
    ensure!(
        kind == "admin",
        "this is a {kind}; the check makes and erases a tenant, so it needs the admin key"
    );
    Ok(())
}

async fn publish(tenant: &Api) -> Result<u64> {
    let data: &serde_json::value::RawValue = serde_json::from_str(DATA)?;
    let event = Object::default().with("event", Some(EVENT)).with("data", Some(data));
    let request = tenant.at(["events"]).post(&event.with("eventId", Some(new_id())));
    let seq = request.object().await?.get("seq");
    ensure!(request.object().await?.get("seq") == seq, "a repeat of one eventId made a second event");
    seq.context("the answer has no seq")
}

async fn read(tenant: &Api, seq: u64) -> Result<()> {
    let answer = tenant.at(["events", &seq.to_string()]).get().send().await?;
    let data = answer.parse::<Entry>()?.data.get();
    ensure!(data == DATA, "the payload {DATA} came back as {data}");
    Ok(())
}

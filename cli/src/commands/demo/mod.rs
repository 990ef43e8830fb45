//! `hookwell demo`: a real server on a temporary folder, and a short tour of it.

mod receiver;

use std::net::SocketAddr;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hookwell_local::{Options, Server, shutdown_signal};
use hookwell_shared::Settings;
use hookwell_shared::domain::address::AddressPolicy;
use serde_json::{Value, json};

use super::serve::{listen_address, run_until};
use crate::api::{Api, Object, last_result, wait_for};
use crate::output::{self, count};
use receiver::Receiver;

const TENANT: &str = "acme";
const RETRY_DELAYS: [u32; 3] = [2, 10, 60];
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Demo {
    /// Exit after the retry, rather than staying up
    #[arg(long)]
    once: bool,
    /// Where the server listens; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:0", value_name = "ADDRESS", value_parser = listen_address)]
    listen: SocketAddr,
}

impl Demo {
    pub async fn run(self) -> Result<()> {
        let mut stop = Box::pin(shutdown_signal());
        let folder = tempfile::Builder::new().prefix("hookwell-demo-").tempdir();
        let folder = folder.context("cannot make a temporary folder; check TMPDIR")?;
        let address_policy = AddressPolicy { allowed: vec!["127.0.0.1/32".parse()?], reserved_port: None };
        let settings = Settings { address_policy, ..Settings::default() };
        let options = Options {
            listen: self.listen,
            data_dir: folder.path().into(),
            admin_key: None,
            aws_destinations: false,
            settings,
        };
        let server = Server::start(options).await?;
        let api = Api::new(format!("http://{}", server.address()).parse()?, Some(server.admin_key()))?;

        tokio::select! {
            shown = tour(&api) => shown?,
            () = &mut stop => return Ok(()),
        }
        if self.once {
            return run_until(server, async {}).await;
        }
        suggest(&api, server.admin_key())?;
        run_until(server, stop).await
    }
}

async fn tour(api: &Api) -> Result<()> {
    let tenant = api.tenant(TENANT);
    let (receiver, url) = Receiver::start().await?;
    let webhook =
        json!({ "url": url, "name": "Sample receiver", "retry": { "delaysSeconds": RETRY_DELAYS } });
    let webhook = tenant.at(["webhooks"]).post(&webhook).object().await?;
    receiver.secret.get_or_init(|| webhook.text("secret"));
    let link = tenant.at(["portal-links"]).post(&Object::default()).object().await?;
    output::lines([
        format!("Hookwell is running at {}, on a temporary folder.", api.server()),
        format!("Tenant {TENANT} has a webhook to a sample receiver at {url}"),
        format!("Its portal: {}", link.text("url")),
    ])?;

    output::lines(["", "Publishing invoice.paid"])?;
    let invoice = json!({ "invoice": "in_1042", "amount": 4200, "currency": "eur" });
    deliver(api, "invoice.paid", "An invoice was paid in full.", invoice, 1).await?;

    output::lines(["", "Publishing order.shipped, which the receiver will fail once"])?;
    receiver.fail_next.store(true, Ordering::Relaxed);
    let order = json!({ "order": "or_2077", "parcels": 2 });
    deliver(api, "order.shipped", "An order left the warehouse.", order, 2).await
}

/// Publishes an event, and follows its delivery in the server's own records.
async fn deliver(api: &Api, event: &str, description: &str, data: Value, attempts: u32) -> Result<()> {
    let kind = json!({ "description": description, "example": data });
    api.at(["events", "catalog", event]).put(&kind).send().await?;
    let tenant = api.tenant(TENANT);
    let published = tenant.at(["events"]).post(&json!({ "event": event, "data": data })).object().await?;
    let deliveries = tenant.at(["deliveries"]).get().query("eventId", Some(published.text("eventId")));

    let mut seen = 0;
    loop {
        let advanced = |delivery: &Object| delivery.get::<u32>("attempts") > Some(seen);
        let delivery =
            wait_for(PATIENCE, async || Ok(deliveries.all().await?.into_iter().find(advanced))).await?;
        let delivery = delivery.with_context(|| format!("{event} was not attempted in time"))?;
        seen = delivery.get("attempts").unwrap_or(attempts);
        if delivery.text("status") == "delivered" {
            return output::line(format_args!("  hookwell: delivered after {}", count(seen, "attempt")));
        }
        ensure!(seen < attempts, "{event} was not delivered: {}", last_result(&delivery));
        output::line(format_args!(
            "  hookwell: attempt {seen} failed, retry in about {} s",
            RETRY_DELAYS[0]
        ))?;
    }
}

fn suggest(api: &Api, key: &str) -> Result<()> {
    let curl = format!("  curl -H 'Authorization: Bearer {key}' {}/v1/tenants/{TENANT}", api.server());
    output::lines([
        "",
        "Try, in another terminal:",
        &format!(r#"{curl}/events -d '{{"event":"invoice.paid","data":{{"invoice":"in_1043"}}}}'"#),
        &format!("{curl}/deliveries"),
        &format!("{curl}/events"),
        "",
        "Or with this command line:",
        &format!("  export HOOKWELL_URL={} HOOKWELL_KEY={key} HOOKWELL_TENANT={TENANT}", api.server()),
        "  hookwell webhooks deliveries",
        "",
        "Ctrl-C stops the demo and deletes its data.",
    ])
}

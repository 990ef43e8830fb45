//! Looking at deliveries, and causing more.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;

use super::Which;
use crate::api::{Answer, Api, Object, last_result, wait_for};
use crate::input::json_argument;
use crate::input::values::{Position, position};
use crate::output;
use crate::project::Project;
use crate::session::{Paging, Session};

/// The longest attempt, and time to queue it.
const TEST_PATIENCE: Duration = Duration::from_secs(45);

#[derive(Args)]
pub struct List {
    /// The webhook's id [default: the one in .hookwell.json, else all of the tenant's]
    webhook: Option<String>,
    /// All of the tenant's webhooks, whatever .hookwell.json says
    #[arg(long, conflicts_with = "webhook")]
    all_webhooks: bool,
    /// Only those with this status
    #[arg(long, value_parser = ["pending", "delivered", "failed"])]
    status: Option<String>,
    /// Only those of this event
    #[arg(long, value_name = "ID")]
    event_id: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Args)]
pub struct Test {
    #[command(flatten)]
    which: Which,
    /// The event's name [default: webhook.test]
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// The payload [default: the catalog's example, else {}]
    #[arg(long, value_name = "JSON|@FILE|-")]
    data: Option<String>,
    /// Return once the test is queued, as --json does
    #[arg(long)]
    no_wait: bool,
}

#[derive(Args)]
pub struct Recover {
    #[command(flatten)]
    which: Which,
    /// Start after this seq, time, day, or duration ago such as 6h
    #[arg(long, value_name = "SEQ|TIME", value_parser = position)]
    since: Position,
    /// Stop here [default: the end of the log]
    #[arg(long, value_name = "SEQ|TIME", value_parser = position)]
    until: Option<Position>,
}

impl List {
    pub async fn run(self, session: &Session) -> Result<()> {
        let tenant = session.tenant_id().await?;
        let webhook = match self.webhook {
            None if !self.all_webhooks => {
                let project =
                    Project::load()?.filter(|project| project.is_for(session.api.server(), &tenant));
                project.map(|project| project.webhook_id)
            }
            named => named,
        };
        let mut columns = vec![
            ("ID", "id"),
            ("SEQ", "seq"),
            ("EVENT", "event"),
            ("STATUS", "status"),
            ("ATTEMPTS", "attempts"),
            ("CODE", "lastStatusCode"),
            ("CREATED", "createdAt"),
            ("ERROR", "lastError"),
        ];
        let tenant = session.api.tenant(&tenant);
        match &webhook {
            // An empty list would hide a mistyped id.
            Some(id) => drop(tenant.at(["webhooks", id]).get().send().await?),
            None => columns.insert(1, ("WEBHOOK", "webhookId")),
        }
        let request = tenant.at(["deliveries"]).get().query("webhookId", webhook);
        let request = request.query("status", self.status).query("eventId", self.event_id);
        session.list(request, self.paging, &columns, "No deliveries.").await
    }
}

impl Test {
    pub async fn run(self, session: &Session) -> Result<()> {
        let data = self.data.map(|data| json_argument("--data", &data)).transpose()?;
        let test = Object::default().with("event", self.event).with("data", data);
        let webhook = self.which.find(session).await?;
        let answer = webhook.api.at(["test"]).post(&test).send().await?;
        let id = delivery_id(&answer)?;
        if self.no_wait || session.json {
            return session.report(&answer, |_| output::line(format_args!("Queued test delivery {id}.")));
        }
        let request = webhook.tenant.at(["deliveries", &id]).get();
        let ended = async || Ok(Some(request.object().await?).filter(|it| it.text("status") != "pending"));
        let details = format!("`hookwell webhooks attempts {id}` shows more");
        let delivery = wait_for(TEST_PATIENCE, ended).await?;
        let delivery = delivery.with_context(|| format!("the test is still pending; {details}"))?;
        let result = last_result(&delivery);
        ensure!(delivery.text("status") == "delivered", "the test failed: {result}; {details}");
        output::line(format_args!("Test delivery {id} was delivered: {result}."))
    }
}

impl Recover {
    pub async fn run(self, session: &Session) -> Result<()> {
        let webhook = self.which.find(session).await?;
        let range = Object::default().with("since", Some(self.since)).with("until", self.until);
        let since = range.text("since");
        let done =
            format!("Recovering {} since {since}; `hookwell webhooks deliveries` shows how far.", webhook.id);
        session.confirm(webhook.api.at(["recover"]).post(&range), done).await
    }
}

pub async fn attempts(session: &Session, id: &str) -> Result<()> {
    session.report(&delivery(session, id).await?.get().send().await?, |mut delivery| {
        let attempts: Vec<Object> = delivery.get("attemptLog").unwrap_or_default();
        delivery.remove("attemptLog");
        output::fields(&delivery)?;
        for attempt in attempts {
            output::line("")?;
            output::fields(&attempt)?;
        }
        Ok(())
    })
}

pub async fn replay(session: &Session, id: &str) -> Result<()> {
    let answer = delivery(session, id).await?.at(["redeliver"]).post(&Object::default()).send().await?;
    session.report(&answer, |_| output::line(format_args!("Queued again as {}.", delivery_id(&answer)?)))
}

pub async fn cancel(session: &Session, id: &str) -> Result<()> {
    let request = delivery(session, id).await?.at(["cancel"]).post(&Object::default());
    session.confirm(request, format!("Cancelled {id}.")).await
}

async fn delivery(session: &Session, id: &str) -> Result<Api> {
    Ok(session.tenant().await?.at(["deliveries", id]))
}

fn delivery_id(answer: &Answer) -> Result<String> {
    #[derive(Deserialize)]
    struct Queued {
        delivery: Object,
    }
    Ok(answer.parse::<Queued>()?.delivery.text("id"))
}

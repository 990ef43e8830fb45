//! Looking at deliveries, and causing more.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;

use super::Which;
use crate::api::{Answer, Api, Object, last_result, wait_for};
use crate::input::json_argument;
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
    /// Only the failures whose event has not reached the webhook since
    #[arg(long)]
    unresolved: bool,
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

impl List {
    pub async fn run(self, session: &Session) -> Result<()> {
        let status = self.status.or(self.unresolved.then(|| "failed".to_owned()));
        ensure!(
            !self.unresolved || status.as_deref() == Some("failed"),
            "--unresolved lists failures, so leave out --status"
        );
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
            ("HELD BY", "heldBy"),
            ("ATTEMPTS", "attempts"),
            ("CODE", "lastStatusCode"),
            ("CREATED", "createdAt"),
            ("RESOLVED BY", "resolvedBy"),
            ("ERROR", "lastError"),
        ];
        let tenant = session.api.tenant(&tenant);
        match &webhook {
            // An empty list would hide a mistyped id.
            Some(id) => drop(tenant.at(["webhooks", id]).get().send().await?),
            None => columns.insert(1, ("WEBHOOK", "webhookId")),
        }
        let request = tenant.at(["deliveries"]).get().query("webhookId", webhook);
        let request = request.query("status", status).query("eventId", self.event_id);
        let request = request.query("resolved", self.unresolved.then_some(false));
        session.list(request, self.paging, &columns, "No deliveries.").await
    }
}

impl Test {
    pub async fn run(self, session: &Session) -> Result<()> {
        let data = self.data.map(|data| json_argument("--data", &data)).transpose()?;
        let test = Object::default().with("event", self.event).with("data", data);
        let webhook = self.which.find(session).await?;
        let answer = webhook.api.at(["test"]).post(&test).send().await?;
        let id = queued(&answer)?.text("id");
        if self.no_wait || session.json {
            return session.report(&answer, |_| output::line(format_args!("Queued test delivery {id}.")));
        }
        let request = webhook.tenant.at(["deliveries", &id]).get();
        let ended = async || Ok(Some(request.object().await?).filter(|it| it.text("status") != "pending"));
        let details = format!("`hookwell webhooks attempts {id}` shows more");
        let delivery = wait_for(TEST_PATIENCE, ended).await?;
        let delivery = delivery.with_context(|| format!("the test is still pending; {details}"))?;
        let result = last_result(&delivery);
        let cause = Some(delivery.text("lastError")).filter(|cause| !cause.is_empty());
        ensure!(
            delivery.text("status") == "delivered",
            "the test failed: {}; {details}",
            cause.as_ref().unwrap_or(&result)
        );
        output::line(format_args!("Test delivery {id} was delivered: {result}."))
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

pub async fn retry(session: &Session, id: &str) -> Result<()> {
    let status = delivery(session, id).await?.get().object().await?.text("status");
    ensure!(
        status == "pending",
        "this delivery has ended as {status}; `hookwell webhooks replay {id}` sends its event again"
    );
    replay(session, id).await
}

pub async fn replay(session: &Session, id: &str) -> Result<()> {
    let answer = delivery(session, id).await?.at(["redeliver"]).post(&Object::default()).send().await?;
    session.report(&answer, |_| {
        let queued = queued(&answer)?;
        let queued_id = queued.text("id");
        if !queued_id.eq_ignore_ascii_case(id.trim()) {
            output::line(format_args!("Queued again as {queued_id}."))?;
        } else if queued.get("underWay") == Some(true) {
            output::line(format_args!("A request for {queued_id} is already under way."))?;
        } else {
            output::line(format_args!("{queued_id} is due now."))?;
        }
        hold(&queued).map_or(Ok(()), |hold| output::line(format_args!("It waits {hold}.")))
    })
}

/// What a delivery that is due still waits for.
fn hold(delivery: &Object) -> Option<String> {
    Some(match (delivery.text("heldBy").as_str(), delivery.get::<String>("waitingFor")) {
        ("paused", _) => "until the webhook is resumed".to_owned(),
        ("order", Some(first)) => format!("behind {first}, since the webhook is ordered"),
        ("order", None) => "behind earlier events, since the webhook is ordered".to_owned(),
        ("rate_limit", _) => "for the webhook's rate limit, or the end of a 429's Retry-After".to_owned(),
        _ => return None,
    })
}

pub async fn cancel(session: &Session, id: &str) -> Result<()> {
    let answer = delivery(session, id).await?.at(["cancel"]).post(&Object::default()).send().await?;
    session.report(&answer, |delivery| match delivery.text("status").as_str() {
        "pending" => output::line(format_args!(
            "A request for {id} is under way. Unless that succeeds, the delivery is cancelled."
        )),
        _ => output::line(format_args!("Cancelled {id}.")),
    })
}

async fn delivery(session: &Session, id: &str) -> Result<Api> {
    Ok(session.tenant().await?.at(["deliveries", id]))
}

fn queued(answer: &Answer) -> Result<Object> {
    #[derive(Deserialize)]
    struct Queued {
        delivery: Object,
    }
    Ok(answer.parse::<Queued>()?.delivery)
}

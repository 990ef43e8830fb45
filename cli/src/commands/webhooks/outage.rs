//! Seeing a webhook through its receiver's outage: `pause`, `resume` and `recover`.

use anyhow::{Result, ensure};
use clap::Args;

use super::{Webhook, Which};
use crate::api::Object;
use crate::input::values::{Position, given_items, position};
use crate::job::{self, Waiting};
use crate::output::{self, count};
use crate::session::Session;

#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(Args)]
pub struct Recover {
    #[command(flatten)]
    which: Which,
    /// Start after this seq, time, day, or duration ago such as 6h, and take events that were never sent too
    #[arg(long, value_name = "SEQ|TIME", value_parser = position)]
    since: Option<Position>,
    /// Stop here [default: the end of the log]
    #[arg(long, value_name = "SEQ|TIME", value_parser = position)]
    until: Option<Position>,
    /// Only these event names or patterns, separated by commas
    #[arg(long, value_name = "PATTERNS")]
    events: Vec<String>,
    /// Count them and send nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn pause(session: &Session, which: Which) -> Result<()> {
    let Webhook { id, api, .. } = which.find(session).await?;
    let answer = api.patch(&Object::default().with("paused", Some(true))).send().await?;
    session.report(&answer, |webhook| {
        let meanwhile = match webhook.get("active") {
            Some(false) => "It is inactive too, so it misses events",
            _ => "Its events wait",
        };
        output::line(format_args!(
            "Paused {id}. {meanwhile} until `hookwell webhooks resume {id}` sends them."
        ))
    })
}

impl Resume {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Webhook { id, api, tenant, .. } = self.which.find(session).await?;
        let request = api.at(["resume"]).post(&Object::default());
        let done = |found| match found {
            0 => format!("Resumed {id}. It was owed nothing."),
            _ => format!("Resumed {id}: {}", sending(&id, found)),
        };
        job::run(session, request, &tenant, self.waiting.waits(), &format!("Resuming {id}"), done).await
    }
}

impl Recover {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { which, since, until, events, dry_run, waiting } = self;
        let events = given_items(&events);
        ensure!(events.as_ref().is_none_or(|events| !events.is_empty()), "--events names no event");
        let Webhook { id, api, tenant, .. } = which.find(session).await?;
        let is_paused = api.get().object().await?.get("paused") == Some(true);
        let unsent = if since.is_none() { " Events that were never sent need --since." } else { "" };
        let selection = Object::default().with("since", since).with("until", until).with("events", events);
        let request = api.at(["recover"]).post(&selection.with("dryRun", dry_run.then_some(true)));
        let done = |found| match (found, count(found, "delivery")) {
            (0, _) => format!("Found nothing to recover for {id}.{unsent}"),
            (_, found) if dry_run => format!("Would recover {found} for {id}. Nothing was sent."),
            (_, found) if is_paused => format!("Found {found}, to be sent once {id} is resumed."),
            _ => format!("Recovering {id}: {}", sending(&id, found)),
        };
        let doing = format!("{} {id}", if dry_run { "Counting what to recover for" } else { "Recovering" });
        job::run(session, request, &tenant, waiting.waits(), &doing, done).await
    }
}

/// A job ends once its deliveries are due, which is before they have arrived.
fn sending(id: &str, found: u64) -> String {
    format!("sending {}. `hookwell webhooks show {id}` shows how many still wait.", count(found, "delivery"))
}

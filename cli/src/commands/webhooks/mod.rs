//! `hookwell webhooks`.

mod deliveries;
mod export;
mod fields;
mod import;
mod manage;
mod outage;
mod receiver;
mod setup;
mod turns;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};

use crate::api::{Api, Object};
use crate::project::{self, Project};
use crate::session::{Paging, Session};

/// For an import or export.
const REQUESTS_IN_FLIGHT: usize = 16;

/// Fields that the API shows but does not set.
const READ_ONLY: [&str; 9] = [
    "state",
    "waiting",
    "oldestWaitingAt",
    "disabledReason",
    "secretSet",
    "publicKey",
    "failingSince",
    "createdAt",
    "updatedAt",
];

#[derive(Subcommand)]
pub enum Command {
    /// Create a webhook, print its secret once, and record it in .hookwell.json
    #[command(alias = "create")]
    Register(manage::Register),
    /// List the tenant's webhooks
    List(Paging),
    /// Show a webhook's settings and health
    Show(Which),
    /// Change a webhook; what is not named stays
    Update(manage::Update),
    /// Delete a webhook; its unfinished deliveries fail
    Delete(Which),
    /// Replace the secret and print the new one, once
    RotateSecret(manage::Rotate),
    /// Print the body that a template makes of an event
    Preview(setup::Preview),
    /// Print the IAM policies of a role that lets a webhook send to a queue, topic or bus
    AwsPolicies {
        #[arg(value_name = "ARN")]
        target: String,
    },
    /// Send one test request and report the answer
    Test(deliveries::Test),
    /// List deliveries, newest first
    Deliveries(deliveries::List),
    /// Show a delivery with each attempt and response
    Attempts { delivery: String },
    /// Make a pending delivery's next attempt now
    Retry { delivery: String },
    /// Send a delivery's event again; a pending one is retried instead
    #[command(alias = "redeliver")]
    Replay { delivery: String },
    /// Fail a pending delivery, which frees an ordered webhook
    Cancel { delivery: String },
    /// Hold a webhook's deliveries until it is resumed
    Pause(Which),
    /// End a pause or a disabling, and send all that the webhook is owed
    Resume(outage::Resume),
    /// Send now what waits for a retry, what failed and, with --since, what was never sent
    Recover(outage::Recover),
    /// Create or replace webhooks from a JSON or CSV file; a rerun makes no duplicates
    Import(import::Import),
    /// Write every tenant's webhooks as JSON Lines, without their secrets
    Export(export::Export),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Register(register) => register.run(session).await,
            Self::List(paging) => manage::list(session, paging).await,
            Self::Show(which) => session.show(which.find(session).await?.api.get()).await,
            Self::Update(update) => update.run(session).await,
            Self::Delete(which) => manage::delete(session, which).await,
            Self::RotateSecret(rotate) => rotate.run(session).await,
            Self::Preview(preview) => preview.run(session).await,
            Self::AwsPolicies { target } => setup::aws_policies(session, &target).await,
            Self::Test(test) => test.run(session).await,
            Self::Deliveries(list) => list.run(session).await,
            Self::Attempts { delivery } => deliveries::attempts(session, &delivery).await,
            Self::Retry { delivery } => deliveries::retry(session, &delivery).await,
            Self::Replay { delivery } => deliveries::replay(session, &delivery).await,
            Self::Cancel { delivery } => deliveries::cancel(session, &delivery).await,
            Self::Pause(which) => outage::pause(session, which).await,
            Self::Resume(resume) => resume.run(session).await,
            Self::Recover(recover) => recover.run(session).await,
            Self::Import(import) => import.run(session).await,
            Self::Export(export) => export.run(session).await,
        }
    }
}

/// Its URL, or the ARN of its target in AWS.
fn address(webhook: &Object) -> String {
    webhook.get::<Object>("aws").map_or_else(|| webhook.text("url"), |aws| aws.text("target"))
}

#[derive(Args)]
pub struct Which {
    /// The webhook's id [default: the one in .hookwell.json]
    webhook: Option<String>,
}

struct Webhook {
    id: String,
    tenant: Api,
    api: Api,
    /// Its record in the current folder, if it is the one recorded there.
    project: Option<Project>,
}

impl Which {
    async fn find(self, session: &Session) -> Result<Webhook> {
        let tenant_id = session.tenant_id().await?;
        let is_here = |project: &Project| project.is_for(session.api.server(), &tenant_id);
        let (id, project) = match self.webhook {
            Some(id) => (id, Project::load().ok().flatten().filter(is_here)),
            None => {
                let cure = "name a webhook; `hookwell webhooks list` shows their ids";
                let project = Project::load()?
                    .with_context(|| format!("there is no {} here, so {cure}", project::FILE))?;
                let Project { tenant, server, .. } = &project;
                ensure!(is_here(&project), "{} is for tenant {tenant} on {server}, so {cure}", project::FILE);
                (project.webhook_id.clone(), Some(project))
            }
        };
        let tenant = session.api.tenant(&tenant_id);
        let project = project.filter(|project| project.webhook_id == id.trim());
        Ok(Webhook { api: tenant.at(["webhooks", &id]), id, tenant, project })
    }
}

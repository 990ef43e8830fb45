//! `hookwell jobs`.

use anyhow::Result;
use clap::Subcommand;

use crate::session::{Paging, Session};
use crate::{job, output};

#[derive(Subcommand)]
pub enum Command {
    /// Show a job's status and how much it has found; the exit status is 1 if it has failed
    Show {
        id: String,
        /// Wait until it has ended
        #[arg(long)]
        wait: bool,
    },
    /// List the jobs of all tenants that have failed; `repair` runs them again
    Failed(Paging),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Show { id, wait } => show(session, &id, wait).await,
            Self::Failed(paging) => {
                let columns = [
                    ("ID", "id"),
                    ("KIND", "kind"),
                    ("TENANT", "tenant"),
                    ("FOUND", "found"),
                    ("CREATED", "createdAt"),
                    ("FAILED", "finishedAt"),
                ];
                let request = session.api.at(["jobs", "failed"]).get();
                session.list(request, paging, &columns, "No job has failed.").await
            }
        }
    }
}

async fn show(session: &Session, id: &str, wait: bool) -> Result<()> {
    // Only the admin key can read a job without naming its tenant.
    let is_admin = session.api.at(["me"]).get().object().await?.text("kind") == "admin";
    let owner = if is_admin { session.api.clone() } else { session.tenant().await? };
    let mut job = owner.at(["jobs", id]).get().object().await?;
    if wait {
        job = job::follow(&owner, job).await?;
    }
    if session.json { output::json(&serde_json::to_string(&job)?) } else { output::fields(&job) }?;
    job::check(&job)
}

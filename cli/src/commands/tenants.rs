//! `hookwell tenants`.

use anyhow::{Result, ensure};
use clap::Subcommand;

use crate::api::Object;
use crate::input::values::{given_pairs, pair};
use crate::job;
use crate::output::count;
use crate::session::{Paging, Session};

#[derive(Subcommand)]
pub enum Command {
    /// List the tenants
    List(Paging),
    /// Show a tenant's settings
    Show { id: String },
    /// Change a tenant's settings, creating it if need be
    Update {
        id: String,
        /// The name that its portal shows
        #[arg(long)]
        name: Option<String>,
        /// The profile of its new webhooks
        #[arg(long)]
        profile: Option<String>,
        /// A pair of your own; repeat for more. They replace those that it has
        #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
        metadata: Vec<(String, String)>,
        /// Carry on an old log's numbers; only before the first publish
        #[arg(long, value_name = "SEQ")]
        start_seq: Option<u64>,
    },
    /// Erase a tenant with its events, webhooks and tokens
    Delete {
        id: String,
        /// Let its pending deliveries end first
        #[arg(long)]
        drain: bool,
        /// Confirm; erasing cannot be undone
        #[arg(long)]
        yes: bool,
        /// Wait until all of it is deleted, which with --drain can take as long as a retry schedule
        #[arg(long)]
        wait: bool,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::List(paging) => {
                let columns =
                    [("ID", "id"), ("NAME", "name"), ("PROFILE", "profile"), ("CREATED", "createdAt")];
                session.list(session.api.at(["tenants"]).get(), paging, &columns, "No tenants.").await
            }
            Self::Show { id } => session.show(session.api.tenant(&id).get()).await,
            Self::Update { id, name, profile, metadata, start_seq } => {
                let settings = Object::default()
                    .with("name", name)
                    .with("profile", profile)
                    .with("metadata", given_pairs(metadata));
                session.show(session.api.tenant(&id).put(&settings.with("startSeq", start_seq))).await
            }
            Self::Delete { id, drain, yes, wait } => {
                ensure!(
                    yes,
                    "this erases {id} with all its events, webhooks and tokens; add --yes to go ahead"
                );
                let request = session.api.tenant(&id).delete().query("drain", drain.then_some(true));
                let doing = format!("Erasing {id}{}", if drain { " once it has drained" } else { "" });
                let done = |found| format!("Erased {id}, with {}.", count(found, "event"));
                job::run(session, request, &session.api, wait, &doing, done).await
            }
        }
    }
}

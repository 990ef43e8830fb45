//! `hookwell repair`.

use anyhow::Result;
use clap::Args;
use hookwell_shared::time::Timestamp;
use serde_json::json;

use crate::input::values::time;
use crate::job::{self, Waiting};
use crate::output::count;
use crate::session::Session;

#[derive(Args)]
pub struct Repair {
    /// When the trouble began: a time, a day, or a duration ago such as 36h
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Timestamp,
    #[command(flatten)]
    waiting: Waiting,
}

impl Repair {
    pub async fn run(self, session: &Session) -> Result<()> {
        let since = self.since.to_string();
        let request = session.api.at(["repair"]).post(&json!({ "since": since }));
        let doing = format!("Repairing every tenant since {since}");
        let done =
            |found| format!("Repaired every tenant since {since}: found {}.", count(found, "delivery"));
        job::run(session, request, &session.api, self.waiting.waits(), &doing, done).await
    }
}

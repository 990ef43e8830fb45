//! `hookwell repair`.

use anyhow::Result;
use clap::Args;
use hookwell_shared::time::Timestamp;
use serde_json::json;

use crate::input::values::time;
use crate::session::Session;

#[derive(Args)]
pub struct Repair {
    /// When the trouble began: a time, a day, or a duration ago such as 36h
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Timestamp,
}

impl Repair {
    pub async fn run(self, session: &Session) -> Result<()> {
        let since = self.since.to_string();
        let request = session.api.at(["repair"]).post(&json!({ "since": since }));
        session.confirm(request, format!("Repairing every tenant since {since}, in the background.")).await
    }
}

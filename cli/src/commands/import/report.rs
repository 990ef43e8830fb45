//! What an import has done, and what has not carried over.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use crate::output::{self, count};

/// More of one kind are only in `--json`.
const MAX_NAMED: usize = 20;

#[derive(Default, Serialize)]
pub struct Tally {
    pub created: usize,
    pub updated: usize,
    pub deleted: usize,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub applications: Tally,
    pub event_types: Tally,
    pub endpoints: Tally,
    /// What needs a look, each with the objects that it concerns.
    pub notes: IndexMap<&'static str, Vec<String>>,
    /// Each object that was not copied, with the reason.
    pub refused: Vec<String>,
}

impl Report {
    pub fn has_begun(&self) -> bool {
        [&self.applications, &self.event_types].iter().any(|it| it.created + it.updated + it.deleted > 0)
    }

    pub fn print(&self, as_json: bool, is_dry: bool) -> Result<()> {
        if as_json {
            return output::json(&serde_json::to_string(self)?);
        }
        if is_dry {
            output::line("A dry run: nothing has been changed.")?;
        }
        for (noun, Tally { created, updated, deleted }) in [
            ("application", &self.applications),
            ("event type", &self.event_types),
            ("endpoint", &self.endpoints),
        ] {
            let deleted = if *deleted > 0 { format!("; {deleted} deleted") } else { String::new() };
            output::line(format!(
                "{}: {created} new, {updated} already here{deleted}",
                count(created + updated, noun)
            ))?;
        }
        let refused = (!self.refused.is_empty()).then_some((&"Refused", &self.refused));
        for (note, objects) in self.notes.iter().chain(refused) {
            output::lines(["".to_owned(), format!("{note} ({}):", objects.len())])?;
            output::lines(objects.iter().take(MAX_NAMED).map(|object| format!("  {object}")))?;
            if objects.len() > MAX_NAMED {
                output::line(format!("  and {} more, which --json lists", objects.len() - MAX_NAMED))?;
            }
        }
        output::lines([
            "",
            "Messages, attempts, waiting retries, API keys and operational webhooks stay in Svix.",
        ])
    }
}

//! `hookwell catalog`.

use anyhow::{Context, Result};
use clap::Subcommand;
use hookwell_shared::schemas::openapi;

use crate::api::Object;
use crate::input::{Source, json_argument};
use crate::output;
use crate::session::{Paging, Session};

#[derive(Subcommand)]
pub enum Command {
    /// List the event types
    List(Paging),
    /// Show an event type with its schema and example
    Show { event: String },
    /// Create or replace an event type
    #[command(alias = "set")]
    Put {
        event: String,
        /// A JSON object with description, schema, example and pollOnly; flags override it
        file: Option<Source>,
        /// What the event means
        #[arg(long)]
        description: Option<String>,
        /// The JSON Schema that its data must meet
        #[arg(long, value_name = "JSON|@FILE")]
        schema: Option<String>,
        /// Sample data, for the portal and test deliveries
        #[arg(long, value_name = "JSON|@FILE")]
        example: Option<String>,
        /// Let it reach polling and the stream, never webhooks
        #[arg(long)]
        poll_only: bool,
    },
    /// List the webhooks of an OpenAPI 3.0 or 3.1 document as event types
    Import {
        /// JSON or YAML; - is standard input
        file: Source,
        /// Have the server check the document, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove an event type; it can still be published
    Delete { event: String },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let catalog = session.api.at(["events", "catalog"]);
        match self {
            Self::List(paging) => {
                let columns = [
                    ("EVENT", "event"),
                    ("REGISTERED", "registered"),
                    ("POLL ONLY", "pollOnly"),
                    ("DESCRIPTION", "description"),
                ];
                session.list(catalog.get(), paging, &columns, "The catalog is empty.").await
            }
            Self::Show { event } => {
                let found = catalog.get().all().await?.into_iter().find(|kind| kind.text("event") == event);
                let kind = found.with_context(|| format!("{event} is not in `hookwell catalog list`"))?;
                if session.json {
                    output::json(&serde_json::to_string(&kind)?)
                } else {
                    output::fields(&kind)
                }
            }
            Self::Put { event, file, description, schema, example, poll_only } => {
                let mut kind: Object = file.map(|file| file.json()).transpose()?.unwrap_or_default();
                // What `show --json` printed can be put back.
                kind.remove("event");
                kind.remove("registered");
                let kind = kind
                    .with("description", description)
                    .with("schema", schema.map(|json| json_argument("--schema", &json)).transpose()?)
                    .with("example", example.map(|json| json_argument("--example", &json)).transpose()?)
                    .with("pollOnly", poll_only.then_some(true));
                session.confirm(catalog.at([&event]).put(&kind), format!("Saved {event}.")).await
            }
            Self::Import { file, dry_run } => {
                // Written compactly, a document that is larger than a request often fits one.
                let document =
                    openapi::parse(file.long_text()?.as_bytes()).with_context(|| file.to_string())?;
                let request = catalog.at(["import"]).post(&document).query("dryRun", dry_run.then_some(true));
                session.report(&request.send().await?, |imported| print_imported(&imported, dry_run))
            }
            Self::Delete { event } => {
                session
                    .confirm(catalog.at([&event]).delete(), format!("Removed {event} from the catalog."))
                    .await
            }
        }
    }
}

fn print_imported(imported: &Object, is_dry: bool) -> Result<()> {
    let names = |field| imported.get::<Vec<String>>(field).unwrap_or_default();
    let (created, replaced, invalid) =
        (names("created").len(), names("replaced").len(), names("invalidExamples"));
    if !invalid.is_empty() {
        output::note(format!("left out the examples that break their own schemas: {}", invalid.join(", ")));
    }
    let verb = if is_dry { "Would list" } else { "Listed" };
    let all = output::count(created + replaced, "event type");
    output::line(format!("{verb} {all}: {created} new, {replaced} replaced."))
}

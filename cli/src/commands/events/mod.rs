//! `hookwell events`.

mod import;
mod tail;

use anyhow::Result;
use clap::Subcommand;

use crate::api::{Entry, Object, new_id};
use crate::input::json_argument;
use crate::input::values::given_items;
use crate::output;
use crate::session::Session;

#[derive(Subcommand)]
pub enum Command {
    /// Publish one event
    Publish {
        name: String,
        /// The payload, which arrives byte for byte
        #[arg(long, value_name = "JSON|@FILE|-", default_value = "{}", allow_negative_numbers = true)]
        data: String,
        /// The idempotency key [default: a new UUID]
        #[arg(long, alias = "id", value_name = "ID")]
        event_id: Option<String>,
        /// Labels to find the event by, separated by commas
        #[arg(long, alias = "tag")]
        tags: Vec<String>,
        /// The channels that it is for, separated by commas
        #[arg(long, alias = "channel")]
        channels: Vec<String>,
        /// The subjects whose read tokens may see it, separated by commas
        #[arg(long, alias = "recipient")]
        recipients: Vec<String>,
    },
    /// Publish a JSON Lines file in order; a rerun makes no duplicates
    Import(import::Import),
    /// Print the latest events, then follow the log
    Tail(tail::Tail),
    /// Find events by id or tag
    Find(tail::Find),
    /// Show one event
    Show {
        seq: u64,
        /// Print only the payload's exact bytes
        #[arg(long)]
        data: bool,
    },
    /// Erase an event's payload, and the responses to its deliveries
    Erase { seq: u64 },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let tenant = session.tenant().await?;
        let events = tenant.at(["events"]);
        match self {
            Self::Publish { name, data, event_id, tags, channels, recipients } => {
                let event = Object::default()
                    .with("event", Some(name.trim()))
                    .with("data", Some(json_argument("--data", &data)?))
                    // With an id of our own, a publish whose answer is lost can be sent again.
                    .with("eventId", Some(event_id.clone().unwrap_or_else(new_id)))
                    .with("tags", given_items(&tags))
                    .with("channels", given_items(&channels))
                    .with("recipients", given_items(&recipients));
                let answer = events.post(&event).send().await?;
                let repeat = answer.status == 200 && event_id.is_some();
                session.report(&answer, |event| {
                    let [name, seq, id] = ["event", "seq", "eventId"].map(|field| event.text(field));
                    let done = if repeat { "Already published" } else { "Published" };
                    output::line(format_args!("{done} {name} as seq {seq}, eventId {id}"))
                })
            }
            Self::Import(import) => import.run(session).await,
            Self::Tail(tail) => tail.run(session, &tenant).await,
            Self::Find(find) => find.run(session, &events).await,
            Self::Show { seq, data: false } => session.show(events.at([&seq.to_string()]).get()).await,
            Self::Show { seq, data: true } => {
                output::exact(events.at([&seq.to_string()]).get().send().await?.parse::<Entry>()?.data.get())
            }
            Self::Erase { seq } => {
                let request = events.at([&seq.to_string(), "data"]).delete();
                session.confirm(request, format!("Erased the payload of {seq}.")).await
            }
        }
    }
}

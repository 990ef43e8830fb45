//! `hookwell events import`.

use anyhow::{Context, Result, ensure};
use clap::Args;
use hookwell_shared::domain::event::Draft;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::mpsc::Receiver;

use crate::api::{Api, Failure, Object, REQUEST_BYTES};
use crate::input::Source;
use crate::input::records::{self, DerivedIds, Id, Record};
use crate::output::{self, count};
use crate::session::Session;

const BATCH_EVENTS: usize = 100;
/// Leaves room for the envelope and the commas.
const BATCH_BYTES: usize = REQUEST_BYTES - 1024;

#[derive(Args)]
pub struct Import {
    /// One {"event", "data", "eventId"?, "tags"?, "channels"?, "recipients"?} a line, or an array of them; - is standard input
    file: Source,
    /// Keeps lines without an eventId apart from identical lines of earlier imports
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    namespace: String,
    /// Check the file and publish nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Line<'a> {
    event: String,
    #[serde(borrow)]
    data: &'a RawValue,
    event_id: Option<Id>,
    recipients: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    channels: Option<Vec<String>>,
    /// What `events tail --json` prints can be imported. The log gives new numbers and times.
    tenant: Option<Id>,
    #[serde(rename = "seq")]
    _seq: Option<IgnoredAny>,
    #[serde(rename = "createdAt")]
    _created_at: Option<IgnoredAny>,
}

/// An event as the API takes it.
type Event = Record<Box<RawValue>>;

#[derive(Default)]
struct Tally {
    events: u64,
    repeats: u64,
}

impl Import {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { file, namespace, dry_run } = self;
        let tenant = session.tenant_id().await?;
        let publisher = Publisher { events: session.api.tenant(&tenant).at(["events"]), file: &file };
        records::check(&file, &[], |text| parse(text, &tenant).map(drop))?;

        let mut ids = DerivedIds::default();
        let mut batches = Batches::new(records::read(&file, &[], BATCH_EVENTS, move |text| {
            let (draft, data) = parse(text, &tenant)?;
            let labels =
                serde_json::to_string(&(&draft.recipients, &draft.tags))? + &draft.channels.join("\n");
            let id =
                draft.event_id.unwrap_or_else(|| ids.next(&[&namespace, &draft.name, &labels, data.get()]));
            let event = Object::default().with("event", Some(draft.name)).with("data", Some(data));
            let event = event.with("eventId", Some(id)).with("recipients", draft.recipients);
            let event = event.with("channels", (!draft.channels.is_empty()).then_some(draft.channels));
            Ok(to_raw_value(&event.with("tags", (!draft.tags.is_empty()).then_some(draft.tags)))?)
        }));

        let bar = records::progress_bar(&file)?;
        let mut tally = Tally::default();
        let publish_all = async {
            while let Some(batch) = batches.next().await? {
                if dry_run {
                    tally.events += batch.len() as u64;
                } else {
                    publisher.publish(&batch, &mut tally).await?;
                }
                bar.set_message(count(tally.events, "event"));
                bar.set_position(batch.last().map_or(0, |event| event.progress));
            }
            anyhow::Ok(())
        };
        let outcome = publish_all.await;
        bar.finish_and_clear();
        let (events, repeats) = (count(tally.events, "event"), tally.repeats);
        outcome.with_context(|| format!("stopped after {events}, which a rerun will not repeat"))?;

        let new = tally.events - repeats;
        match (session.json, dry_run) {
            (true, true) => output::json(&json!({ "events": tally.events }).to_string()),
            (true, false) => {
                output::json(&json!({ "events": tally.events, "new": new, "repeated": repeats }).to_string())
            }
            (false, true) => output::line(format_args!("Checked {events}; nothing was published.")),
            (false, false) => {
                output::line(format_args!("Imported {events}: {new} new, {repeats} already there."))
            }
        }
    }
}

fn parse<'a>(text: &'a str, tenant: &str) -> Result<(Draft, &'a RawValue)> {
    let line: Line = records::object(text)?;
    if let Some(Id(owner)) = line.tenant {
        ensure!(owner == tenant, "this event is for tenant {owner}, and the import is for {tenant}");
    }
    let draft = Draft {
        name: line.event,
        data: bytes::Bytes::copy_from_slice(line.data.get().as_bytes()),
        event_id: line.event_id.map(|Id(id)| id),
        recipients: line.recipients,
        tags: line.tags.unwrap_or_default(),
        channels: line.channels.unwrap_or_default(),
        ..Draft::default()
    };
    Ok((draft.checked()?, line.data))
}

/// Groups whatever has been read into requests, so that a slow pipe is not kept waiting for a full batch.
struct Batches {
    events: Receiver<Result<Event>>,
    held: Option<Result<Event>>,
}

impl Batches {
    fn new(events: Receiver<Result<Event>>) -> Self {
        Self { events, held: None }
    }

    async fn next(&mut self) -> Result<Option<Vec<Event>>> {
        let first = match self.held.take() {
            None => self.events.recv().await,
            held => held,
        };
        let Some(first) = first.transpose()? else { return Ok(None) };
        let mut bytes = first.value.get().len();
        let mut batch = vec![first];
        while batch.len() < BATCH_EVENTS && self.held.is_none() {
            match self.events.try_recv() {
                Ok(Ok(event)) if bytes + event.value.get().len() <= BATCH_BYTES => {
                    bytes += event.value.get().len();
                    batch.push(event);
                }
                Ok(other) => self.held = Some(other),
                Err(_) => break,
            }
        }
        Ok(Some(batch))
    }
}

struct Publisher<'a> {
    events: Api,
    file: &'a Source,
}

impl Publisher<'_> {
    async fn publish(&self, batch: &[Event], tally: &mut Tally) -> Result<()> {
        #[derive(Serialize)]
        struct Batch<'a> {
            events: Vec<&'a RawValue>,
        }
        let body = Batch { events: batch.iter().map(|event| &*event.value).collect() };
        match self.events.at(["batch"]).post(&body).patient().object().await {
            Ok(answer) => {
                tally.events += batch.len() as u64;
                tally.repeats += answer.get("repeated").unwrap_or(0);
                Ok(())
            }
            Err(error) if Failure::blames_input(&error) => self.publish_singly(batch, tally).await,
            Err(error) => Err(error),
        }
    }

    /// Finds the line that a batch was refused for, and publishes those before it.
    async fn publish_singly(&self, batch: &[Event], tally: &mut Tally) -> Result<()> {
        for event in batch {
            let answer = self.events.post(&event.value).patient().send().await;
            let answer = answer.with_context(|| format!("{}: line {}", self.file, event.line))?;
            tally.events += 1;
            tally.repeats += u64::from(answer.status == 200);
        }
        Ok(())
    }
}

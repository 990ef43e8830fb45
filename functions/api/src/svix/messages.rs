//! Reading messages, which are events, and expunging their payloads.

use axum::http::StatusCode;
use hookwell_shared::actions::erase;
use hookwell_shared::domain::event::{self, Event};
use hookwell_shared::domain::svix;
use hookwell_shared::store::log::{self, Logged, browse};
use hookwell_shared::store::table;
use hookwell_shared::{Error, Result};
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::applications;
use super::paging::{List, MAX_EXAMINED};
use super::query::Query;
use super::selection::Selection;
use crate::call::Call;
use crate::routes::{NoContent, Reply, ok};

/// Bounds what is read in vain once a page is full.
const ROUND_SLOTS: usize = 125;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: String,
    pub event_id: Option<String>,
    pub event_type: String,
    pub payload: Box<RawValue>,
    pub channels: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    pub timestamp: String,
}

pub fn some(labels: Vec<String>) -> Option<Vec<String>> {
    Some(labels).filter(|labels| !labels.is_empty())
}

/// The payload for a caller who has not asked for it.
pub fn no_content() -> Box<RawValue> {
    to_raw_value(&json!({})).expect("it is JSON")
}

impl Message {
    pub async fn of(call: &Call, logged: &Logged, with_content: bool) -> Result<Self> {
        Ok(Self::of_all(call, &[logged], with_content).await?.remove(0))
    }

    pub async fn of_all(call: &Call, events: &[&Logged], with_content: bool) -> Result<Vec<Self>> {
        let heads: Vec<_> = events.iter().map(|logged| &logged.event).collect();
        let chosen = browse::have_chosen_ids(&call.app, call.generation(), &heads).await?;
        let views = events
            .iter()
            .zip(chosen)
            .map(|(logged, is_chosen)| Self::show(call, logged, is_chosen, with_content));
        table::concurrently(views.collect()).await
    }

    async fn show(call: &Call, logged: &Logged, has_chosen_id: bool, with_content: bool) -> Result<Self> {
        let payload = match (with_content, logged.erased) {
            (false, _) => no_content(),
            (true, true) => to_raw_value(&json!({ "expired": true })).expect("it is JSON"),
            (true, false) => logged.clone().into_entry(&call.app, &call.tenant.reference()).await?.data,
        };
        let Event { id, name, channels, tags, created_at, .. } = logged.event.clone();
        Ok(Self {
            id: id_of(call, &logged.event),
            event_id: has_chosen_id.then_some(id),
            event_type: name,
            payload,
            channels: some(channels),
            tags: some(tags),
            timestamp: created_at.to_string(),
        })
    }
}

fn id_of(call: &Call, event: &Event) -> String {
    svix::message_id(&call.tenant.id, event.seq, &event.id)
}

/// The message that the path names, by its id or its `eventId`.
pub async fn find(call: &Call) -> Result<Logged> {
    applications::check_exists(call)?;
    let (app, generation, named) = (&*call.app, call.generation(), call.param("message"));
    let mut found = None;
    if let Some(seq) = svix::seq_of_message(named) {
        found = log::get(app, generation, seq).await?.filter(|logged| id_of(call, &logged.event) == named);
    }
    if found.is_none() && event::check_id(named).is_ok() {
        found = log::by_id(app, generation, named).await?;
    }
    let visible = found.filter(|logged| call.credential.sees(&logged.event));
    visible.ok_or_else(|| Error::not_found("message with this id or eventId"))
}

pub async fn get(call: Call) -> Reply<Message> {
    let with_content = Query::only_flag(&call, "with_content", true)?;
    ok(Message::of(&call, &find(&call).await?, with_content).await?)
}

pub async fn expunge(call: Call) -> NoContent {
    Query::none(&call)?;
    erase::payload(&call.app, call.actor(), find(&call).await?.event.seq).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn list(call: Call) -> Reply<List<Message>> {
    applications::check_exists(&call)?;
    let selection = Selection::from_rest(Query::of(&call))?;
    let (app, generation, walk) = (&*call.app, call.generation(), &selection.walk);
    let (first, last) =
        browse::seqs_between(app, generation, selection.after, selection.before).await?.into_inner();
    let mut seqs = match walk.past(svix::seq_of_message)? {
        None => first..=last,
        Some(past) if walk.is_descending() => first..=last.min(past.saturating_sub(1)),
        Some(past) => first.max(past + 1)..=last,
    };

    let (mut page, mut examined) = (walk.page(), 0);
    while !seqs.is_empty() && !page.is_full() {
        if examined >= MAX_EXAMINED {
            let passed = if walk.is_descending() { seqs.end() + 1 } else { seqs.start() - 1 };
            page.stop_at(svix::message_id("", passed, ""));
            break;
        }
        let count = if examined == 0 { ROUND_SLOTS.min(walk.limit + 1) } else { ROUND_SLOTS };
        for logged in browse::take(app, generation, &mut seqs, count as u64, walk.is_descending()).await? {
            let event = &logged.event;
            if selection.takes_time(event.created_at)
                && selection.takes_event(event)
                && call.credential.sees(event)
            {
                let bytes = if selection.with_content { logged.payload_bytes() } else { 0 };
                page.push(id_of(&call, event), logged, bytes);
            }
        }
        examined += count;
    }
    let found = page.take_rows();
    ok(page.showing(Message::of_all(&call, &Vec::from_iter(&found), selection.with_content).await?))
}

//! Attempts. Hookwell keeps them inside their deliveries, and Svix lists them one by one.

use std::collections::HashMap;

use axum::http::StatusCode;
use hookwell_shared::actions::erase;
use hookwell_shared::domain::delivery::{Attempt, Delivery, Origin};
use hookwell_shared::domain::ids::DeliveryKey;
use hookwell_shared::domain::svix;
use hookwell_shared::store::{Stored, deliveries, listing};
use hookwell_shared::{Error, Result};
use serde::Serialize;

use super::endpoints;
use super::messages::{self, Message};
use super::paging::List;
use super::query::{self, Query};
use super::scan::{self, Scan};
use super::selection::Selection;
use super::status::Status;
use crate::call::Call;
use crate::routes::{NoContent, Reply, ok};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptView {
    id: String,
    msg_id: String,
    endpoint_id: String,
    url: String,
    #[serde(flatten)]
    status: Status,
    /// The receiver's answer, or why there was none.
    response: String,
    response_status_code: u16,
    response_duration_ms: u64,
    /// 0 by the schedule, 1 by hand.
    trigger_type: u8,
    timestamp: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    msg: Option<Message>,
}

impl AttemptView {
    fn of(call: &Call, delivery: &Delivery, index: usize, with_content: bool) -> Self {
        let attempt = &delivery.attempts[index];
        let failure = attempt.error.as_ref().filter(|_| attempt.status.is_none()).map(|(_, why)| why);
        let response = attempt.response.as_ref().or(failure).map_or("", String::as_str);
        Self {
            id: svix::attempt_id(call.generation(), delivery.key, index),
            msg_id: svix::message_id(&call.tenant.id, delivery.event.seq, &delivery.event.id),
            endpoint_id: delivery.webhook_id.clone(),
            url: attempt.url.as_ref().unwrap_or(&delivery.url).clone(),
            status: Status::of_attempt(attempt),
            response: if with_content { response } else { "{}" }.to_owned(),
            response_status_code: attempt.status.unwrap_or(0),
            response_duration_ms: attempt.duration_ms,
            trigger_type: (delivery.origin != Origin::Publish && index == 0).into(),
            timestamp: attempt.at.to_string(),
            msg: None,
        }
    }
}

/// Which attempts a list shows.
struct Choice {
    selection: Selection,
    status: Option<Status>,
    status_code_class: Option<u16>,
    past: Option<(DeliveryKey, usize)>,
}

impl Choice {
    fn from_rest(call: &Call, mut query: Query) -> Result<Self> {
        let (status, status_code_class) = (Status::asked(&mut query)?, query.take("status_code_class")?);
        if status_code_class.is_some_and(|class| class % 100 != 0 || class > 500) {
            return Err(query::unreadable("status_code_class", "use 0, 100, 200, 300, 400 or 500"));
        }
        // An attempt is never cancelled, so this changes nothing.
        query.flag("expanded_statuses", false)?;
        let selection = Selection::from_rest(query)?;
        let past = selection.walk.past(|id| svix::attempt_at(call.generation(), id))?;
        Ok(Self { selection, status, status_code_class, past })
    }

    fn takes(&self, attempt: &Attempt) -> bool {
        self.selection.takes_time(attempt.at)
            && self.status.is_none_or(|status| status == Status::of_attempt(attempt))
            && self.status_code_class.is_none_or(|class| class == attempt.status.unwrap_or(0) / 100 * 100)
    }

    /// Each chosen attempt, as its delivery and its place there.
    fn among<'a>(&self, deliveries: impl Iterator<Item = &'a Delivery>) -> Vec<(&'a Delivery, usize)> {
        let all =
            deliveries.flat_map(|delivery| (0..delivery.attempts.len()).map(move |index| (delivery, index)));
        all.filter(|(delivery, index)| self.takes(&delivery.attempts[*index])).collect()
    }
}

/// By delivery, and within each by time.
pub async fn of_endpoint(call: Call) -> Reply<List<AttemptView>> {
    let mut query = Query::of(&call);
    let with_message = query.flag("with_msg", false)?;
    let (choice, webhook) = (Choice::from_rest(&call, query)?, endpoints::find(&call).await?);
    let selection = &choice.selection;
    let mut scan = Scan::of(&call, webhook.number, selection, choice.past.map(|(delivery, _)| delivery));
    let mut page = selection.walk.page();
    while !page.is_full()
        && let Some(mut found) = scan.next().await?
    {
        found.retain(|it| {
            selection.takes_type(&it.event.name) && it.attempts.iter().any(|it| choice.takes(it))
        });
        let mut events = HashMap::new();
        if with_message || selection.has_labels() {
            events = scan::events_of(&call, &found).await?;
        }
        if selection.has_labels() {
            found.retain(|it| events.get(&it.event.id).is_some_and(|it| selection.takes_event(&it.event)));
        }
        let mut chosen = choice.among(found.iter());
        selection.walk.arrange(&mut chosen, choice.past, |(delivery, index)| (delivery.key, *index));
        for (delivery, index) in chosen {
            let view = AttemptView::of(&call, delivery, index, selection.with_content);
            let event = events.get(&delivery.event.id).filter(|_| with_message);
            let bytes = event.filter(|_| selection.with_content).map_or(0, |it| it.payload_bytes());
            page.push(view.id.clone(), (view, event.cloned()), bytes);
        }
    }
    scan.end(&mut page);

    let rows = page.take_rows();
    let events: Vec<_> = rows.iter().filter_map(|(_, event)| event.as_ref()).collect();
    let mut messages = Message::of_all(&call, &events, selection.with_content).await?.into_iter();
    let views = rows
        .into_iter()
        .map(|(view, event)| AttemptView { msg: event.and_then(|_| messages.next()), ..view });
    ok(page.showing(views.collect()))
}

/// By time.
pub async fn of_message(call: Call) -> Reply<List<AttemptView>> {
    let mut query = Query::of(&call);
    let endpoint: Option<String> = query.take("endpoint_id")?;
    let (choice, event) = (Choice::from_rest(&call, query)?, messages::find(&call).await?.event);
    let (app, generation, selection) = (&*call.app, call.generation(), &choice.selection);
    let found = match endpoint {
        Some(name) => {
            deliveries::of_event(app, generation, &event, [endpoints::named(&call, &name).await?.number])
                .await?
        }
        None => listing::of_event(app, generation, &event, None).await?,
    };
    let place =
        |delivery: &Delivery, index: usize| Some((delivery.attempts.get(index)?.at, delivery.key, index));
    let past = selection.walk.past(|_| {
        let (key, index) = choice.past?;
        Some(place(found.iter().find(|delivery| delivery.key == key)?, index))
    })?;
    let mut chosen = choice.among(found.iter().map(|it| &it.value).filter(|_| selection.takes_event(&event)));
    selection.walk.arrange(&mut chosen, past, |(delivery, index)| place(delivery, *index));
    let mut page = selection.walk.page();
    for (delivery, index) in chosen {
        let view = AttemptView::of(&call, delivery, index, selection.with_content);
        page.push(view.id.clone(), view, 0);
    }
    ok(page.into_list())
}

/// The attempt that the path names, as its delivery and its place there.
async fn find(call: &Call) -> Result<(Stored<Delivery>, usize)> {
    let missing = || Error::not_found("attempt with this id for this message");
    let event = messages::find(call).await?.event;
    let (key, index) = svix::attempt_at(call.generation(), call.param("attempt")).ok_or_else(missing)?;
    let found = deliveries::get(&call.app, call.generation(), key).await?;
    let delivery = found.filter(|it| it.event.seq == event.seq && index < it.attempts.len());
    Ok((delivery.ok_or_else(missing)?, index))
}

pub async fn get(call: Call) -> Reply<AttemptView> {
    Query::only_flag(&call, "expanded_statuses", false)?;
    let (delivery, index) = find(&call).await?;
    ok(AttemptView::of(&call, &delivery, index, true))
}

pub async fn expunge(call: Call) -> NoContent {
    Query::none(&call)?;
    let (delivery, index) = find(&call).await?;
    erase::response(&call.app, call.actor(), delivery, index).await?;
    Ok(StatusCode::NO_CONTENT)
}

//! Sending by hand: one message again, all that has failed, or an example.

use hookwell_shared::actions::recover::{self, Selection};
use hookwell_shared::actions::resend;
use hookwell_shared::domain::job::Bound;
use hookwell_shared::domain::svix::PING;
use hookwell_shared::store::log;
use hookwell_shared::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::errors::unsupported;
use super::messages::{self, Message};
use super::query::Query;
use super::{endpoints, event_types};
use crate::call::Call;
use crate::routes::{Reply, accepted, ok};

pub async fn resend(call: Call) -> Reply<Value> {
    Query::none(&call)?;
    let (logged, webhook) = (messages::find(&call).await?, endpoints::find(&call).await?);
    resend::send_event(&call.app, call.actor(), &webhook, &logged).await?;
    accepted(json!({}))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Period {
    since: String,
    until: Option<String>,
}

fn bound(field: &str, time: &str) -> Result<Bound> {
    time.parse().map(Bound::Time).map_err(|problem| Error::invalid(field, problem))
}

pub async fn recover(call: Call) -> Reply<Value> {
    Query::none(&call)?;
    let Period { since, until } = call.json()?;
    let (since, until) = (bound("since", &since)?, until.map(|until| bound("until", &until)).transpose()?);
    let selection = Selection { since: Some(since), until, events: None, dry_run: false };
    let job = recover::recover(&call.app, call.actor(), &endpoints::find(&call).await?.id, selection).await?;
    accepted(json!({
        "id": job.id.to_string(),
        "status": "running",
        "task": "endpoint.recover",
        "updatedAt": job.created_at.to_string(),
    }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Example {
    event_type: String,
    example_index: Option<usize>,
}

/// It is a test: one attempt, outside the log.
pub async fn send_example(call: Call) -> Reply<Message> {
    Query::none(&call)?;
    let Example { event_type, example_index } = call.json()?;
    if example_index.is_some_and(|index| index > 0) {
        return Err(unsupported("exampleIndex", "second example of an event type").into());
    }
    let webhook = endpoints::find(&call).await?;
    if event_type != PING && event_types::named(&call, &event_type).await?.example.is_none() {
        return Err(
            Error::refused(400, "invalid_scheme", "this event type's schema has no `examples`").into()
        );
    }
    let test = resend::test(&call.app, call.actor(), &webhook.id, Some(event_type), None).await?;
    let logged = log::referred_to(&call.app, call.generation(), &test.event).await?;
    ok(Message::of(&call, &logged.ok_or(Error::Contended)?, false).await?)
}

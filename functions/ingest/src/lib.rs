//! Publishes the events in a queue's messages. IAM has already decided who may send them.

use std::collections::HashMap;

use bytes::Bytes;
use futures_util::future::join_all;
use hookwell_shared::actions::publish;
use hookwell_shared::domain::credential::Credential;
use hookwell_shared::domain::event::Form;
use hookwell_shared::domain::notice::Notice;
use hookwell_shared::domain::{inbound, trace};
use hookwell_shared::ports::{InboundMessage, PortResult};
use hookwell_shared::schemas::Validators;
use hookwell_shared::store::notices;
use hookwell_shared::{App, Error, Result, work};
use serde::Deserialize;

/// Handles each message by itself, and returns the indices of those that must come again.
///
/// `keep` puts an invalid message aside, with the reason.
pub async fn handle(
    app: &App,
    validators: &Validators,
    messages: &[InboundMessage],
    keep: impl AsyncFn(&InboundMessage, &str) -> PortResult<()>,
) -> Vec<usize> {
    let handle_one = async |message: &InboundMessage| match publish(app, validators, message).await {
        Err(Error::Refused { code, detail, .. }) => {
            keep(message, &detail).await?;
            let notice = Notice::ingest_rejected(&message.id, code, &detail);
            match notices::publish(app, notice, format!("rejected-{}", message.id)).await {
                // It has been named before, for another reason.
                Err(Error::Refused { .. }) => Ok(()),
                outcome => outcome,
            }
        }
        outcome => outcome,
    };
    work::failures(app, join_all(messages.iter().map(handle_one)).await)
}

async fn publish(app: &App, validators: &Validators, message: &InboundMessage) -> Result<()> {
    let InboundMessage { id, body, traceparent } = from_topic(message).unwrap_or_else(|| message.clone());
    let (form, mut events) = inbound::parse(&Bytes::from(body), &app.settings.ingest_tenant_pointer)?;
    for (index, event) in events.iter_mut().enumerate() {
        event.draft.traceparent = traceparent.as_deref().and_then(trace::parse);
        // So that a message which comes twice makes one event.
        event.draft.event_id.get_or_insert_with(|| match form {
            Form::Single => id.clone(),
            Form::Batch => format!("{id}/{index}"),
        });
    }
    publish::across_tenants(app, &Credential::AdminKey, events, form, None, validators).await.map(drop)
}

/// What SNS has wrapped. Its id is the same in every copy that SNS sends.
fn from_topic(message: &InboundMessage) -> Option<InboundMessage> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Notification {
        r#type: String,
        message_id: String,
        message: String,
        message_attributes: Option<HashMap<String, Attribute>>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Attribute {
        value: String,
    }
    let sent: Notification = serde_json::from_str(&message.body).ok()?;
    let traceparent =
        sent.message_attributes.and_then(|mut all| all.remove(trace::HEADER)).map(|it| it.value);
    (sent.r#type == "Notification").then_some(InboundMessage {
        id: sent.message_id,
        body: sent.message,
        traceparent,
    })
}

//! The body that a webhook with some settings would be sent.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::Actor;
use super::resend::TEST_EVENT;
use crate::domain::profile::Facts;
use crate::domain::webhook::Templates;
use crate::domain::{content_type, event};
use crate::json::present;
use crate::store::{catalog, profiles};
use crate::{App, Error, Result};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = PreviewRequest)]
pub struct Request {
    /// `webhook.test` if left out.
    event: Option<String>,
    /// Default: the catalog's example, else `{}`.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Value)]
    data: Option<Box<RawValue>>,
    /// This and the next two are as in a webhook.
    profile: Option<String>,
    #[schema(value_type = Option<indexmap::IndexMap<String, Value>>)]
    body: Option<Templates>,
    content_type: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    content_type: String,
    body: String,
}

/// It is not signed, so its payload may be any.
pub async fn body(app: &App, actor: Actor<'_>, request: Request) -> Result<Preview> {
    let name = request.event.as_deref().unwrap_or(TEST_EVENT);
    event::check_name(name)?;
    let content_type = request.content_type.as_deref().map(str::trim);
    content_type.map(content_type::check).transpose()?;
    let templates = request.body.unwrap_or_default().checked()?;
    let profile = profiles::for_tenant(app, actor.tenant, request.profile.as_deref()).await?;
    if profile.chat.is_some() {
        templates.check_for_chat(content_type)?;
    }
    let data = match request.data {
        Some(data) => data.get().to_owned().into(),
        None => catalog::example(app, name).await?,
    };
    event::check_data("data", &data)?;

    let facts = Facts::example(&actor.tenant.id, name, &data, app.now());
    let body = profile.body_with(templates.for_event(name).as_ref(), content_type, &facts);
    let body = body.map_err(|error| Error::too_large("body", error))?;
    Ok(Preview { content_type: body.content_type, body: String::from_utf8_lossy(&body.bytes).into_owned() })
}

//! Reading a webhook's secrets back, which only Svix's API offers.

use super::Actor;
use crate::domain::secret::Secrets;
use crate::domain::webhook::Webhook;
use crate::store::vault;
use crate::{App, Error, Result};

/// Why this caller may not read them.
pub fn refusal(actor: Actor<'_>, webhook: &Webhook) -> Option<&'static str> {
    if actor.credential.token().is_some_and(|token| token.read_only) {
        return Some("a read-only link cannot read secrets");
    }
    (!webhook.svix.is_readable).then_some(
        "this endpoint was not created through Svix's API, so its secret was shown once; rotate it",
    )
}

/// Every read is on record. `part` names what the caller will be shown.
pub async fn secrets(app: &App, actor: Actor<'_>, webhook: &Webhook, part: &str) -> Result<Secrets> {
    if let Some(reason) = refusal(actor, webhook) {
        return Err(Error::refused(403, "forbidden", reason));
    }
    let secrets = vault::open(app, actor.generation(), webhook).await?;
    let credential = actor.credential.token().map_or("admin", |token| &token.id);
    tracing::info!(tenant = actor.tenant.id, webhook = webhook.id, credential, part, "secret read");
    Ok(secrets)
}

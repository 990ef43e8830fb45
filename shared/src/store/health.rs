//! Health records. They are apart from the settings, so that a flaky receiver does not contend with edits.

use super::table::{self, Fetched};
use super::{Stored, backlog, layout};
use crate::domain::health::Health;
use crate::domain::ids::Generation;
use crate::domain::webhook::Webhook;
use crate::ports::{Condition, Item, Write};
use crate::{App, Result};

pub async fn get(app: &App, generation: Generation, webhook: &Webhook) -> Result<Stored<Health>> {
    Ok(of(webhook, table::get(app, layout::health(generation, webhook.number)).await?))
}

pub fn within(fetched: &Fetched, generation: Generation, webhook: &Webhook) -> Result<Stored<Health>> {
    Ok(of(webhook, fetched.get(&layout::health(generation, webhook.number))?))
}

fn of(webhook: &Webhook, stored: Option<Stored<Health>>) -> Stored<Health> {
    let stored = stored.unwrap_or_else(|| Stored::unsaved(Health::default()));
    Stored { value: stored.value.of(webhook), ..stored }
}

pub(super) fn item(app: &App, generation: Generation, webhook: u32, health: &Health) -> Item {
    Item::of(app, layout::health(generation, webhook), health)
}

pub fn put(app: &App, generation: Generation, webhook: u32, health: &Health, condition: Condition) -> Write {
    Write::Put(item(app, generation, webhook, health), condition)
}

/// Fails its transaction if the health has changed since it was read, and fails the next write of whoever
/// else has read it.
pub fn fence(app: &App, generation: Generation, webhook: u32, health: &Stored<Health>) -> Write {
    put(app, generation, webhook, health, health.condition)
}

pub async fn is_down(app: &App, generation: Generation, webhook: &Webhook, health: &Health) -> Result<bool> {
    Ok(health.may_be_down(webhook, app.now())
        && backlog::has_many_retries(app, generation, webhook.number).await?)
}

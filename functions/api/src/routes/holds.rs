//! What keeps a pending delivery from going, as callers see it.

use hookwell_shared::domain::backlog::{Entry, Section};
use hookwell_shared::domain::decide::Conditions;
use hookwell_shared::domain::delivery::Delivery;
use hookwell_shared::domain::ids::{DeliveryKey, WebhookRef};
use hookwell_shared::domain::runner::CURSOR_STEP;
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::store::webhook_state::WebhookState;
use hookwell_shared::store::{backlog, deliveries, health, runners};
use hookwell_shared::{App, Result};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HeldBy {
    Paused,
    /// An earlier event of an ordered webhook is unfinished.
    Order,
    /// The webhook's `rateLimit`, a 429, or the rising rate after a hold.
    RateLimit,
    ReceiverDown,
    /// As many requests are open as the webhook may have.
    Concurrency,
}

/// One webhook's.
pub struct Holds {
    state: WebhookState,
    conditions: Conditions,
    is_ramping: bool,
    /// Of an ordered webhook, the delivery that the others wait for.
    pub first: Option<DeliveryKey>,
}

impl Holds {
    /// `None` if the tenant has been erased.
    pub async fn load(app: &App, tenant: &TenantRef, webhook: &WebhookRef) -> Result<Option<Self>> {
        let Some(state) = WebhookState::load(app, tenant, webhook).await? else { return Ok(None) };
        let is_down = health::is_down(app, tenant.generation, &state.webhook, &state.health).await?;
        let (progress, mut first) = (runners::get(app, tenant, webhook).await?.value.progress, None);
        if state.webhook.ordered && state.webhook.recoveries.is_empty() {
            first = backlog::head(app, tenant.generation, webhook.number, Section::Sequence, 1).await?.pop();
            // Until its runner has read the log that far, an earlier event may be unfinished.
            let cursor = progress.cursor;
            let is_far_ahead =
                |entry: &Entry| entry.seq > cursor.max(state.webhook.cursor_from) + CURSOR_STEP;
            first = first.filter(|entry| !is_far_ahead(entry));
        }
        Ok(Some(Self {
            conditions: state.conditions(is_down, app.now()),
            is_ramping: progress.ramp.is_some(),
            state,
            first: first.map(|entry| entry.key),
        }))
    }

    /// Whether a new round has made it due, whatever its schedule says.
    pub fn has_released(&self, delivery: &Delivery) -> bool {
        delivery.round < self.conditions.round
    }

    pub fn on(&self, app: &App, delivery: &Delivery) -> Option<HeldBy> {
        let (conditions, entry) = (self.conditions, delivery.entry());
        let section = entry.section.filter(|_| conditions.stopped.is_none())?;
        let is_due = entry.is_due(conditions.round, app.now());
        match () {
            () if deliveries::claimed_until(app, delivery).is_some() => None,
            () if conditions.paused => Some(HeldBy::Paused),
            () if conditions.ordered && !entry.is_copy && self.first != Some(delivery.key) => {
                Some(HeldBy::Order)
            }
            () if conditions.held_until.is_some_and(|until| is_due || entry.due() <= until) => {
                Some(HeldBy::RateLimit)
            }
            () if !is_due => None,
            () if conditions.is_down && matches!(section, Section::Schedule | Section::Held) => {
                Some(HeldBy::ReceiverDown)
            }
            () if self.state.rate_limit().is_some() || self.is_ramping => Some(HeldBy::RateLimit),
            () => (conditions.needs_runner && !conditions.ordered).then_some(HeldBy::Concurrency),
        }
    }
}

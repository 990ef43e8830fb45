//! A tenant, one of its webhooks and that one's health: what every decision on a delivery rests on.

use super::table::Fetched;
use super::{Stored, health, layout, tenants, webhooks};
use crate::domain::decide::Conditions;
use crate::domain::health::Health;
use crate::domain::ids::WebhookRef;
use crate::domain::tenant::{Tenant, TenantRef};
use crate::domain::webhook::Webhook;
use crate::ports::Key;
use crate::time::Timestamp;
use crate::{App, Result};

pub struct WebhookState {
    pub tenant: Tenant,
    /// It may be one that has been deleted.
    pub webhook: Stored<Webhook>,
    pub health: Stored<Health>,
}

impl WebhookState {
    pub fn keys(tenant: &TenantRef, webhook: &WebhookRef) -> [Key; 3] {
        let generation = tenant.generation;
        [
            layout::tenant(&tenant.id),
            layout::webhook(generation, &webhook.id),
            layout::health(generation, webhook.number),
        ]
    }

    /// `None` if the tenant has been erased.
    pub async fn load(app: &App, tenant: &TenantRef, webhook: &WebhookRef) -> Result<Option<Self>> {
        Self::within(app, &Fetched::read(app, Self::keys(tenant, webhook)).await?, tenant, webhook).await
    }

    /// The same, from a read that had its `keys`.
    pub async fn within(
        app: &App,
        fetched: &Fetched,
        tenant: &TenantRef,
        webhook: &WebhookRef,
    ) -> Result<Option<Self>> {
        let Some(tenant) = tenants::living_in(fetched, tenant)? else { return Ok(None) };
        let webhook = webhooks::living_or_deleted(app, fetched, &tenant, webhook).await?;
        let health = health::within(fetched, tenant.generation, &webhook)?;
        Ok(Some(Self { tenant, webhook, health }))
    }

    pub fn conditions(&self, is_down: bool, now: Timestamp) -> Conditions {
        let own = Conditions::of(&self.webhook, &self.health, is_down, now);
        Conditions { needs_runner: own.needs_runner || self.rate_limit().is_some(), ..own }
    }

    pub fn rate_limit(&self) -> Option<u32> {
        self.webhook.rate_limit.or(self.tenant.rate_limit)
    }
}

//! Making a tenant, and changing its settings.

use super::Actor;
use crate::domain::ids::MAX_SEQ;
use crate::domain::metadata::{self, Metadata};
use crate::domain::tenant::{self, Tenant};
use crate::domain::{check, webhook};
use crate::store::{profiles, tenants};
use crate::{App, Result};

/// `None` leaves a setting as it is.
#[derive(Default)]
pub struct Settings {
    pub name: Option<Option<String>>,
    pub profile: Option<Option<String>>,
    pub metadata: Option<Metadata>,
    pub rate_limit: Option<Option<u32>>,
    pub start_seq: Option<u64>,
    /// A tenant that has one keeps it.
    pub svix_id: Option<String>,
}

impl Settings {
    async fn check(&self, app: &App, id: &str) -> Result<()> {
        self.metadata.as_ref().map(metadata::check).transpose()?;
        tenant::check_id(id)?;
        tenant::check_not_reserved(id)?;
        check::label("name", self.name.clone().flatten().as_deref().unwrap_or_default(), 0..=256)?;
        webhook::check_rate_limit(self.rate_limit.flatten())?;
        // Half the numbers are left for the log to use.
        check::within("startSeq", self.start_seq.unwrap_or(1), 1..=MAX_SEQ / 2)?;
        if let Some(Some(profile)) = &self.profile {
            profiles::chosen(app, profile).await?;
        }
        Ok(())
    }

    fn apply(&self, tenant: &mut Tenant) {
        tenant.name = self.name.clone().unwrap_or(tenant.name.take());
        tenant.profile = self.profile.clone().unwrap_or(tenant.profile.take());
        self.metadata.iter().for_each(|given| tenant.metadata.clone_from(given));
        tenant.rate_limit = self.rate_limit.unwrap_or(tenant.rate_limit);
        tenant.seq_floor = self.start_seq.map_or(tenant.seq_floor, |start| start - 1);
        tenant.svix_id = tenant.svix_id.take().or(self.svix_id.clone());
    }
}

/// Makes the tenant if need be.
pub async fn configure(app: &App, actor: Actor<'_>, settings: &Settings) -> Result<Tenant> {
    settings.check(app, &actor.tenant.id).await?;
    tenants::configure(app, &actor.tenant.id, |tenant| settings.apply(tenant)).await
}

/// Changes nothing of a tenant that exists. Returns the tenant, and whether it is new.
pub async fn create(app: &App, actor: Actor<'_>, settings: &Settings) -> Result<(Tenant, bool)> {
    settings.check(app, &actor.tenant.id).await?;
    tenants::create(app, &actor.tenant.id, |tenant| settings.apply(tenant)).await
}

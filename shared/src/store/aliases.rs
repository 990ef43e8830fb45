//! Second names: a tenant's Svix id, and a webhook's uid.

use super::{Reader, Stored, layout, table, webhooks};
use crate::domain::ids::Generation;
use crate::domain::svix;
use crate::domain::tenant::Tenant;
use crate::domain::webhook::Webhook;
use crate::ports::{Condition, Item, Write};
use crate::{App, Error, Result};

/// The id of the tenant that answers to this name, or would once it is made.
pub async fn tenant_id(reader: &mut Reader, app: &App, name: &str) -> Result<String> {
    let mut found = None;
    if svix::is_id(svix::APPLICATION, name) {
        found = reader.get(app, layout::tenant_alias(name)).await?;
    }
    Ok(found.unwrap_or_else(|| name.to_owned()))
}

pub(super) fn add(app: &App, tenant: &Tenant) -> Option<Write> {
    let key = layout::tenant_alias(tenant.svix_id.as_ref()?);
    Some(Write::Put(Item::of(app, key, &tenant.id), Condition::Absent))
}

pub(super) fn remove(tenant: &Tenant) -> Option<Write> {
    Some(Write::Delete(layout::tenant_alias(tenant.svix_id.as_ref()?), Condition::Always))
}

/// By its id or its uid. A tenant has few enough webhooks that uids need no index.
pub async fn webhook(app: &App, generation: Generation, name: &str) -> Result<Option<Webhook>> {
    if let Some(found) = webhooks::get(app, generation, name).await? {
        return Ok(Some(found.value));
    }
    let all = webhooks::list(app, generation).await?;
    Ok(all.into_iter().find(|webhook| webhook.svix.uid.as_deref() == Some(name)))
}

/// Refuses a new uid that another webhook answers to. The write fails if any uid is given out meanwhile.
pub async fn claim_uid(
    app: &App,
    generation: Generation,
    old: Option<&Webhook>,
    new: &Webhook,
) -> Result<Option<Write>> {
    let is_new = |uid: &&String| old.is_none_or(|old| old.svix.uid.as_ref() != Some(uid));
    let Some(uid) = new.svix.uid.as_ref().filter(is_new) else { return Ok(None) };
    let key = layout::uid_fence(generation);
    let fence = table::get(app, key.clone()).await?.unwrap_or_else(|| Stored::unsaved(()));
    if webhook(app, generation, uid).await?.is_some_and(|other| other.id != new.id) {
        return Err(Error::refused(409, "conflict", "uid: another endpoint of this application has it"));
    }
    Ok(Some(Write::Put(Item::of(app, key, &()), fence.condition)))
}

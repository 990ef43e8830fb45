//! Built-in and custom profiles, under one set of names.

use std::sync::Arc;

use super::layout;
use super::table::{self, ALL};
use crate::domain::ids::Generation;
use crate::domain::profile::{DEFAULT_PROFILE, Profile};
use crate::domain::tenant::{OPS, Tenant};
use crate::domain::webhook::Webhook;
use crate::ports::{Condition, Item, Range};
use crate::{App, Error, Result};

/// A custom profile that is older than a built-in one of its name keeps that name.
pub async fn get(app: &App, name: &str) -> Result<Option<Arc<Profile>>> {
    if let Some(profile) = Profile::original(name).or_else(|| app.caches.profiles.get(name)) {
        return Ok(Some(profile));
    }
    if Profile::check_name("profile", name).is_err() {
        return Ok(None);
    }
    let custom = table::get::<Profile>(app, layout::profile(name)).await?;
    let profile = custom.map(|stored| Arc::new(stored.value)).or_else(|| Profile::built_in(name));
    Ok(profile.inspect(|profile| app.caches.profiles.insert(name.to_owned(), profile.clone())))
}

/// For a name in a request's `profile` field.
pub async fn chosen(app: &App, name: &str) -> Result<Arc<Profile>> {
    get(app, name).await?.ok_or_else(|| {
        let built_in: Vec<_> = Profile::all_built_in().iter().map(|profile| profile.name.as_str()).collect();
        Error::invalid(
            "profile",
            format!("there is no profile {name:.64?}; use {} or a custom one", built_in.join(", ")),
        )
    })
}

/// The one of this name, else the tenant's.
pub async fn for_tenant(app: &App, tenant: &Tenant, name: Option<&str>) -> Result<Arc<Profile>> {
    let own = match tenant.generation {
        Generation::NONE => of_new_tenant(app, &tenant.id),
        _ => tenant.profile.as_deref(),
    };
    chosen(app, name.or(own).unwrap_or(DEFAULT_PROFILE)).await
}

/// The names of the built-in chat profiles that are in force.
pub async fn for_chat(app: &App) -> Result<Vec<String>> {
    let built_in = Profile::all_built_in().iter().filter(|profile| profile.chat.is_some());
    let in_force = table::concurrently(built_in.map(|profile| get(app, &profile.name)).collect()).await?;
    Ok(in_force.into_iter().flatten().filter(|it| it.chat.is_some()).map(|it| it.name.clone()).collect())
}

pub(super) fn of_new_tenant<'a>(app: &'a App, id: &str) -> Option<&'a str> {
    app.settings.default_profile.as_deref().filter(|_| id != OPS)
}

pub async fn of(app: &App, webhook: &Webhook) -> Result<Arc<Profile>> {
    let missing =
        || Error::Unreadable(format!("the profile {} of webhook {} is missing", webhook.profile, webhook.id));
    get(app, &webhook.profile).await?.ok_or_else(missing)
}

/// Returns it, and whether it is new. A profile never changes, since receivers depend on every byte of it.
pub async fn create(app: &App, name: &str, json: &[u8]) -> Result<(Profile, bool)> {
    let profile = Profile::from_json(name, json)?;
    let item = Item::of(app, layout::profile(name), &profile);
    if Profile::built_in(name).is_none() && table::put(app, item, Condition::Absent).await? {
        return Ok((profile, true));
    }
    if let Some(existing) = get(app, name).await?.filter(|existing| existing.was_made_by(json)) {
        return Ok((Profile::clone(&existing), false));
    }
    let detail =
        "name: a profile of this name exists with other content, and profiles never change; use a new name";
    Err(Error::refused(409, "profile_exists", detail))
}

/// The built-in ones, then the custom ones by name.
pub async fn list(app: &App) -> Result<Vec<Arc<Profile>>> {
    let custom = table::query::<Profile>(app, &Range::prefixed(layout::PROFILES, "", ALL)).await?;
    let is_hidden = |built_in: &Profile| custom.iter().any(|stored| stored.name == built_in.name);
    let mut all: Vec<_> = Profile::all_built_in().iter().filter(|it| !is_hidden(it)).cloned().collect();
    all.extend(custom.into_iter().map(|stored| Arc::new(stored.value)));
    Ok(all)
}

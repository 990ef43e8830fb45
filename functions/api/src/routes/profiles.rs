//! Wire formats.

use hookwell_shared::Error;
use hookwell_shared::domain::profile::Profile;
use hookwell_shared::store::profiles;

use super::{Reply, created, ok};
use crate::call::Call;
use crate::paging::{List, Paging};

/// Lists the built-in profiles, then the custom ones by name.
#[utoipa::path(get, path = "/v1/profiles", tag = "profiles", params(Paging),
    responses((status = 200, description = "A page", body = List<Profile>)))]
pub async fn list_profiles(call: Call) -> Reply<List<Profile>> {
    let (paging, all): (Paging, _) = (call.query()?, profiles::list(&call.app).await?);
    let last_seen = paging.cursor(|name| all.iter().position(|profile| profile.name == name))?;
    let mut items = all
        .iter()
        .skip(last_seen.map_or(0, |index| index + 1))
        .map(|profile| Profile::clone(profile))
        .collect();
    let next = paging.cut(&mut items, |profile| profile.name.clone())?;
    ok(List { items, next })
}

/// Gets a profile.
#[utoipa::path(get, path = "/v1/profiles/{name}", tag = "profiles",
    responses((status = 200, description = "The profile", body = Profile)))]
pub async fn get_profile(call: Call) -> Reply<Profile> {
    let profile = profiles::get(&call.app, call.param("name")).await?;
    ok(Profile::clone(&*profile.ok_or_else(|| Error::not_found("profile with this name"))?))
}

/// Adds a custom profile, which can then never change.
///
/// It has the fields of `Profile`; those that are left out take the values of `weaveos`, but `retry`
/// takes that of `standard`.
#[utoipa::path(put, path = "/v1/profiles/{name}", tag = "profiles", request_body = Option<Object>, responses(
    (status = 201, description = "Created", body = Profile),
    (status = 200, description = "It was there already", body = Profile)))]
pub async fn put_profile(call: Call) -> Reply<Profile> {
    let (profile, is_new) = profiles::create(&call.app, call.param("name"), &call.body).await?;
    created(is_new, profile)
}

/// Gets the profile that a webhook uses.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/webhooks/{id}/profile", tag = "webhooks",
    responses((status = 200, description = "The profile", body = Profile)))]
pub async fn get_webhook_profile(call: Call) -> Reply<Profile> {
    let webhook = super::webhooks::find(&call).await?;
    ok(Profile::clone(&*profiles::of(&call.app, &webhook).await?))
}

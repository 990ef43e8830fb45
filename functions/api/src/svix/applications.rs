//! Applications, which are tenants.

use axum::http::StatusCode;
use hookwell_shared::actions::tenants::{self as actions, Settings};
use hookwell_shared::actions::{Actor, erase};
use hookwell_shared::domain::ids::Generation;
use hookwell_shared::domain::metadata::Metadata;
use hookwell_shared::domain::svix::{self, APPLICATION};
use hookwell_shared::domain::tenant::{self, OPS, Tenant};
use hookwell_shared::json::present;
use hookwell_shared::store::tenants;
use hookwell_shared::{Error, Result};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::paging::{self, List, Walk};
use super::query::{self, Query};
use crate::call::Call;
use crate::routes::{NoContent, Reply, created, ok};

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Fields {
    #[serde(deserialize_with = "present")]
    name: Option<String>,
    #[serde(deserialize_with = "present")]
    uid: Option<Option<String>>,
    #[serde(deserialize_with = "present")]
    throttle_rate: Option<Option<u32>>,
    /// The older name of `throttleRate`.
    #[serde(deserialize_with = "present")]
    rate_limit: Option<Option<u32>>,
    metadata: Option<Metadata>,
    /// An application can be sent back as it was read.
    id: IgnoredAny,
    created_at: IgnoredAny,
    updated_at: IgnoredAny,
}

impl Fields {
    fn uid(&self) -> Option<&str> {
        self.uid.as_ref()?.as_deref()
    }

    /// With `replace`, fields that are left out go back to their defaults.
    fn settings(&self, replace: bool) -> Result<Settings> {
        if self.name.as_ref().map_or(replace, String::is_empty) {
            return Err(Error::invalid("name", "an application needs a name"));
        }
        Ok(Settings {
            name: self.name.clone().map(Some),
            metadata: self.metadata.clone().or(replace.then(Metadata::new)),
            rate_limit: either_rate(self.throttle_rate, self.rate_limit).or(replace.then_some(None)),
            ..Settings::default()
        })
    }
}

/// `throttleRate`, unless only the older `rateLimit` has a value.
pub fn either_rate(newer: Option<Option<u32>>, older: Option<Option<u32>>) -> Option<Option<u32>> {
    newer.filter(Option::is_some).or(older).or(newer)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Application {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
    name: String,
    throttle_rate: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rate_limit: Option<u32>,
    metadata: Metadata,
    created_at: String,
    updated_at: String,
}

impl From<Tenant> for Application {
    fn from(tenant: Tenant) -> Self {
        Self {
            uid: uid_of(&tenant).map(str::to_owned),
            id: tenant.svix_id.unwrap_or(tenant.id.clone()),
            name: tenant.name.unwrap_or(tenant.id),
            throttle_rate: tenant.rate_limit,
            rate_limit: tenant.rate_limit,
            metadata: tenant.metadata,
            created_at: tenant.created_at.to_string(),
            updated_at: tenant.updated_at.unwrap_or(tenant.created_at).to_string(),
        }
    }
}

fn uid_of(tenant: &Tenant) -> Option<&str> {
    (tenant.svix_id.as_ref() != Some(&tenant.id)).then_some(&tenant.id)
}

/// Unlike a tenant, an application does not come to be by being used.
pub fn check_exists(call: &Call) -> Result<()> {
    match call.generation() {
        Generation::NONE => Err(Error::not_found("application with this id or uid")),
        _ => Ok(()),
    }
}

/// For the operations whose `application` field makes the one in their path if it is missing.
pub async fn find_or_create(call: &mut Call, fields: Option<&Fields>) -> Result<()> {
    let Some(fields) = fields.filter(|_| call.generation() == Generation::NONE) else {
        return check_exists(call);
    };
    if fields.uid() != Some(call.param("application")) {
        return Err(Error::invalid("application.uid", "it must be the uid in the path"));
    }
    // An application must not be made on a key that the cache holds and that has been revoked.
    call.reader.confirm(&call.app).await?;
    let made = make(call, fields, fields.uid(), None).await;
    (call.tenant, _) = made.map_err(|error| error.within("application"))?;
    Ok(())
}

/// Leaves one that has the uid as it is. Returns the application, and whether it is new.
async fn make(call: &Call, fields: &Fields, uid: Option<&str>, id: Option<&str>) -> Result<(Tenant, bool)> {
    let app = &*call.app;
    if let Some(uid) = uid {
        tenant::check_id(uid)?;
        svix::check_uid("uid", uid, APPLICATION)?;
    }
    let id = id.map_or_else(|| svix::new_id(APPLICATION, app.now(), app.random().bytes()), str::to_owned);
    let tenant = Tenant::unused(uid.unwrap_or(&id));
    // Webhooks that are added in the portal then have Svix's format too.
    let profile = Some(Some(svix::PROFILE.to_owned()));
    let settings = Settings { profile, svix_id: Some(id), ..fields.settings(true)? };
    actions::create(app, Actor { tenant: &tenant, ..call.actor() }, &settings).await
}

fn uid_is_taken() -> Error {
    Error::refused(409, "conflict", "uid: another application has it")
}

pub async fn list(call: Call) -> Reply<List<Application>> {
    let mut query = Query::of(&call);
    let walk = Walk::ordered(&mut query, false)?;
    query.finish()?;
    let listing = tenants::list_from(&call.app, walk.past(Some)?, walk.is_descending(), walk.limit).await;
    let (found, next) =
        listing.map_err(|error| if error.status() == 400 { paging::bad_iterator() } else { error })?;
    let mut page = walk.page();
    for tenant in found.into_iter().filter(|tenant| tenant.id != OPS) {
        page.push(tenants::cursor(&tenant), tenant.into(), 0);
    }
    next.into_iter().for_each(|next| page.stop_at(next));
    ok(page.into_list())
}

pub async fn create(call: Call) -> Reply<Application> {
    let may_exist = Query::only_flag(&call, "get_if_exists", false)?;
    let fields: Fields = call.json()?;
    match make(&call, &fields, fields.uid(), None).await? {
        (_, false) if !may_exist => Err(uid_is_taken().into()),
        (tenant, is_new) => created(is_new, tenant.into()),
    }
}

pub async fn get(call: Call) -> Reply<Application> {
    check_exists(&call)?;
    ok(call.tenant.into())
}

/// A new application keeps the id or uid in the path, which is how an import keeps Svix's ids.
pub async fn put(mut call: Call) -> Reply<Application> {
    query::take_dry_run(&mut call).await?;
    let fields: Fields = call.json()?;
    if call.generation() != Generation::NONE {
        return change(&call, &fields, true).await;
    }
    let named = call.param("application");
    let id = svix::is_id(APPLICATION, named).then_some(named);
    let uid = fields.uid().or(id.is_none().then_some(named));
    let (tenant, is_new) = make(&call, &fields, uid, id).await?;
    if is_new {
        return created(true, tenant.into());
    }
    // A tenant that has no Svix id yet takes this one.
    if tenant.id != named && (id.is_none() || tenant.svix_id.as_deref().is_some_and(|own| own != named)) {
        return Err(uid_is_taken().into());
    }
    let settings = Settings { svix_id: id.map(str::to_owned), ..fields.settings(true)? };
    ok(actions::configure(&call.app, Actor { tenant: &tenant, ..call.actor() }, &settings).await?.into())
}

pub async fn patch(call: Call) -> Reply<Application> {
    Query::none(&call)?;
    let fields = call.json()?;
    check_exists(&call)?;
    change(&call, &fields, false).await
}

async fn change(call: &Call, fields: &Fields, replace: bool) -> Reply<Application> {
    // Some SDKs write a uid that was left out of a whole application as `null`.
    let is_given = if replace { fields.uid().is_some() } else { fields.uid.is_some() };
    if is_given && fields.uid() != uid_of(&call.tenant) {
        return Err(
            Error::invalid("uid", "an application's uid is its tenant's id, and cannot change").into()
        );
    }
    ok(actions::configure(&call.app, call.actor(), &fields.settings(replace)?).await?.into())
}

pub async fn delete(call: Call) -> NoContent {
    Query::none(&call)?;
    check_exists(&call)?;
    erase::tenant(&call.app, call.actor(), false).await?;
    Ok(StatusCode::NO_CONTENT)
}

//! Listing, setting up and erasing tenants.

use hookwell_shared::Error;
use hookwell_shared::actions::erase;
use hookwell_shared::actions::tenants::{Settings, configure};
use hookwell_shared::domain::aws;
use hookwell_shared::domain::ids::Generation;
use hookwell_shared::domain::metadata::Metadata;
use hookwell_shared::domain::tenant::Tenant;
use hookwell_shared::json::present;
use hookwell_shared::store::tenants;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::jobs::{Started, started};
use super::{Reply, ok};
use crate::call::Call;
use crate::paging::{List, Paging};

/// Fields that are left out stay as they are, and `null` clears one.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TenantFields {
    #[serde(default, deserialize_with = "present")]
    name: Option<Option<String>>,
    /// For its new webhooks.
    #[serde(default, deserialize_with = "present")]
    profile: Option<Option<String>>,
    /// Your own string pairs, up to 4 KiB.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<IndexMap<String, String>>)]
    metadata: Option<Option<Metadata>>,
    /// Requests a second, for each of its webhooks that has no limit of its own.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 10_000)]
    rate_limit: Option<Option<u32>>,
    /// The `seq` of its first event. It can be set only before the first publish.
    #[schema(minimum = 1)]
    start_seq: Option<u64>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Tenant)]
pub struct TenantView {
    id: String,
    name: Option<String>,
    profile: Option<String>,
    metadata: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rate_limit: Option<u32>,
    /// What its roles in AWS must ask for.
    external_id: String,
    start_seq: u64,
    /// It will be erased when its pending deliveries have ended.
    draining: bool,
    #[schema(format = DateTime)]
    created_at: String,
}

impl From<Tenant> for TenantView {
    fn from(
        Tenant {
            id, name, profile, metadata, rate_limit, generation, seq_floor, draining, created_at, ..
        }: Tenant,
    ) -> Self {
        let external_id = aws::external_id(generation);
        Self {
            id,
            name,
            profile,
            metadata,
            rate_limit,
            external_id,
            start_seq: seq_floor + 1,
            draining,
            created_at: created_at.to_string(),
        }
    }
}

/// Lists the tenants.
#[utoipa::path(get, path = "/v1/tenants", tag = "tenants", params(Paging),
    responses((status = 200, description = "A page", body = List<TenantView>)))]
pub async fn list_tenants(call: Call) -> Reply<List<TenantView>> {
    let paging: Paging = call.query()?;
    let (found, next) = tenants::list(&call.app, paging.before.as_deref(), paging.limit()?).await?;
    ok(List { items: found.into_iter().map(Into::into).collect(), next })
}

/// Gets a tenant.
#[utoipa::path(get, path = "/v1/tenants/{tenant}", tag = "tenants",
    responses((status = 200, description = "The tenant", body = TenantView)))]
pub async fn get_tenant(call: Call) -> Reply<TenantView> {
    if call.generation() == Generation::NONE {
        return Err(Error::not_found("tenant with this id; one exists from its first use").into());
    }
    ok(call.tenant.into())
}

/// Changes a tenant's settings, making the tenant if need be.
#[utoipa::path(put, path = "/v1/tenants/{tenant}", tag = "tenants", request_body = Option<TenantFields>,
    responses((status = 200, description = "The tenant", body = TenantView)))]
pub async fn put_tenant(call: Call) -> Reply<TenantView> {
    let TenantFields { name, profile, metadata, rate_limit, start_seq } = call.json()?;
    let metadata = metadata.map(Option::unwrap_or_default);
    let settings = Settings { name, profile, metadata, rate_limit, start_seq, ..Settings::default() };
    ok(configure(&call.app, call.actor(), &settings).await?.into())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Erasure {
    /// Let its pending deliveries end first. It takes no new events meanwhile.
    drain: Option<bool>,
}

/// Erases a tenant with all that it holds.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}", tag = "tenants", params(Erasure),
    responses((status = 202, description = "Started", body = Started)))]
pub async fn erase_tenant(call: Call) -> Reply<Started> {
    let drain = call.query::<Erasure>()?.drain.unwrap_or(false);
    // A `drain` that was put in the body must not be overlooked.
    call.no_fields()?;
    started(erase::tenant(&call.app, call.actor(), drain).await?)
}

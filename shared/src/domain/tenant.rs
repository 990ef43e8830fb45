//! A customer of the team that runs Hookwell.

use serde::{Deserialize, Serialize};

use super::check;
use super::ids::Generation;
use super::metadata::Metadata;
use crate::json::is_default;
use crate::time::Timestamp;
use crate::{Error, Result};

/// Where Hookwell publishes its own news.
pub const OPS: &str = "_ops";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TenantRef {
    pub id: String,
    pub generation: Generation,
}

impl TenantRef {
    /// The owner of work that is about no one tenant.
    pub fn none() -> Self {
        Self { id: OPS.to_owned(), generation: Generation::NONE }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tenant {
    pub id: String,
    pub generation: Generation,
    pub created_at: Timestamp,
    /// No event of this tenant can have expired before this.
    pub first_expiry: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub profile: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: Metadata,
    /// The log's first `seq` is one above this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seq_floor: u64,
    /// It will be erased when its pending deliveries have ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub draining: bool,
    /// For each of its webhooks that has none of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rate_limit: Option<u32>,
    /// The id that it also answers to in Svix's API.
    #[serde(default, skip_serializing_if = "is_default")]
    pub svix_id: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub updated_at: Option<Timestamp>,
}

impl Tenant {
    pub fn new(id: &str, generation: Generation, created_at: Timestamp, first_expiry: Timestamp) -> Self {
        let id = id.to_owned();
        Self {
            id,
            generation,
            created_at,
            first_expiry,
            name: None,
            profile: None,
            metadata: Metadata::new(),
            seq_floor: 0,
            draining: false,
            rate_limit: None,
            svix_id: None,
            updated_at: None,
        }
    }

    /// Stands in for a tenant before its first use.
    pub fn unused(id: &str) -> Self {
        Self::new(id, Generation::NONE, Timestamp::EPOCH, Timestamp::EPOCH)
    }

    pub fn reference(&self) -> TenantRef {
        TenantRef { id: self.id.clone(), generation: self.generation }
    }

    /// Work that was added to a draining tenant would be erased undone.
    pub fn check_takes_work(&self) -> Result<()> {
        if self.draining { Err(being_erased()) } else { Ok(()) }
    }
}

pub fn being_erased() -> Error {
    let detail = "this tenant is being erased; its id is free again when its deliveries have ended";
    Error::refused(409, "tenant_erasing", detail)
}

pub fn check_not_reserved(id: &str) -> Result<()> {
    if id == OPS {
        return Err(Error::invalid("tenant", "`_ops` is Hookwell's own; it can be read and subscribed to"));
    }
    Ok(())
}

pub fn check_id(id: &str) -> Result<()> {
    if id == OPS || check::is_name(id, 128, "._:-") && id.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(());
    }
    Err(Error::invalid(
        "tenant",
        "use 1 to 128 characters of A-Z, a-z, 0-9 and ._:-, starting with a letter or digit",
    ))
}

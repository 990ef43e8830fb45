//! What callers can ask for. Each action takes who acts, so that an interface only has to translate.

pub mod aws_roles;
pub mod catalog;
pub mod erase;
pub mod preview;
pub mod publish;
pub mod recover;
pub mod resend;
pub mod reveal;
pub mod tenants;
pub mod tokens;
pub mod webhooks;

use crate::domain::credential::Credential;
use crate::domain::ids::Generation;
use crate::domain::tenant::Tenant;

/// A caller that has passed the access rule of what it asks for, and the tenant that it acts on.
#[derive(Clone, Copy)]
pub struct Actor<'a> {
    pub credential: &'a Credential,
    /// Until its first use it has `Generation::NONE`, and reads as empty.
    pub tenant: &'a Tenant,
}

impl Actor<'_> {
    pub fn generation(&self) -> Generation {
        self.tenant.generation
    }
}

//! What makes two requests with an `Idempotency-Key` the same request.

use sha2::{Digest, Sha256};

use super::credential::Credential;
use super::event;
use crate::{Error, Result};

pub const HEADER: &str = "Idempotency-Key";

#[derive(Clone, Debug)]
pub struct RequestKey {
    /// A hash of the credential, the path and the key.
    pub scope: String,
    /// A hash of the body.
    pub fingerprint: String,
}

impl RequestKey {
    /// `None` for an empty header. The IETF's draft puts the key in quotes, and most clients do not.
    pub fn new(header: &[u8], credential: &Credential, path: &str, body: &[u8]) -> Result<Option<Self>> {
        let key = String::from_utf8_lossy(header.trim_ascii());
        let key = key.strip_prefix('"').and_then(|key| key.strip_suffix('"')).unwrap_or(&key);
        if key.is_empty() {
            return Ok(None);
        }
        event::check_id(key)
            .map_err(|_| Error::invalid(HEADER, "use 1 to 256 printable ASCII characters"))?;
        let caller = credential.token().map_or("admin", |token| &token.id);
        let hash = |bytes: &[u8]| hex::encode(&Sha256::digest(bytes)[..16]);
        Ok(Some(Self { scope: hash(format!("{caller}\n{path}\n{key}").as_bytes()), fingerprint: hash(body) }))
    }

    /// For one tenant's part of a request, so that no two parts' events get the same id.
    pub fn for_tenant(&self, id: &str) -> Self {
        Self { scope: format!("{}/{id}", self.scope), ..self.clone() }
    }

    /// The `eventId` of an event that came without one: the same at each repeat.
    pub fn event_id(&self, index: usize) -> String {
        let hash = Sha256::digest(format!("{}/{index}", self.scope));
        let bytes = hash[..16].try_into().expect("a hash has 32 bytes");
        uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
    }

    /// Refuses a request whose body is not that of the first with its key.
    pub fn check_repeats(&self, first_fingerprint: &str) -> Result<()> {
        if self.fingerprint == first_fingerprint {
            return Ok(());
        }
        let detail = format!("{HEADER}: it was used for a request with another body; use a new key");
        Err(Error::refused(409, "idempotency_conflict", detail))
    }
}

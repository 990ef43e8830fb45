//! The part of a webhook that is only ever stored encrypted.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::json::is_default;
use crate::time::Timestamp;

/// Shown in place of anything secret.
pub const MASK: &str = "****";

/// Enough for a rotation that was repeated because its answer got lost.
const MAX_RETIRING: usize = 3;

/// How credentials are stored and compared. They are long and random, so a fast hash is enough.
pub fn digest(credential: &str) -> [u8; 32] {
    Sha256::digest(credential).into()
}

/// Has no `Debug`, so that it cannot be logged.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Secrets {
    pub signing: String,
    /// Earlier signing secrets, newest first, each with the end of its grace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retiring: Vec<(String, Timestamp)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: IndexMap<String, String>,
    /// The `Authorization` value that the URL's `user:password@` stands for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub login: Option<String>,
    /// The path and query of a URL that is itself a credential.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// For OAuth2.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client_secret: Option<String>,
    /// For TLS.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client_key: Option<String>,
}

impl Secrets {
    /// No earlier secret outlasts the new grace, so a grace of zero ends them all.
    pub fn rotate(&mut self, new: String, now: Timestamp, grace: Duration) {
        let end = now + grace;
        self.retiring.insert(0, (std::mem::replace(&mut self.signing, new), end));
        self.retiring.retain_mut(|(secret, until)| {
            *until = end.min(*until);
            *until > now && *secret != self.signing
        });
        self.retiring.truncate(MAX_RETIRING);
    }

    /// The current secret, then those still in their grace.
    pub fn signing_at(&self, now: Timestamp) -> Vec<&str> {
        let in_grace =
            self.retiring.iter().filter(|(_, until)| *until > now).map(|(secret, _)| secret.as_str());
        [self.signing.as_str()].into_iter().chain(in_grace).collect()
    }

    /// What `login` holds: the URL's password or, without one, its user name.
    fn password(&self) -> Option<String> {
        let pair = BASE64_STANDARD.decode(self.login.as_ref()?.strip_prefix("Basic ")?).ok()?;
        let (user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
        Some(if password.is_empty() { user } else { password }.to_owned())
    }

    /// Masks secrets that a server has echoed, since its answer is stored in clear. `authorization` is what
    /// the request had in that header.
    pub fn redact(&self, text: &str, authorization: Option<&str>) -> String {
        // Masking a value as short as `1` would only garble the text.
        const SHORTEST: usize = 6;
        const SHORTEST_IN_PATH: usize = 16;
        let values = self.headers.values().chain(&self.login).map(String::as_str).chain(authorization);
        let without_scheme = values.clone().filter_map(|value| Some(value.split_once(' ')?.1));
        let in_path = self.path.iter().flat_map(|path| path.split(['/', '?', '&', '=']));
        let password = self.password();
        let signing = self.retiring.iter().map(|(secret, _)| secret).chain([&self.signing]);
        let whole = signing.chain(&password).chain(&self.client_secret).chain(&self.path).map(String::as_str);
        (values
            .chain(whole)
            .chain(without_scheme)
            .chain(in_path.filter(|part| part.len() >= SHORTEST_IN_PATH)))
        .filter(|secret| secret.len() >= SHORTEST)
        .fold(text.to_owned(), |text, secret| {
            // A server may quote a form or a URL as it arrived.
            let encoded: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            text.replace(secret, MASK).replace(&encoded, MASK)
        })
    }
}

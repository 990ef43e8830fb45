//! OAuth2 client credentials: a webhook's settings, the request for a token, and its answer.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded;
use utoipa::ToSchema;

use super::address::AddressPolicy;
use super::check;
use super::secret::MASK;
use super::target::{Login, Target};
use crate::{Error, Result};

const MAX_CHARACTERS: usize = 2048;
/// For a token server that does not say. A 401 ends a token sooner.
const USUAL_LIFE: Duration = Duration::from_secs(3600);
const LONGEST_LIFE: Duration = Duration::from_secs(30 * 86_400);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OAuth2 {
    #[schema(example = "https://login.example.com/oauth/token")]
    pub token_url: String,
    pub client_id: String,
    /// Encrypted and masked.
    pub client_secret: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
}

/// Where a request for a token carries the client's id and secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClientAuth {
    Basic,
    Form,
}

pub struct TokenRequest {
    pub authorization: Option<String>,
    pub form: String,
}

impl OAuth2 {
    /// The settings as they are stored and shown, and the secret. `kept` is what a masked one stands for.
    pub fn split(&self, kept: Option<&str>, policy: &AddressPolicy) -> Result<(Self, String)> {
        let target = Target::parse("tokenUrl", &self.token_url, policy)?;
        if !matches!(target.login, Login::None) {
            return Err(Error::invalid(
                "tokenUrl",
                "leave `user:password@` out, and give clientId and clientSecret",
            ));
        }
        let required = |field, text: &str| {
            check::label(field, text.trim(), 1..=MAX_CHARACTERS).map(|()| text.trim().to_owned())
        };
        let optional = |field, text: &Option<String>| {
            text.as_deref()
                .filter(|text| !text.trim().is_empty())
                .map(|text| required(field, text))
                .transpose()
        };
        let secret = match self.client_secret.trim() {
            MASK => kept.ok_or_else(|| {
                Error::invalid(
                    "clientSecret",
                    "give it again, since a stored one never goes to a new token server",
                )
            })?,
            given => given,
        };
        let shown = Self {
            token_url: target.shown,
            client_id: required("clientId", &self.client_id)?,
            client_secret: MASK.to_owned(),
            scope: optional("scope", &self.scope)?,
            audience: optional("audience", &self.audience)?,
        };
        Ok((shown, required("clientSecret", secret)?))
    }

    pub fn request(&self, secret: &str, auth: ClientAuth) -> TokenRequest {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials");
        form.extend_pairs(self.scope.iter().map(|scope| ("scope", scope)));
        form.extend_pairs(self.audience.iter().map(|audience| ("audience", audience)));
        if auth == ClientAuth::Form {
            form.append_pair("client_id", &self.client_id).append_pair("client_secret", secret);
        }
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let pair = format!("{}:{}", encode(&self.client_id), encode(secret));
        let authorization =
            (auth == ClientAuth::Basic).then(|| format!("Basic {}", BASE64_STANDARD.encode(pair)));
        TokenRequest { authorization, form: form.finish() }
    }
}

/// The access token in a token server's answer, and how long it lasts.
pub fn read_token(body: &[u8]) -> Option<(String, Duration)> {
    let answer: Value = serde_json::from_slice(body).ok()?;
    let is_sendable = |token: &&str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    let token = answer["access_token"].as_str().filter(is_sendable)?;
    // Some servers write the number as a string.
    let seconds = answer["expires_in"].as_f64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
    let life = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    Some((token.to_owned(), life.filter(|life| !life.is_zero()).unwrap_or(USUAL_LIFE).min(LONGEST_LIFE)))
}

//! A wire format with its retry rules. Built-in and custom profiles are the same data, on one signing path.

mod body;
mod escape;
mod render;
mod signature;
mod summary;
pub mod template;

use std::sync::{Arc, LazyLock};

pub use body::BodyTemplate;
pub use escape::Chat;
use indexmap::IndexMap;
pub use render::{BodyTooLarge, max_body_bytes};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use signature::{Algorithm, Encoding, KeyForm, Signature};
pub use template::Facts;
use template::Place;
use utoipa::ToSchema;

use super::content_type::{self, Syntax};
use super::pattern::{MAX_PATTERNS, Pattern};
use super::retry::RetryPolicy;
use super::statuses::Statuses;
use super::{check, headers};
use crate::json::{self, object};
use crate::{Error, Result};

pub const DEFAULT_PROFILE: &str = "standard";
pub const MAX_TIMEOUT_SECONDS: u32 = 30;
pub const MAX_DISABLE_AFTER_SECONDS: u32 = 3650 * 86_400;
const MAX_PROFILE_BYTES: usize = 16 * 1024;

/// How many of the built-in profiles have always been there. A store can have its own under a later one's name.
const ORIGINAL_PROFILES: usize = 8;

static BUILT_IN: LazyLock<[Arc<Profile>; 13]> = LazyLock::new(|| {
    [
        include_str!("built_in/standard.json"),
        include_str!("built_in/standard-ed25519.json"),
        include_str!("built_in/weave.json"),
        include_str!("built_in/haystack.json"),
        include_str!("built_in/weaveos.json"),
        include_str!("built_in/polpo.json"),
        include_str!("built_in/github.json"),
        include_str!("built_in/stripe.json"),
        include_str!("built_in/cloudevents.json"),
        include_str!("built_in/slack.json"),
        include_str!("built_in/discord.json"),
        include_str!("built_in/teams.json"),
        include_str!("built_in/svix.json"),
    ]
    .map(|json| Arc::new(serde_json::from_str(json).expect("a built-in profile is valid")))
});

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Profile {
    pub name: String,
    /// JSON whose strings may hold placeholders.
    #[schema(value_type = Value)]
    pub body: BodyTemplate,
    #[serde(default = "json_type")]
    pub content_type: String,
    /// Its webhooks' paths and queries are secret, and payload text is escaped for this service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chat: Option<Chat>,
    pub headers: IndexMap<String, String>,
    #[serde(deserialize_with = "object")]
    pub signature: Signature,
    /// Like `2xx` or `302`.
    #[serde(default = "Statuses::any_2xx")]
    #[schema(value_type = Vec<String>)]
    pub success_statuses: Statuses,
    pub timeout_seconds: u32,
    #[serde(deserialize_with = "object")]
    pub retry: RetryPolicy,
    pub ordered: bool,
    /// The patterns of a webhook that gives none.
    #[schema(value_type = Vec<String>)]
    pub events: Vec<Pattern>,
    /// Patterns that also stand for others.
    #[schema(value_type = IndexMap<String, String>)]
    pub aliases: IndexMap<Pattern, Pattern>,
    /// Whether a 410 fails the delivery and disables the webhook.
    pub disable_on_gone: bool,
    pub disable_after_seconds: Option<u32>,
}

fn json_type() -> String {
    content_type::JSON.to_owned()
}

/// A body that is ready to be signed.
#[derive(Debug)]
pub struct Body {
    pub content_type: String,
    pub bytes: Vec<u8>,
}

/// The body of a request, with the headers that its profile asks for.
#[derive(Debug)]
pub struct Rendered {
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Profile {
    pub fn built_in(name: &str) -> Option<Arc<Self>> {
        BUILT_IN.iter().find(|profile| profile.name == name).cloned()
    }

    /// A built-in profile whose name no custom one can have.
    pub fn original(name: &str) -> Option<Arc<Self>> {
        BUILT_IN[..ORIGINAL_PROFILES].iter().find(|profile| profile.name == name).cloned()
    }

    pub fn all_built_in() -> &'static [Arc<Self>] {
        &*BUILT_IN
    }

    pub fn check_name(field: &str, name: &str) -> Result<()> {
        check::name(field, name, 64, "_-")
    }

    /// Reads a custom profile. Top-level fields that are left out take the values of `weaveos`, but `retry` takes
    /// that of `standard`.
    pub fn from_json(name: &str, body: &[u8]) -> Result<Self> {
        Self::with_retry_of(DEFAULT_PROFILE, name, body)
    }

    /// Whether this body may have made the stored profile. Format 1 gave it the `retry` of `weaveos`.
    pub fn was_made_by(&self, body: &[u8]) -> bool {
        // Unlike `Value`'s equality, this minds the order of the body's fields.
        let text = |profile: &Self| serde_json::to_string(profile).ok();
        let readings = [DEFAULT_PROFILE, "weaveos"].map(|base| Self::with_retry_of(base, &self.name, body));
        readings.iter().flatten().any(|reading| text(reading) == text(self))
    }

    fn with_retry_of(base: &str, name: &str, body: &[u8]) -> Result<Self> {
        Self::check_name("name", name)?;
        if body.len() > MAX_PROFILE_BYTES {
            return Err(Error::too_large("profile", format!("the limit is {MAX_PROFILE_BYTES} bytes")));
        }
        let mut fields: IndexMap<String, Value> = json::parse_body(include_bytes!("built_in/weaveos.json"))?;
        fields["name"] = name.into();
        fields["retry"] = json!(Self::original(base).expect("the base is built in").retry);
        fields.extend(json::parse_body::<IndexMap<String, Value>>(body)?);
        let profile: Self = serde_path_to_error::deserialize(Value::from_iter(fields))
            .map_err(|error| Error::invalid(error.path(), error.inner()))?;
        if profile.name != name {
            return Err(Error::invalid("name", format!("leave it out, or make it {name:?}")));
        }
        profile.check()?;
        Ok(profile)
    }

    fn check(&self) -> Result<()> {
        let body = self.body.strings();
        for text in &body {
            template::check(text, Place::Body).map_err(|problem| Error::invalid("body", problem))?;
        }
        if body.iter().map(|text| template::count(text, "data")).sum::<usize>() > 2 {
            return Err(Error::invalid("body", "use {data} at most twice"));
        }

        headers::check(self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())))?;
        for (name, value) in &self.headers {
            template::check(value, Place::Header)
                .map_err(|problem| Error::invalid(format!("headers[{name:?}]"), problem))?;
        }
        if !self.headers.values().any(|value| template::count(value, "signature") > 0) {
            return Err(Error::invalid("headers", "one of them must hold {signature}"));
        }

        let Signature { content, separator, .. } = &self.signature;
        template::check(content, Place::SignedContent)
            .map_err(|problem| Error::invalid("signature.content", problem))?;
        if template::count(content, "body") + template::count(content, "data") != 1 {
            return Err(Error::invalid("signature.content", "it must hold {body} or {data}, once"));
        }
        let is_separator = |text: &String| {
            (1..=16).contains(&text.len()) && text.bytes().all(|c| (b' '..=b'~').contains(&c))
        };
        if !separator.as_ref().is_none_or(is_separator) {
            return Err(Error::invalid("signature.separator", "use 1 to 16 printable ASCII characters"));
        }

        check::within("timeoutSeconds", self.timeout_seconds, 1..=MAX_TIMEOUT_SECONDS)?;
        check::within(
            "disableAfterSeconds",
            self.disable_after_seconds.unwrap_or(1),
            1..=MAX_DISABLE_AFTER_SECONDS,
        )?;
        check::at_most("events", self.events.len(), MAX_PATTERNS)?;
        check::at_most("aliases", self.aliases.len(), MAX_PATTERNS)?;
        content_type::check(&self.content_type)?;
        self.success_statuses.check_successes()?;
        self.retry.check()
    }

    pub fn sets_header(&self, name: &str) -> bool {
        self.headers.keys().any(|own| own.eq_ignore_ascii_case(name))
    }

    /// The patterns, and those that they are aliases of.
    pub fn expand(&self, patterns: &[Pattern]) -> Vec<Pattern> {
        let is_used = |alias: &Pattern| patterns.iter().any(|pattern| pattern.is_same_as(alias));
        let meant = self.aliases.iter().filter(|(alias, _)| is_used(alias)).map(|(_, meant)| meant);
        patterns.iter().chain(meant).cloned().collect()
    }

    /// Builds and signs a request. `secrets` are the current one, then any in their grace.
    pub fn render(&self, facts: &Facts, secrets: &[&str]) -> Result<Rendered> {
        let body = self.body_with(None, None, facts).map_err(|error| Error::too_large("body", error))?;
        self.sign(body, facts, secrets)
    }

    /// `template` and `content_type` take the place of its own.
    pub fn body_with(
        &self,
        template: Option<&BodyTemplate>,
        content_type: Option<&str>,
        facts: &Facts,
    ) -> Result<Body, BodyTooLarge> {
        let content_type = content_type.unwrap_or(&self.content_type).to_owned();
        let bytes =
            render::body(template.unwrap_or(&self.body), Syntax::of(&content_type), self.chat, facts)?;
        Ok(Body { content_type, bytes })
    }

    pub fn sign(
        &self,
        Body { content_type, bytes: body }: Body,
        facts: &Facts,
        secrets: &[&str],
    ) -> Result<Rendered> {
        let content = facts.fill(&self.signature.content, &body);
        let separator = self.signature.separator.as_deref();
        let signatures = (secrets.iter().take(if separator.is_some() { secrets.len() } else { 1 }))
            .map(|secret| self.signature.sign(secret, &content))
            .collect::<Result<Vec<_>>>()?
            .join(separator.unwrap_or_default());

        let mut headers = vec![(headers::CONTENT_TYPE.to_owned(), content_type)];
        if !self.sets_header(headers::USER_AGENT) {
            headers.push((headers::USER_AGENT.to_owned(), headers::OWN_USER_AGENT.to_owned()));
        }
        headers.extend(
            self.headers.iter().map(|(name, value)| (name.clone(), facts.fill_text(value, &signatures))),
        );
        Ok(Rendered { headers, body })
    }
}

//! Turning a caller's fields into a webhook.

use indexmap::IndexMap;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{MAX_CONCURRENCY, Webhook};
use crate::domain::address::AddressPolicy;
use crate::domain::filter::Filter;
use crate::domain::matching::Matching;
use crate::domain::pattern::{MAX_PATTERNS, Pattern};
use crate::domain::profile::{MAX_DISABLE_AFTER_SECONDS, MAX_TIMEOUT_SECONDS, Profile};
use crate::domain::secret::{MASK, Secrets};
use crate::domain::target::{self, Login, Target};
use crate::domain::{check, headers, retry};
use crate::json::{Object, present};
use crate::time::Timestamp;
use crate::{Error, Result};

const MAX_RATE_LIMIT: u32 = 10_000;

/// `null` puts a field back to its default.
#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WebhookFields {
    /// Required, but in a `PATCH`. `user:password@` becomes Basic auth.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, max_length = 2048, example = "https://example.com/hooks")]
    pub url: Option<String>,
    #[serde(default, deserialize_with = "present")]
    #[schema(max_length = 256)]
    pub name: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    pub active: Option<Option<bool>>,
    /// Its deliveries wait, and use up no attempts, until this is `false` again.
    #[serde(default, deserialize_with = "present")]
    pub paused: Option<Option<bool>>,
    /// Each is a name, `*` or `family.*`. Left out: the profile's default. Empty: nothing.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Vec<String>>, max_items = 200)]
    pub events: Option<Option<Vec<Pattern>>>,
    #[serde(default, deserialize_with = "present")]
    pub profile: Option<Option<String>>,
    /// Left out: the webhook keeps the one it has, or gets a new one.
    pub secret: Option<String>,
    /// Extra request headers, encrypted and masked like secrets.
    #[serde(default, deserialize_with = "present")]
    pub headers: Option<Option<IndexMap<String, String>>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<RetryDelays>)]
    pub retry: Option<Option<Object<RetryDelays>>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 30)]
    pub timeout_seconds: Option<Option<u32>>,
    /// One request at a time, in `seq` order.
    #[serde(default, deserialize_with = "present")]
    pub ordered: Option<Option<bool>>,
    /// Requests a second.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 10_000)]
    pub rate_limit: Option<Option<u32>>,
    /// Never more requests at once.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 256)]
    pub max_concurrency: Option<Option<u32>>,
    /// JSON pointers into `data`, each with the value, or list of values, that it must have.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Object>)]
    pub filter: Option<Option<Filter>>,
    /// Here `null` means never.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1)]
    pub disable_after_seconds: Option<Option<u32>>,
}

/// Replaces the profile's schedule, cap and deadline. An empty list means one attempt.
#[derive(Clone, serde::Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RetryDelays {
    #[schema(max_items = 50)]
    pub delays_seconds: Vec<u32>,
}

/// What a change needs to know of the world.
pub struct Context<'a> {
    /// The profile that the webhook will have.
    pub profile: &'a Profile,
    pub policy: &'a AddressPolicy,
    pub now: Timestamp,
    /// For a secret, if one is needed.
    pub random: [u8; 32],
}

/// The new webhook's `sealed` is still the old one.
pub struct Change {
    pub webhook: Webhook,
    pub secrets: Secrets,
    pub secret_was_generated: bool,
}

impl WebhookFields {
    /// Applies the fields to `old`, which for a new webhook is blank. With `replace`,
    /// fields that are left out go back to their defaults.
    pub fn apply(
        &self,
        old: &Webhook,
        old_secrets: &Secrets,
        replace: bool,
        context: &Context,
    ) -> Result<Change> {
        let profile = context.profile;
        let mut webhook = if replace { old.without_settings() } else { old.clone() };
        let mut secrets = old_secrets.clone();

        match &self.url {
            Some(url) => set_url(&mut webhook, &mut secrets, Target::parse(url, context.policy)?, &old.url)?,
            None if replace => return Err(Error::invalid("url", "this field is required")),
            None => {}
        }
        // Headers often hold credentials, which must not follow the URL to another host.
        let kept =
            if target::same_origin(&old.url, &webhook.url) { &old_secrets.headers } else { &IndexMap::new() };
        secrets.headers = match &self.headers {
            Some(given) => unmask(given.as_ref().unwrap_or(&IndexMap::new()), kept)?,
            None if replace => IndexMap::new(),
            None => kept.clone(),
        };
        check_headers(&secrets, profile)?;
        let secret_was_generated = self.set_secret(&mut secrets, old, context)?;

        self.set_settings(&mut webhook);
        // A replacement that does not mention it must not end a pause that someone else began.
        if let Some(paused) = self.paused {
            webhook.set_paused(paused.unwrap_or(false), context.now);
        }
        webhook.profile = profile.name.clone();
        webhook.matching.patterns = profile.expand(webhook.events.as_ref().unwrap_or(&profile.events));
        webhook.ordered = webhook.chosen_order.unwrap_or(profile.ordered);
        webhook.header_names = secrets.headers.keys().cloned().collect();
        webhook.public_key = profile.signature.public_key(&secrets.signing)?;
        check_settings(&webhook)?;
        webhook.updated_at = context.now;
        Ok(Change { webhook, secrets, secret_was_generated })
    }

    fn set_settings(&self, webhook: &mut Webhook) {
        fn set<T: Clone>(setting: &mut T, given: &Option<T>) {
            if let Some(given) = given {
                *setting = given.clone();
            }
        }
        set(&mut webhook.name, &self.name);
        set(&mut webhook.events, &self.events);
        set(&mut webhook.timeout_seconds, &self.timeout_seconds);
        set(&mut webhook.chosen_order, &self.ordered);
        set(&mut webhook.rate_limit, &self.rate_limit);
        set(&mut webhook.max_concurrency, &self.max_concurrency);
        set(&mut webhook.matching.active, &self.active.map(|active| active.unwrap_or(true)));
        set(&mut webhook.matching.filter, &self.filter.clone().map(Option::unwrap_or_default));
        set(&mut webhook.disable_after_seconds, &self.disable_after_seconds.map(Some));
        if let Some(retry) = &self.retry {
            webhook.retry_delays = retry.as_ref().map(|Object(retry)| retry.delays_seconds.clone());
        }
    }

    /// Returns whether it made one up.
    fn set_secret(&self, secrets: &mut Secrets, old: &Webhook, context: &Context) -> Result<bool> {
        let signature = &context.profile.signature;
        let generate = self.secret.is_none() && secrets.signing.is_empty();
        let is_new_secret = self.secret.as_ref().is_some_and(|secret| *secret != secrets.signing);
        if is_new_secret || old.profile != context.profile.name {
            secrets.retiring.clear();
        }
        match &self.secret {
            Some(secret) => secrets.signing = secret.clone(),
            None if generate => secrets.signing = signature.generate_secret(context.random),
            None => signature.check_secret(&secrets.signing).map_err(|_| {
                Error::invalid(
                    "secret",
                    "the present one does not suit the new profile; give a new one with it",
                )
            })?,
        }
        signature.check_secret(&secrets.signing).map(|()| generate)
    }
}

impl Webhook {
    fn without_settings(&self) -> Self {
        Self {
            matching: Matching { active: true, filter: Filter::default(), ..self.matching.clone() },
            name: None,
            events: None,
            chosen_order: None,
            retry_delays: None,
            timeout_seconds: None,
            rate_limit: None,
            max_concurrency: None,
            disable_after_seconds: None,
            ..self.clone()
        }
    }
}

fn set_url(webhook: &mut Webhook, secrets: &mut Secrets, target: Target, old_url: &str) -> Result<()> {
    match target.login {
        Login::None => secrets.login = None,
        Login::Basic(login) => secrets.login = Some(login),
        Login::Masked if secrets.login.is_some() && target::same_login(old_url, &target.shown) => {}
        Login::Masked => return Err(Error::invalid("url", "its password is masked; write the real one")),
    }
    webhook.url = target.shown;
    Ok(())
}

fn unmask(
    given: &IndexMap<String, String>,
    kept: &IndexMap<String, String>,
) -> Result<IndexMap<String, String>> {
    let unmask = |(name, value): (&String, &String)| {
        let (name, value) = (name.trim(), value.trim());
        let stored =
            || kept.iter().find(|(kept, _)| kept.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str());
        let value = if value == MASK { stored() } else { Some(value) };
        let masked =
            || Error::invalid(format!("headers[{name:?}]"), "its value is masked; write the real one");
        Ok((name.to_owned(), value.ok_or_else(masked)?.to_owned()))
    };
    given.iter().map(unmask).collect()
}

fn check_headers(secrets: &Secrets, profile: &Profile) -> Result<()> {
    headers::check(secrets.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())))?;
    if let Some(name) = secrets.headers.keys().find(|name| profile.sets_header(name)) {
        return Err(Error::invalid(
            format!("headers[{name:?}]"),
            "the profile sets this header; leave it out",
        ));
    }
    let is_custom = secrets.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
    if secrets.login.is_some() && (is_custom || profile.sets_header("authorization")) {
        return Err(Error::invalid("url", "`user:password@` and an Authorization header clash; keep one"));
    }
    Ok(())
}

fn check_settings(webhook: &Webhook) -> Result<()> {
    let disable_after = webhook.disable_after_seconds.flatten();
    check::label("name", webhook.name.as_deref().unwrap_or_default(), 0..=256)?;
    check::at_most("events", webhook.events.as_ref().map_or(0, Vec::len), MAX_PATTERNS)?;
    check::within("timeoutSeconds", webhook.timeout_seconds.unwrap_or(1), 1..=MAX_TIMEOUT_SECONDS)?;
    check::within("rateLimit", webhook.rate_limit.unwrap_or(1), 1..=MAX_RATE_LIMIT)?;
    check::within("disableAfterSeconds", disable_after.unwrap_or(1), 1..=MAX_DISABLE_AFTER_SECONDS)?;
    retry::check_delays(webhook.retry_delays.as_deref().unwrap_or_default())?;
    check::within("maxConcurrency", webhook.max_concurrency.unwrap_or(1), 1..=MAX_CONCURRENCY)?;
    webhook.matching.filter.check()
}

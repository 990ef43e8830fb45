//! Turning a caller's fields into a webhook.

use super::fields::WebhookFields;
use super::receiver::Edit;
use super::record::{MAX_CONCURRENCY, Webhook, check_rate_limit};
use super::templates::Templates;
use crate::domain::address::AddressPolicy;
use crate::domain::filter::Filter;
use crate::domain::matching::Matching;
use crate::domain::metadata::{self, Metadata};
use crate::domain::pattern::MAX_PATTERNS;
use crate::domain::profile::{MAX_DISABLE_AFTER_SECONDS, MAX_TIMEOUT_SECONDS, Profile};
use crate::domain::secret::Secrets;
use crate::domain::statuses::Statuses;
use crate::domain::{check, content_type, event, retry};
use crate::json::Object;
use crate::time::Timestamp;
use crate::{Error, Result};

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
    /// Its requests go somewhere else now.
    pub has_moved: bool,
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

        Edit { fields: self, profile, replace, webhook: &mut webhook, secrets: &mut secrets }
            .set_receiver(context.policy, context.now)?;
        let secret_was_generated = self.set_secret(&mut secrets, old, context)?;

        self.set_settings(&mut webhook)?;
        if let Some(edit) = &self.svix {
            edit.apply(&mut webhook.svix, old.number == 0)?;
        }
        // A replacement that does not mention it must not end a pause that someone else began.
        if let Some(paused) = self.paused {
            webhook.set_paused(paused.unwrap_or(false), context.now);
        }
        webhook.profile = profile.name.clone();
        // A webhook that is read and saved again must go on following its profile.
        webhook.content_type.take_if(|own| *own == profile.content_type);
        webhook.success_statuses.take_if(|own| *own == profile.success_statuses);
        if profile.chat.is_some() {
            webhook.templates.check_for_chat(webhook.content_type.as_deref())?;
        }
        webhook.matching.patterns = profile.expand(webhook.events.as_ref().unwrap_or(&profile.events));
        let is_fifo = webhook.aws.as_ref().is_some_and(|aws| aws.target.is_fifo());
        webhook.ordered = webhook.chosen_order.unwrap_or(profile.ordered || is_fifo);
        webhook.public_key = profile.signature.public_key(&secrets.signing)?;
        check_settings(&webhook)?;
        webhook.updated_at = context.now;
        let has_moved =
            (&webhook.url, &webhook.aws, &secrets.path) != (&old.url, &old.aws, &old_secrets.path);
        Ok(Change { webhook, secrets, secret_was_generated, has_moved })
    }

    fn set_settings(&self, webhook: &mut Webhook) -> Result<()> {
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
        set(&mut webhook.success_statuses, &self.success_statuses);
        set(&mut webhook.metadata, &self.metadata.clone().map(Option::unwrap_or_default));
        if let Some(given) = &self.content_type {
            webhook.content_type = given.as_ref().map(|given| given.trim().to_owned());
        }
        if let Some(channels) = &self.channels {
            webhook.matching.channels = event::checked_channels(channels.as_deref().unwrap_or_default())?;
        }
        if let Some(templates) = &self.body {
            webhook.templates = templates.as_ref().map(Templates::checked).transpose()?.unwrap_or_default();
        }
        Ok(())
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
            matching: Matching {
                active: true,
                filter: Filter::default(),
                channels: Vec::new(),
                ..self.matching.clone()
            },
            name: None,
            events: None,
            chosen_order: None,
            retry_delays: None,
            timeout_seconds: None,
            rate_limit: None,
            max_concurrency: None,
            disable_after_seconds: None,
            templates: Templates::default(),
            content_type: None,
            success_statuses: None,
            metadata: Metadata::default(),
            ..self.clone()
        }
    }
}

fn check_settings(webhook: &Webhook) -> Result<()> {
    let disable_after = webhook.disable_after_seconds.flatten();
    check::label("name", webhook.name.as_deref().unwrap_or_default(), 0..=256)?;
    check::at_most("events", webhook.events.as_ref().map_or(0, Vec::len), MAX_PATTERNS)?;
    check::within("timeoutSeconds", webhook.timeout_seconds.unwrap_or(1), 1..=MAX_TIMEOUT_SECONDS)?;
    check_rate_limit(webhook.rate_limit)?;
    check::within("disableAfterSeconds", disable_after.unwrap_or(1), 1..=MAX_DISABLE_AFTER_SECONDS)?;
    retry::check_delays(webhook.retry_delays.as_deref().unwrap_or_default())?;
    check::within("maxConcurrency", webhook.max_concurrency.unwrap_or(1), 1..=MAX_CONCURRENCY)?;
    webhook.content_type.as_deref().map(content_type::check).transpose()?;
    webhook.success_statuses.as_ref().map(Statuses::check_successes).transpose()?;
    metadata::check(&webhook.metadata)?;
    webhook.matching.filter.check()
}

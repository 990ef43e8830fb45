//! The part of a change that says where requests go, and what credentials go with them.

use indexmap::IndexMap;

use super::fields::WebhookFields;
use super::record::Webhook;
use crate::domain::address::AddressPolicy;
use crate::domain::aws::EVENT_ATTRIBUTE;
use crate::domain::headers::{self, CONTENT_TYPE, TEST_HEADER, USER_AGENT};
use crate::domain::profile::Profile;
use crate::domain::secret::{MASK, Secrets};
use crate::domain::target::{self, Login, Target};
use crate::domain::tls::Tls;
use crate::json::Object;
use crate::time::Timestamp;
use crate::{Error, Result};

/// A webhook and its secrets on their way from old to new.
pub(super) struct Edit<'a> {
    pub fields: &'a WebhookFields,
    pub profile: &'a Profile,
    /// Fields that are left out go back to their defaults.
    pub replace: bool,
    pub webhook: &'a mut Webhook,
    pub secrets: &'a mut Secrets,
}

impl Edit<'_> {
    pub fn set_receiver(&mut self, policy: &AddressPolicy, now: Timestamp) -> Result<()> {
        let old_url = self.webhook.url.clone();
        self.set_address(policy)?;
        if !target::same_origin(&old_url, &self.webhook.url) {
            self.forget_credentials();
        }
        self.set_headers()?;
        self.set_oauth2(policy).map_err(|error| error.within("oauth2"))?;
        self.set_tls(now).map_err(|error| error.within("tls"))?;
        self.check_authorization()?;
        self.check_aws()
    }

    /// `None` to leave it as it is, and `Some(None)` to clear it.
    fn given<'f, T>(&self, field: &'f Option<Option<T>>) -> Option<Option<&'f T>> {
        field.as_ref().map(Option::as_ref).or(self.replace.then_some(None))
    }

    fn set_address(&mut self, policy: &AddressPolicy) -> Result<()> {
        match (self.given(&self.fields.url), self.given(&self.fields.aws)) {
            (Some(Some(_)), Some(Some(_))) => {
                return Err(Error::invalid("aws", "give it or `url`, not both"));
            }
            (Some(Some(url)), _) => self.set_url(Target::parse("url", url, policy)?)?,
            (_, Some(Some(Object(aws)))) => {
                (self.webhook.url, self.webhook.aws) = (aws.target.to_string(), Some(Box::new(aws.clone())));
                (self.secrets.login, self.secrets.path) = (None, None);
            }
            (url, aws) => {
                if if self.webhook.aws.is_some() { aws.is_some() } else { url.is_some() } {
                    return Err(Error::invalid("url", "this field is required, unless `aws` is given"));
                }
            }
        }
        if self.profile.chat.is_some() && self.webhook.aws.is_none() && self.secrets.path.is_none() {
            let (shown, path) = target::hide_path(&self.webhook.url)?;
            (self.webhook.url, self.secrets.path) = (shown, Some(path));
        }
        Ok(())
    }

    fn set_url(&mut self, Target { shown, login }: Target) -> Result<()> {
        let (old_url, secrets) = (&self.webhook.url, &mut *self.secrets);
        match login {
            Login::None => secrets.login = None,
            Login::Basic(login) => secrets.login = Some(login),
            Login::Masked if secrets.login.is_some() && target::same_login(old_url, &shown) => {}
            Login::Masked => return Err(Error::invalid("url", "its password is masked; write the real one")),
        }
        if !target::has_hidden_path(&shown) {
            secrets.path = None;
        } else if secrets.path.is_none() || !target::same_origin(old_url, &shown) {
            return Err(Error::invalid("url", "its path is masked; write the whole URL"));
        }
        (self.webhook.url, self.webhook.aws) = (shown, None);
        Ok(())
    }

    /// They must not follow the URL to another host.
    fn forget_credentials(&mut self) {
        (self.webhook.oauth2, self.secrets.client_secret) = (None, None);
        (self.webhook.tls, self.secrets.client_key) = (None, None);
        self.secrets.headers.clear();
    }

    fn set_headers(&mut self) -> Result<()> {
        if let Some(given) = self.given(&self.fields.headers) {
            self.secrets.headers = unmask(given.unwrap_or(&IndexMap::new()), &self.secrets.headers)?;
        }
        let own = &self.secrets.headers;
        headers::check(own.iter().map(|(name, value)| (name.as_str(), value.as_str())))?;
        if let Some(name) = own.keys().find(|name| self.profile.sets_header(name)) {
            return Err(Error::invalid(
                format!("headers[{name:?}]"),
                "the profile sets this header; leave it out",
            ));
        }
        self.webhook.header_names = own.keys().cloned().collect();
        Ok(())
    }

    fn set_oauth2(&mut self, policy: &AddressPolicy) -> Result<()> {
        let Some(given) = self.given(&self.fields.oauth2) else { return Ok(()) };
        let (old, old_secret) = (self.webhook.oauth2.take(), self.secrets.client_secret.take());
        if let Some(Object(new)) = given {
            let is_same_server =
                old.is_some_and(|old| target::same_origin(&old.token_url, new.token_url.trim()));
            // The token server is shown the certificate too.
            if !is_same_server && !target::same_origin(&self.webhook.url, new.token_url.trim()) {
                self.secrets.client_key = None;
            }
            let (shown, secret) = new.split(old_secret.as_deref().filter(|_| is_same_server), policy)?;
            (self.webhook.oauth2, self.secrets.client_secret) = (Some(Box::new(shown)), Some(secret));
        }
        Ok(())
    }

    fn set_tls(&mut self, now: Timestamp) -> Result<()> {
        let Some(given) = self.given(&self.fields.tls) else {
            let has_certificate =
                self.webhook.tls.as_ref().is_some_and(|tls| tls.client_certificate.is_some());
            if has_certificate && self.secrets.client_key.is_none() {
                return Err(Error::invalid(
                    "clientKey",
                    "the token server is on a new host; give `tls` again",
                ));
            }
            return Ok(());
        };
        let split = given.map(|Object(new)| new.split(self.secrets.client_key.as_deref(), now));
        let (shown, key) = split.transpose()?.unwrap_or_default();
        (self.webhook.tls, self.secrets.client_key) =
            ((shown != Tls::default()).then(|| Box::new(shown)), key);
        Ok(())
    }

    fn check_authorization(&self) -> Result<()> {
        let is_own =
            self.secrets.headers.keys().any(|name| name.eq_ignore_ascii_case(headers::AUTHORIZATION));
        let has_header = is_own || self.profile.sets_header(headers::AUTHORIZATION);
        match (self.webhook.oauth2.is_some(), self.secrets.login.is_some(), has_header) {
            (true, true, _) => {
                Err(Error::invalid("oauth2", "it and the URL's `user:password@` clash; keep one"))
            }
            (true, _, true) => {
                Err(Error::invalid("oauth2", "it and an Authorization header clash; keep one"))
            }
            (_, true, true) => {
                Err(Error::invalid("url", "`user:password@` and an Authorization header clash; keep one"))
            }
            _ => Ok(()),
        }
    }

    fn check_aws(&self) -> Result<()> {
        let Some(aws) = &self.webhook.aws else { return Ok(()) };
        for (field, is_set) in
            [("oauth2", self.webhook.oauth2.is_some()), ("tls", self.webhook.tls.is_some())]
        {
            if is_set {
                return Err(Error::invalid(field, "it is for a `url`; leave it out beside `aws`"));
            }
        }
        let named = self.profile.headers.keys().chain(self.secrets.headers.keys()).map(String::as_str);
        let named = named.filter(|name| !name.eq_ignore_ascii_case(USER_AGENT));
        aws.target.check_headers(
            &[CONTENT_TYPE, EVENT_ATTRIBUTE, TEST_HEADER].into_iter().chain(named).collect::<Vec<_>>(),
        )
    }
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

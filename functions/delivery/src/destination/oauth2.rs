//! A webhook's OAuth2 access token: from memory, from the table, or from its token server.

use std::time::Duration;

use hookwell_shared::domain::content_type;
use hookwell_shared::domain::delivery::ErrorCode;
use hookwell_shared::domain::headers::{AUTHORIZATION, CONTENT_TYPE, OWN_USER_AGENT, USER_AGENT};
use hookwell_shared::domain::oauth2::{self, ClientAuth, OAuth2};
use hookwell_shared::domain::{secret, target};
use hookwell_shared::ports::{Answer, Post, Transport};
use hookwell_shared::store::access_tokens::{AccessToken, Slot};
use serde_json::{Value, json};

use super::grants::{Grant, Grants};
use super::interface::{Failure, Request, Stage};

const MAX_REASON_BYTES: usize = 300;
/// A receiver that refuses every token must not use up a token server's quota.
const REPLACEMENT_KEPT: Duration = Duration::from_secs(60);

pub struct TokenSource<'a> {
    pub tokens: &'a Grants<String>,
    pub transport: &'a dyn Transport,
    pub request: &'a Request<'a>,
    pub settings: &'a OAuth2,
}

impl TokenSource<'_> {
    /// Any but `rejected`, unless that has only just replaced another, or the token server gives it again.
    pub async fn token(&self, rejected: Option<&str>) -> Result<String, Failure> {
        let Request { app, tenant, webhook, secrets, .. } = self.request;
        let all = json!([tenant, webhook.number, self.settings, secrets.client_secret, webhook.tls]);
        let slot = Slot {
            generation: tenant.generation,
            webhook: webhook.number,
            settings: secret::digest(&all.to_string()),
        };
        let is_usable = |grant: &Grant<String>| {
            app.now() < grant.until
                && (Some(grant.value.as_str()) != rejected || app.now() < grant.kept_until)
        };
        // The table only saves fetches, so its faults do not fail the attempt.
        let fetch = async {
            let stored = slot.get(app).await.inspect_err(|error| app.report(error)).ok().flatten();
            let as_grant = |AccessToken { value, until, kept_until }| Grant { value, until, kept_until };
            if let Some(grant) = stored.map(as_grant).filter(is_usable) {
                return Ok(grant);
            }
            let mut grant = self.fetch().await?;
            if rejected.is_some() {
                grant.kept_until = app.now() + REPLACEMENT_KEPT;
            }
            let Grant { value, until, kept_until } = grant.clone();
            let token = AccessToken { value, until, kept_until };
            slot.put(app, &token).await.inspect_err(|error| app.report(error)).ok();
            Ok(grant)
        };
        self.tokens.get(slot.settings, is_usable, fetch).await
    }

    async fn fetch(&self) -> Result<Grant<String>, Failure> {
        let asked_at = self.request.app.now();
        let mut answer = self.ask(ClientAuth::Basic).await?;
        // The standard has every server take Basic, but many read only the form.
        if matches!(answer.status, 400 | 401 | 403) {
            answer = self.ask(ClientAuth::Form).await?;
        }
        if (300..400).contains(&answer.status) {
            return Err(failure(format!(
                "it answered {}; redirects are not followed, so use the final URL",
                answer.status
            )));
        }
        if !(200..300).contains(&answer.status) {
            return Err(failure(format!("it answered {}{}", answer.status, self.reason(&answer))));
        }
        let (token, life) = oauth2::read_token(&answer.body).ok_or_else(|| {
            failure(format!("its answer is not JSON with an `access_token`{}", self.reason(&answer)))
        })?;
        Ok(Grant::lasting(token, asked_at, life))
    }

    async fn ask(&self, auth: ClientAuth) -> Result<Answer, Failure> {
        let asking =
            self.settings.request(self.request.secrets.client_secret.as_deref().unwrap_or_default(), auth);
        let fixed = [
            (CONTENT_TYPE, content_type::FORM),
            ("Accept", content_type::JSON),
            (USER_AGENT, OWN_USER_AGENT),
        ];
        let headers =
            fixed.into_iter().chain(asking.authorization.as_deref().map(|value| (AUTHORIZATION, value)));
        let post = Post {
            url: target::request_url(&self.settings.token_url, None).map_err(failure)?,
            headers: headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            capitalized: true,
            body: asking.form.into(),
            tls: self.request.tls(),
            timeout: self.request.time_left(),
            needs_body: true,
        };
        self.transport
            .post(post)
            .await
            .map_err(|why| failure(why.message.replace("the receiver", "the server")))
    }

    /// Only the standard's fields for an error, since any other part of an answer could be a credential.
    fn reason(&self, answer: &Answer) -> String {
        let fields: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let parts = ["error", "error_description"].into_iter().filter_map(|name| fields[name].as_str());
        let (secrets, said) = (self.request.secrets, parts.flat_map(|part| [": ", part]).collect::<String>());
        let basic =
            self.settings.request(secrets.client_secret.as_deref().unwrap_or_default(), ClientAuth::Basic);
        let mut reason = secrets.redact(&said, basic.authorization.as_deref());
        reason.truncate(reason.floor_char_boundary(MAX_REASON_BYTES));
        reason
    }
}

fn failure(why: impl std::fmt::Display) -> Failure {
    let message = format!("the OAuth2 token server gave no token: {why}");
    Failure { stage: Stage::Before, code: ErrorCode::Oauth2, message }
}

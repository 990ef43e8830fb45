//! What every kind of destination takes and gives.

use std::time::Duration;

use async_trait::async_trait;
use hookwell_shared::domain::delivery::{Delivery, ErrorCode};
use hookwell_shared::domain::headers::{AUTHORIZATION, TEST_HEADER};
use hookwell_shared::domain::profile::{BodyTooLarge, Profile, Rendered};
use hookwell_shared::domain::secret::{MASK, Secrets};
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::domain::tls::Tls;
use hookwell_shared::domain::trace;
use hookwell_shared::domain::webhook::Webhook;
use hookwell_shared::ports::NoAnswer;
use hookwell_shared::time::Timestamp;
use hookwell_shared::{App, Result};
use indexmap::IndexMap;

/// How much of an answer is stored.
const SHOWN_BYTES: usize = 1024;

#[async_trait]
pub trait Destination: Send + Sync {
    /// An error is Hookwell's own, and uses up no attempt. The receiver's are in the outcome.
    async fn send(&self, request: &Request<'_>, message: Rendered) -> Result<Outcome>;
}

pub struct Request<'a> {
    pub app: &'a App,
    pub tenant: &'a TenantRef,
    pub webhook: &'a Webhook,
    pub profile: &'a Profile,
    pub secrets: &'a Secrets,
    pub delivery: &'a Delivery,
    pub traceparent: Option<&'a str>,
    pub began_at: Timestamp,
}

impl Request<'_> {
    /// The timeout is for the whole attempt, with any call for a credential.
    pub fn time_left(&self) -> Duration {
        self.webhook.timeout(self.profile).saturating_sub(self.app.now().since(self.began_at))
    }

    /// The profile's headers, then the webhook's.
    pub fn headers(&self, mut headers: Vec<(String, String)>) -> Vec<(String, String)> {
        // Of Hookwell's own headers, a webhook can have only `User-Agent`.
        headers.retain(|(name, _)| !self.is_webhooks_own(name));
        headers.extend(self.secrets.headers.clone());
        headers.extend(self.delivery.event.is_test().then(|| (TEST_HEADER.to_owned(), "true".to_owned())));
        let has_trace = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(trace::HEADER));
        headers.extend(
            self.traceparent.filter(|_| !has_trace).map(|it| (trace::HEADER.to_owned(), it.to_owned())),
        );
        headers
    }

    pub fn tls(&self) -> Option<Tls> {
        let shown = self.webhook.tls.as_deref()?;
        Some(Tls { client_key: self.secrets.client_key.clone(), ..shown.clone() })
    }

    /// The part of an answer that may be stored. `authorization` is what the request had in that header.
    pub fn shown(&self, answer: &str, authorization: Option<&str>) -> String {
        let text = self.secrets.redact(answer, authorization);
        text[..text.floor_char_boundary(SHOWN_BYTES)].to_owned()
    }

    pub fn with_headers_if_failed(&self, outcome: Outcome, sent: Vec<(String, String)>) -> Outcome {
        let masked = |(name, value): (String, String)| {
            let is_secret = self.is_webhooks_own(&name) || name.eq_ignore_ascii_case(AUTHORIZATION);
            (name, if is_secret { MASK.to_owned() } else { value })
        };
        Outcome {
            headers: outcome.failure.is_some().then(|| sent.into_iter().map(masked).collect()),
            ..outcome
        }
    }

    fn is_webhooks_own(&self, header: &str) -> bool {
        self.secrets.headers.keys().any(|own| own.eq_ignore_ascii_case(header))
    }
}

/// All of it may be shown to the webhook's owner, so it holds no secret.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub status: Option<u16>,
    pub response: Option<String>,
    pub location: Option<String>,
    /// Those of a request that failed.
    pub headers: Option<IndexMap<String, String>>,
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub stage: Stage,
    pub code: ErrorCode,
    pub message: String,
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}

impl From<NoAnswer> for Failure {
    fn from(NoAnswer { code, message }: NoAnswer) -> Self {
        let may_have_arrived = matches!(code, ErrorCode::Timeout | ErrorCode::Connection);
        Self { stage: if may_have_arrived { Stage::During } else { Stage::Before }, code, message }
    }
}

impl From<BodyTooLarge> for Failure {
    fn from(error: BodyTooLarge) -> Self {
        Self { stage: Stage::Unsendable, code: ErrorCode::BodyTooLarge, message: error.to_string() }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// The message itself is at fault, so no later attempt would do better.
    Unsendable,
    /// The receiver cannot have seen the request.
    Before,
    /// The receiver may have acted on it, but no answer came.
    During,
    After(Refusal),
}

impl Stage {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unsendable => "unsendable",
            Self::Before => "before",
            Self::During => "during",
            Self::After(_) => "after",
        }
    }
}

/// What a receiver asked for when it refused.
#[derive(Clone, Copy, Debug, Default)]
pub struct Refusal {
    pub retry_after: Option<Duration>,
    /// `retry_after` is for all its requests, and not for this one alone.
    pub is_overloaded: bool,
    /// It is never to be called again.
    pub is_gone: bool,
}

impl Refusal {
    /// For how long it asks for no request at all.
    pub fn hold(self) -> Option<Duration> {
        self.retry_after.filter(|_| self.is_overloaded)
    }
}

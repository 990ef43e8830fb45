//! What every kind of destination takes and gives.

use std::time::Duration;

use async_trait::async_trait;
use hookwell_shared::Result;
use hookwell_shared::domain::delivery::ErrorCode;
use hookwell_shared::domain::profile::{Profile, Rendered};
use hookwell_shared::domain::secret::Secrets;
use hookwell_shared::domain::webhook::Webhook;
use hookwell_shared::ports::Clock;
use indexmap::IndexMap;

#[async_trait]
pub trait Destination: Send + Sync {
    /// An error is Hookwell's own, and uses up no attempt. The receiver's are in the outcome.
    async fn send(&self, request: Request<'_>) -> Result<Outcome>;
}

pub struct Request<'a> {
    pub webhook: &'a Webhook,
    pub profile: &'a Profile,
    pub secrets: &'a Secrets,
    /// Signed, as its profile says.
    pub message: Rendered,
    pub is_test: bool,
    pub clock: &'a dyn Clock,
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

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// The receiver cannot have seen the request.
    Before,
    /// The receiver may have acted on it, but no answer came.
    During,
    After(Refusal),
}

impl Stage {
    pub fn name(&self) -> &'static str {
        match self {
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

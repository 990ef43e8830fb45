//! A POST to the webhook's URL.

use std::sync::Arc;

use async_trait::async_trait;
use hookwell_shared::Result;
use hookwell_shared::domain::delivery::ErrorCode;
use hookwell_shared::domain::headers::AUTHORIZATION;
use hookwell_shared::domain::profile::Rendered;
use hookwell_shared::domain::{retry_after, target};
use hookwell_shared::ports::{Answer, Post, Transport};

use super::grants::Grants;
use super::interface::{Destination, Failure, Outcome, Refusal, Request, Stage};
use super::oauth2::TokenSource;

pub struct Http {
    transport: Arc<dyn Transport>,
    tokens: Grants<String>,
}

#[async_trait]
impl Destination for Http {
    async fn send(&self, request: &Request<'_>, message: Rendered) -> Result<Outcome> {
        let Request { webhook, profile, secrets, .. } = request;
        let post = Post {
            url: target::request_url(&webhook.url, secrets.path.as_deref())?,
            headers: request.headers(message.headers),
            capitalized: profile.headers.keys().any(|name| name.starts_with(char::is_uppercase)),
            body: message.body.into(),
            tls: request.tls(),
            timeout: request.time_left(),
            needs_body: false,
        };
        let Some(settings) = &webhook.oauth2 else {
            return Ok(self.post(request, post, secrets.login.as_deref()).await);
        };
        let source = TokenSource { tokens: &self.tokens, transport: &*self.transport, request, settings };
        Ok(Box::pin(self.post_with_token(&source, post)).await.unwrap_or_else(Outcome::from))
    }
}

impl Http {
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, tokens: Grants::default() }
    }

    /// A token can be revoked before it expires, so a 401 gets one more request, with a new one.
    async fn post_with_token(&self, source: &TokenSource<'_>, post: Post) -> Result<Outcome, Failure> {
        let request = source.request;
        let with_time_left = || Post { timeout: request.time_left(), ..post.clone() };
        let token = source.token(None).await?;
        let outcome = self.post(request, with_time_left(), Some(&format!("Bearer {token}"))).await;
        if outcome.status != Some(401) || outcome.failure.is_none() {
            return Ok(outcome);
        }
        let next = source.token(Some(&token)).await?;
        if next == token {
            return Ok(outcome);
        }
        Ok(self.post(request, with_time_left(), Some(&format!("Bearer {next}"))).await)
    }

    async fn post(&self, request: &Request<'_>, mut post: Post, authorization: Option<&str>) -> Outcome {
        post.headers.extend(authorization.map(|value| (AUTHORIZATION.to_owned(), value.to_owned())));
        let headers = post.headers.clone();
        let outcome = match self.transport.post(post).await {
            Ok(answer) => judge(request, &answer, authorization),
            Err(no_answer) => Failure::from(no_answer).into(),
        };
        request.with_headers_if_failed(outcome, headers)
    }
}

fn judge(request: &Request, answer: &Answer, authorization: Option<&str>) -> Outcome {
    let (Request { app, webhook, profile, .. }, status) = (request, answer.status);
    let failure = (!webhook.success_statuses(profile).contains(status)).then(|| {
        let refusal = Refusal {
            retry_after: answer.retry_after.as_ref().and_then(|value| retry_after::parse(value, app.now())),
            is_overloaded: status == 429,
            is_gone: status == 410 && profile.disable_on_gone,
        };
        let (code, advice) = match status {
            200..=299 => (ErrorCode::HttpStatus, ", which is not among `successStatuses`"),
            300..=399 => (
                ErrorCode::Redirect,
                "; redirects are not followed, so use the final URL, or add this status to `successStatuses`",
            ),
            _ => (ErrorCode::HttpStatus, ""),
        };
        Failure {
            stage: Stage::After(refusal),
            code,
            message: format!("the receiver answered {status}{advice}"),
        }
    });
    let shown = |text: &str| request.shown(text, authorization);
    Outcome {
        status: Some(status),
        response: (!answer.body.is_empty()).then(|| shown(&String::from_utf8_lossy(&answer.body))),
        location: answer.location.as_deref().filter(|_| (300..=399).contains(&status)).map(shown),
        headers: None,
        failure,
    }
}

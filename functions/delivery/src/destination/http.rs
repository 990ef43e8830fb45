//! A POST to the webhook's URL.

use std::sync::Arc;

use async_trait::async_trait;
use hookwell_shared::Result;
use hookwell_shared::domain::delivery::ErrorCode;
use hookwell_shared::domain::headers::TEST_HEADER;
use hookwell_shared::domain::profile::Profile;
use hookwell_shared::domain::retry::parse_retry_after;
use hookwell_shared::domain::secret::{MASK, Secrets};
use hookwell_shared::domain::target;
use hookwell_shared::ports::{Answer, NoAnswer, Post, RESPONSE_BYTES, Transport};
use hookwell_shared::time::Timestamp;

use super::interface::{Destination, Failure, Outcome, Refusal, Request, Stage};

const AUTHORIZATION: &str = "Authorization";

pub struct Http(pub Arc<dyn Transport>);

#[async_trait]
impl Destination for Http {
    async fn send(&self, request: Request<'_>) -> Result<Outcome> {
        let Request { webhook, profile, secrets, message, is_test, clock } = request;
        let mut headers = message.headers;
        // Of Hookwell's own headers, a webhook can have only `User-Agent`.
        headers.retain(|(name, _)| !is_webhooks_own(secrets, name));
        headers.extend(secrets.headers.clone());
        headers.extend(secrets.login.clone().map(|login| (AUTHORIZATION.to_owned(), login)));
        headers.extend(is_test.then(|| (TEST_HEADER.to_owned(), "true".to_owned())));
        let post = Post {
            url: target::request_url(&webhook.url)?,
            headers: headers.clone(),
            capitalized: profile.headers.keys().any(|name| name.starts_with(char::is_uppercase)),
            body: message.body.into(),
            timeout: webhook.timeout(profile),
        };

        let mut outcome = match self.0.post(post).await {
            Ok(answer) => judge(&answer, profile, secrets, clock.now()),
            Err(NoAnswer { code, message }) => {
                let may_have_arrived = matches!(code, ErrorCode::Timeout | ErrorCode::Connection);
                let stage = if may_have_arrived { Stage::During } else { Stage::Before };
                Outcome { failure: Some(Failure { stage, code, message }), ..Outcome::default() }
            }
        };
        let masked = |(name, value): (String, String)| {
            let is_secret = is_webhooks_own(secrets, &name) || name.eq_ignore_ascii_case(AUTHORIZATION);
            (name, if is_secret { MASK.to_owned() } else { value })
        };
        outcome.headers = outcome.failure.is_some().then(|| headers.into_iter().map(masked).collect());
        Ok(outcome)
    }
}

fn judge(answer: &Answer, profile: &Profile, secrets: &Secrets, now: Timestamp) -> Outcome {
    let status = answer.status;
    let refusal = Refusal {
        retry_after: answer.retry_after.as_ref().and_then(|value| parse_retry_after(value, now)),
        is_overloaded: status == 429,
        is_gone: status == 410 && profile.disable_on_gone,
    };
    let refused = |code, advice: &str| Failure {
        stage: Stage::After(refusal),
        code,
        message: format!("the receiver answered {status}{advice}"),
    };
    let failure = match status {
        200..=299 => None,
        300..=399 => Some(refused(ErrorCode::Redirect, "; redirects are not followed, so use the final URL")),
        _ => Some(refused(ErrorCode::HttpStatus, "")),
    };
    let shown = |text: &str| {
        let mut text = secrets.redact(text);
        text.truncate(text.floor_char_boundary(RESPONSE_BYTES));
        text
    };
    Outcome {
        status: Some(status),
        response: (!answer.body.is_empty()).then(|| shown(&String::from_utf8_lossy(&answer.body))),
        location: answer.location.as_deref().filter(|_| (300..=399).contains(&status)).map(shown),
        headers: None,
        failure,
    }
}

fn is_webhooks_own(secrets: &Secrets, header: &str) -> bool {
    secrets.headers.keys().any(|own| own.eq_ignore_ascii_case(header))
}

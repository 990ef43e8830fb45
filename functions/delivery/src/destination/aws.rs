//! A message to a queue, a topic or a bus in the customer's AWS account.

use async_trait::async_trait;
use hookwell_shared::actions::aws_roles;
use hookwell_shared::domain::aws::{self, AwsDestination, EVENT_ATTRIBUTE, Service, Target};
use hookwell_shared::domain::delivery::ErrorCode;
use hookwell_shared::domain::headers::USER_AGENT;
use hookwell_shared::domain::profile::Rendered;
use hookwell_shared::domain::{secret, trace};
use hookwell_shared::ports::{
    AwsFailure, AwsMessage, CustomerAws, EVENT_SOURCE, FifoIds, RoleSession, SESSION_TIME,
};
use hookwell_shared::{Error, Result};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::grants::{Grant, Grants};
use super::interface::{Destination, Failure, Outcome, Refusal, Request, Stage};

/// The most that any of the three takes. A queue or a topic can be set to less.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// AWS's codes for a message that it would refuse on every attempt.
const UNSENDABLE: [&str; 4] =
    ["InvalidMessageContents", "InvalidParameter", "InvalidParameterValue", "MalformedDetail"];

#[derive(Default)]
pub struct Aws {
    sessions: Grants<RoleSession>,
}

#[async_trait]
impl Destination for Aws {
    async fn send(&self, request: &Request<'_>, signed: Rendered) -> Result<Outcome> {
        let destination = request.webhook.aws.as_deref().expect("only such a webhook comes here");
        let port = match allowed_port(request, destination).await {
            Err(Error::Refused { detail, .. }) => return Ok(aws_failure(Stage::Before, detail).into()),
            port => port?,
        };
        let mut headers = request.headers(signed.headers);
        // AWS takes no empty attribute.
        headers.retain(|(name, value)| !value.is_empty() && !name.eq_ignore_ascii_case(USER_AGENT));
        headers.push((EVENT_ATTRIBUTE.to_owned(), request.delivery.event.name.clone()));
        // The webhook's own headers were counted when it was saved, and may leave no room for this one.
        if destination
            .target
            .check_headers(&headers.iter().map(|(name, _)| &**name).collect::<Vec<_>>())
            .is_err()
        {
            headers.retain(|(name, _)| name != trace::HEADER);
        }
        let sending = async {
            let message = message(request, &destination.target, &headers, &signed.body)?;
            let session = self.session(request, port, destination).await?;
            let sent = port.send(&session, &destination.target, message, request.time_left()).await;
            sent.map_err(|failure| refusal(request, destination.target.service, failure))
        };
        let outcome = sending.await.map_or_else(Outcome::from, |id| Outcome {
            status: Some(200),
            response: Some(json!({ "messageId": id }).to_string()),
            ..Outcome::default()
        });
        Ok(request.with_headers_if_failed(outcome, headers))
    }
}

impl Aws {
    async fn session(
        &self,
        request: &Request<'_>,
        port: &dyn CustomerAws,
        AwsDestination { role_arn, .. }: &AwsDestination,
    ) -> Result<RoleSession, Failure> {
        let (external_id, now) = (aws::external_id(request.tenant.generation), request.app.now());
        let assume = async {
            match port.assume_role(role_arn, &external_id, request.time_left()).await {
                Ok(session) => Ok(Grant::lasting(session, now, SESSION_TIME)),
                Err(AwsFailure::NoAnswer(why)) => Err(Failure { stage: Stage::Before, ..why.into() }),
                // Its message would name the operator's own role.
                Err(AwsFailure::Refused { code, .. }) => Err(aws_failure(
                    Stage::Before,
                    format!(
                        "the role could not be assumed ({code}); check its trust policy, and the external id {external_id}"
                    ),
                )),
            }
        };
        self.sessions
            .get(secret::digest(&format!("{external_id} {role_arn}")), |it| now < it.until, assume)
            .await
    }
}

/// The operator's settings may have changed since the webhook was saved.
async fn allowed_port<'a>(
    request: &Request<'a>,
    destination: &AwsDestination,
) -> Result<&'a dyn CustomerAws> {
    let port = aws_roles::customer_aws(request.app)?;
    destination.check_accounts(&port.own_account().await?, request.app.settings.allow_own_aws_account)?;
    Ok(port)
}

/// EventBridge writes JSON anew, so the signed bytes travel as a string, beside a copy that rules can match.
#[derive(Serialize)]
struct Detail<'a> {
    headers: IndexMap<&'a str, &'a str>,
    body: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    json: Option<&'a RawValue>,
}

fn message(
    request: &Request,
    target: &Target,
    headers: &[(String, String)],
    body: &[u8],
) -> Result<AwsMessage, Failure> {
    let (body, event) = (String::from_utf8_lossy(body), request.delivery.event.name.clone());
    let (body, attributes, other_bytes) = match target.service {
        Service::EventBridge => {
            let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
            let detail = Detail { headers, body: &body, json: serde_json::from_str(&body).ok() };
            (
                serde_json::to_string(&detail).expect("text serializes"),
                Vec::new(),
                EVENT_SOURCE.len() + event.len(),
            )
        }
        Service::Sqs | Service::Sns => {
            let bytes = headers.iter().map(|(name, value)| name.len() + "String".len() + value.len()).sum();
            (body.into_owned(), headers.to_vec(), bytes)
        }
    };
    let bytes = body.len() + other_bytes;
    if bytes > MAX_MESSAGE_BYTES {
        let service = target.service.name();
        let message = format!(
            "the message has {bytes} bytes, and {service} takes {MAX_MESSAGE_BYTES}; send less with a `body` template"
        );
        return Err(Failure { stage: Stage::Unsendable, code: ErrorCode::BodyTooLarge, message });
    }
    Ok(AwsMessage { body, attributes, event, fifo: target.is_fifo().then(|| fifo_ids(request)) })
}

/// AWS drops a retry of a message that did arrive, but not a redelivery. Without an order to keep, each
/// message is a group of its own, so that consumers can work side by side.
fn fifo_ids(Request { tenant, webhook, delivery, .. }: &Request) -> FifoIds {
    let id = delivery.key.id(tenant.generation).to_string();
    FifoIds { group: if webhook.ordered { webhook.id.clone() } else { id.clone() }, deduplication: id }
}

fn refusal(request: &Request, service: Service, failure: AwsFailure) -> Failure {
    match failure {
        AwsFailure::NoAnswer(why) => why.into(),
        AwsFailure::Refused { code, message } => {
            let stage = if UNSENDABLE.contains(&code.as_str()) {
                Stage::Unsendable
            } else {
                Stage::After(Refusal::default())
            };
            aws_failure(stage, request.shown(&format!("{} answered {code}: {message}", service.name()), None))
        }
    }
}

fn aws_failure(stage: Stage, message: String) -> Failure {
    Failure { stage, code: ErrorCode::Aws, message }
}

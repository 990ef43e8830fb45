//! Helping a customer to grant a role, and checking one before a webhook may use it.

use std::time::Duration;

use futures_util::future::join;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::Actor;
use crate::domain::aws::{self, AwsDestination, Service, Target};
use crate::domain::ids::Generation;
use crate::ports::{AwsFailure, CustomerAws, RoleSession, Unavailable};
use crate::store::tenants;
use crate::{App, Error, Result};

/// Three calls in a row must fit in the API's 29 s.
const CALL_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = AwsPolicies)]
pub struct Policies {
    external_id: String,
    /// Lets this sender assume the role, for this tenant alone.
    trust_policy: Value,
    /// Lets the role send to the target.
    permissions_policy: Value,
}

/// Makes the tenant if need be, since the external id is its own.
pub async fn policies(app: &App, actor: Actor<'_>, target: &Target) -> Result<Policies> {
    let own = customer_aws(app)?.own_account().await?;
    let external_id = aws::external_id(tenants::open(app, &actor.tenant.id).await?.generation);
    Ok(Policies {
        trust_policy: aws::trust_policy(&own, &external_id),
        permissions_policy: target.permissions_policy(),
        external_id,
    })
}

pub fn customer_aws(app: &App) -> Result<&dyn CustomerAws> {
    let cure = "this server does not send to AWS; its operator can start it with --aws-destinations";
    app.ports.customer_aws.as_deref().ok_or_else(|| Error::invalid("aws", cure))
}

/// A role that accepts a wrong external id could be used by any tenant who knows its ARN.
pub(super) async fn check(app: &App, generation: Generation, destination: &AwsDestination) -> Result<()> {
    let port = customer_aws(app)?;
    destination.check_accounts(&port.own_account().await?, app.settings.allow_own_aws_account)?;
    let refusal = |problem: String| Err(Error::invalid("aws.roleArn", problem));
    if generation == Generation::NONE {
        return refusal("make the role with the policies from this tenant's `aws-policies` first".to_owned());
    }
    let (right, wrong) = (aws::external_id(generation), aws::external_id(Generation(app.random().bits(64))));
    let assume = |external_id| port.assume_role(&destination.role_arn, external_id, CALL_TIMEOUT);
    let (with_right, with_wrong) = join(assume(&right), assume(&wrong)).await;
    match (allowed(with_right)?, allowed(with_wrong)?) {
        (_, Some(_)) => refusal(format!(
            "it accepts any external id, so others could use it; have its trust policy require sts:ExternalId {right}"
        )),
        (None, None) => refusal(format!(
            "it cannot be assumed; check that it exists, and that its trust policy is the one from `aws-policies`, \
             with the external id {right}. A new role takes some seconds to work"
        )),
        (Some(session), None) => check_bus(port, &session, &destination.target).await,
    }
}

/// EventBridge answers 200 for a bus that does not exist, and drops the event.
async fn check_bus(port: &dyn CustomerAws, session: &RoleSession, target: &Target) -> Result<()> {
    if target.service != Service::EventBridge {
        return Ok(());
    }
    match port.describe_bus(session, target, CALL_TIMEOUT).await {
        Err(AwsFailure::Refused { code, .. }) if code.starts_with("ResourceNotFound") => {
            Err(Error::invalid("aws.target", "there is no such bus; check its name and region"))
        }
        Err(AwsFailure::NoAnswer(why)) => {
            Err(Error::invalid("aws.target", format!("check its region, or try again: {}", why.message)))
        }
        // A role may be allowed to put events and nothing else.
        described => allowed(described).map(drop),
    }
}

/// `None` if access was denied. Any other failure proves nothing either way.
fn allowed<T>(outcome: Result<T, AwsFailure>) -> Result<Option<T>> {
    let cause = match outcome {
        Ok(value) => return Ok(Some(value)),
        Err(AwsFailure::Refused { code, .. }) if code.starts_with("AccessDenied") => return Ok(None),
        Err(AwsFailure::Refused { code, message }) => format!("{code}: {message}"),
        Err(AwsFailure::NoAnswer(why)) => why.message,
    };
    Err(Unavailable::new("checking a customer's AWS role", cause).into())
}

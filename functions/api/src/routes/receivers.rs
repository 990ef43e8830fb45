//! Help with setting a receiver up: a preview of its body, and the policies of its AWS role.

use hookwell_shared::actions::aws_roles::{self, Policies};
use hookwell_shared::actions::preview::{self, Preview};
use hookwell_shared::domain::aws::Target;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Reply, ok};
use crate::call::Call;

/// Shows the body that a webhook with these settings would be sent. It sends and stores nothing.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/preview", tag = "webhooks",
    request_body = Option<preview::Request>, responses((status = 200, description = "The body", body = Preview)))]
pub async fn preview_body(call: Call) -> Reply<Preview> {
    ok(preview::body(&call.app, call.actor(), call.json_with_payloads()?).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AwsTarget {
    /// The ARN of an SQS queue, an SNS topic or an EventBridge bus.
    #[schema(value_type = String, example = "arn:aws:sqs:us-east-1:111122223333:orders")]
    target: Target,
}

/// Gives the two IAM policies of a role through which this tenant's webhooks can send to a target.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/aws-policies", tag = "webhooks", request_body = AwsTarget,
    responses((status = 200, description = "The policies", body = Policies)))]
pub async fn get_aws_policies(call: Call) -> Reply<Policies> {
    let AwsTarget { target } = call.json()?;
    ok(aws_roles::policies(&call.app, call.actor(), &target).await?)
}

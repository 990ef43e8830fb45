//! A customer's SQS queue, SNS topic or EventBridge bus, and the role through which Hookwell reaches it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::check;
use super::ids::Generation;
use crate::{Error, Result};

/// SQS takes no more, and SNS drops a message with more on its way to a raw SQS subscription.
const MAX_ATTRIBUTES: usize = 10;
/// Lets a subscription filter by the event's name, whatever the profile.
pub const EVENT_ATTRIBUTE: &str = "Hookwell-Event";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AwsDestination {
    /// The ARN of an SQS queue, an SNS topic or an EventBridge bus.
    #[schema(value_type = String, example = "arn:aws:sqs:us-east-1:111122223333:orders")]
    pub target: Target,
    /// A role that may send to it, and that asks for the tenant's `externalId`.
    #[schema(value_type = String, example = "arn:aws:iam::111122223333:role/webhooks")]
    pub role_arn: Role,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub partition: String,
    pub id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Sqs,
    Sns,
    EventBridge,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sqs => "SQS",
            Self::Sns => "SNS",
            Self::EventBridge => "EventBridge",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Target {
    pub service: Service,
    pub region: String,
    pub account: Account,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Role {
    pub account: Account,
    /// With its path.
    name: String,
}

/// Its account, service, region and resource.
fn parse_arn(text: &str) -> Option<(Account, &str, &str, &str)> {
    let ["arn", partition, service, region, id, resource] = text.trim().split(':').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let is_partition = partition.starts_with("aws") && check::is_name(partition, 16, "-");
    let is_account = id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_digit());
    let account = Account { partition: partition.to_owned(), id: id.to_owned() };
    (is_partition && is_account).then_some((account, service, region, resource))
}

/// A region becomes part of a host name, so nothing else may pass for one.
fn is_region(text: &str) -> bool {
    const BEARINGS: [&str; 9] =
        ["central", "north", "south", "east", "west", "northeast", "northwest", "southeast", "southwest"];
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    text.len() <= 32
        && text.rsplit_once('-').is_some_and(|(words, number)| {
            words.rsplit_once('-').is_some_and(|(_, bearing)| BEARINGS.contains(&bearing))
                && words.split('-').all(is_word)
                && number.parse::<u8>().is_ok()
                && check::is_name(number, 2, "")
        })
}

impl TryFrom<String> for Target {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = || {
            let (account, service, region, resource) = parse_arn(&text)?;
            let is_named = |longest| check::is_name(resource.trim_end_matches(".fifo"), longest, "_-");
            let (service, name) = match service {
                "sqs" if is_named(80) => (Service::Sqs, resource),
                "sns" if is_named(256) => (Service::Sns, resource),
                "events" => {
                    let name = resource.strip_prefix("event-bus/");
                    (Service::EventBridge, name.filter(|name| check::is_name(name, 256, "._-"))?)
                }
                _ => return None,
            };
            is_region(region).then(|| Self {
                service,
                region: region.to_owned(),
                account,
                name: name.to_owned(),
            })
        };
        parse().ok_or(
            "use the ARN of an SQS queue, an SNS topic or an EventBridge bus, like \
             arn:aws:sqs:us-east-1:111122223333:orders",
        )
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { region, account: Account { partition, id }, name, .. } = self;
        let (service, kind) = match self.service {
            Service::Sqs => ("sqs", ""),
            Service::Sns => ("sns", ""),
            Service::EventBridge => ("events", "event-bus/"),
        };
        write!(f, "arn:{partition}:{service}:{region}:{id}:{kind}{name}")
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

impl TryFrom<String> for Role {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = || {
            let (account, "iam", "", resource) = parse_arn(&text)? else { return None };
            let name = resource.strip_prefix("role/").filter(|name| check::is_name(name, 576, "_+=,.@/-"))?;
            Some(Self { account, name: name.to_owned() })
        };
        parse().ok_or("use the ARN of an IAM role, like arn:aws:iam::111122223333:role/webhooks")
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "arn:{}:iam::{}:role/{}", self.account.partition, self.account.id, self.name)
    }
}

impl From<Role> for String {
    fn from(role: Role) -> Self {
        role.to_string()
    }
}

impl Target {
    pub fn is_fifo(&self) -> bool {
        self.service != Service::EventBridge && self.name.ends_with(".fifo")
    }

    /// What the customer's role has to be allowed.
    pub fn permissions_policy(&self) -> Value {
        let actions: &[_] = match self.service {
            Service::Sqs => &["sqs:SendMessage"],
            Service::Sns => &["sns:Publish"],
            Service::EventBridge => &["events:PutEvents", "events:DescribeEventBus"],
        };
        policy(json!({ "Effect": "Allow", "Action": actions, "Resource": self.to_string() }))
    }

    /// Headers travel as message attributes, but on a bus, where they are part of the event.
    pub fn check_headers(&self, names: &[&str]) -> Result<()> {
        if self.service == Service::EventBridge {
            return Ok(());
        }
        let service = self.service.name();
        let is_attribute = |name: &&&str| {
            let is_reserved = ["aws.", "amazon."].iter().any(|start| name.to_lowercase().starts_with(start));
            !is_reserved && name.split('.').all(|word| check::is_name(word, 256, "_-"))
        };
        if let Some(name) = names.iter().find(|name| !is_attribute(name)) {
            let problem =
                format!("{service} takes no attribute of this name; use letters, digits, `_` and `-`");
            return Err(Error::invalid(format!("headers[{name:?}]"), problem));
        }
        if names.len() > MAX_ATTRIBUTES {
            let (count, names) = (names.len(), names.join(", "));
            let problem =
                format!("{service} takes {MAX_ATTRIBUTES} attributes, and these are {count}: {names}");
            return Err(Error::invalid("headers", problem));
        }
        Ok(())
    }
}

impl AwsDestination {
    /// `own` is the account that Hookwell runs in.
    pub fn check_accounts(&self, own: &Account, may_be_own: bool) -> Result<()> {
        for (field, account) in
            [("aws.target", &self.target.account), ("aws.roleArn", &self.role_arn.account)]
        {
            if account.partition != own.partition {
                return Err(Error::invalid(
                    field,
                    format!("use an ARN that starts with arn:{}:", own.partition),
                ));
            }
            if account == own && !may_be_own {
                let problem =
                    "this is the sender's own AWS account; use yours, or have the operator allow it";
                return Err(Error::invalid(field, problem));
            }
        }
        Ok(())
    }
}

/// It follows from the tenant's random generation, so no caller can choose it and no two tenants share one.
pub fn external_id(generation: Generation) -> String {
    format!("hookwell-{}", hex::encode(&Sha256::digest(format!("external id/{generation}"))[..16]))
}

/// It trusts the account and not one of its roles, so that it outlives a stack that is made anew.
pub fn trust_policy(own: &Account, external_id: &str) -> Value {
    policy(json!({
        "Effect": "Allow",
        "Principal": { "AWS": format!("arn:{}:iam::{}:root", own.partition, own.id) },
        "Action": "sts:AssumeRole",
        "Condition": { "StringEquals": { "sts:ExternalId": external_id } },
    }))
}

fn policy(statement: Value) -> Value {
    json!({ "Version": "2012-10-17", "Statement": [statement] })
}

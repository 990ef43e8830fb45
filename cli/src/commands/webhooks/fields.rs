//! The flags that `register` and `update` share.

use anyhow::{Result, anyhow};
use clap::Args;
use serde_json::{Value, json};

use super::receiver::Receiver;
use crate::api::Object;
use crate::input::values::{given_items, given_pairs, header, items, pair, seconds};
use crate::input::{json_argument, secret_argument};

#[derive(Args)]
pub struct Fields {
    /// Event names or patterns (*, family.*), separated by commas [default: the profile's]
    #[arg(long, value_name = "PATTERNS")]
    events: Vec<String>,
    /// A label
    #[arg(long)]
    name: Option<String>,
    /// Only events that name one of these channels, separated by commas
    #[arg(long, alias = "channel")]
    channels: Vec<String>,
    /// A pair of your own; repeat for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    metadata: Vec<(String, String)>,
    #[command(flatten)]
    format: Format,
    /// The statuses that count as delivered, such as 2xx,302
    #[arg(long, value_name = "STATUSES")]
    success_statuses: Vec<String>,
    /// A secret of your own, or - to read it from standard input [default: generated]
    #[arg(long, allow_hyphen_values = true)]
    secret: Option<String>,
    /// An extra request header; repeat for more
    #[arg(long, value_name = "NAME: VALUE", value_parser = header)]
    header: Vec<(String, String)>,
    /// Delays between attempts, such as 5s,1m,1h; "" means one attempt
    #[arg(long, value_name = "DURATIONS")]
    retry: Vec<String>,
    /// How long an attempt may take, up to 30s
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    timeout: Option<u64>,
    /// Send one request at a time, in the log's order
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    ordered: Option<bool>,
    /// At most this many requests a second
    #[arg(long, value_name = "N")]
    rate_limit: Option<u32>,
    /// At most this many requests at once, up to 256 [default: as many as it needs to keep up]
    #[arg(long, value_name = "N")]
    max_concurrency: Option<u32>,
    /// Only payloads that match, such as '{"/currency":["eur","usd"]}'
    #[arg(long, value_name = "JSON|@FILE")]
    filter: Option<String>,
    /// Disable after failing for this long, or "never"
    #[arg(long, value_name = "DURATION", value_parser = seconds_or_never)]
    disable_after: Option<Value>,
    /// Whether it receives anything; to hold its events instead, use `webhooks pause`
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    active: Option<bool>,
    #[command(flatten)]
    receiver: Receiver,
}

/// All that decides a body.
#[derive(Args)]
pub struct Format {
    /// The wire format, or slack, discord or teams [default: the tenant's, else standard]
    #[arg(long)]
    profile: Option<String>,
    /// Templates by event pattern, such as '{"*":{"text":"Order {data.id}"}}'
    #[arg(long, value_name = "JSON|@FILE")]
    body: Option<String>,
    /// The body's Content-Type [default: the profile's]
    #[arg(long, value_name = "TYPE")]
    content_type: Option<String>,
}

impl Format {
    pub fn into_request(self) -> Result<Object> {
        let body = self.body.map(|body| json_argument("--body", &body)).transpose()?;
        Ok(Object::default()
            .with("profile", self.profile)
            .with("body", body)
            .with("contentType", self.content_type))
    }
}

impl Fields {
    /// The fields that were given, under the API's names.
    pub fn into_request(self) -> Result<Object> {
        let delays: Result<Vec<u64>, String> = items(&self.retry).into_iter().map(seconds).collect();
        let retry = json!({ "delaysSeconds": delays.map_err(|why| anyhow!("--retry: {why}"))? });
        Ok((self.receiver.into_request()?.and(self.format.into_request()?))
            .with("events", given_items(&self.events))
            .with("name", self.name)
            .with("channels", given_items(&self.channels))
            .with("metadata", given_pairs(self.metadata))
            .with("successStatuses", given_items(&self.success_statuses))
            .with("secret", self.secret.map(secret_argument).transpose()?)
            .with("headers", given_pairs(self.header))
            .with("retry", (!self.retry.is_empty()).then_some(retry))
            .with("timeoutSeconds", self.timeout)
            .with("ordered", self.ordered)
            .with("rateLimit", self.rate_limit)
            .with("maxConcurrency", self.max_concurrency)
            .with("filter", self.filter.map(|filter| json_argument("--filter", &filter)).transpose()?)
            .with("disableAfterSeconds", self.disable_after)
            .with("active", self.active))
    }
}

fn seconds_or_never(typed: &str) -> Result<Value, String> {
    if typed.trim().eq_ignore_ascii_case("never") { Ok(Value::Null) } else { seconds(typed).map(Value::from) }
}

//! The environment variables that template.yaml sets. An empty one counts as unset.

use crate::app::{PortalSettings, Settings};
use crate::aws::QueueUrls;
use crate::domain::address::{AddressPolicy, parse_net};
use crate::domain::inbound::parse_tenant_pointer;
use crate::time::parse_duration;

fn optional(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn required(name: &str) -> Result<String, String> {
    optional(name).ok_or_else(|| format!("the environment variable {name} is not set"))
}

fn flag(name: &str) -> bool {
    optional(name).is_some_and(|flag| flag == "true")
}

fn parsed<T>(name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>, String> {
    optional(name).map(|value| parse(&value).map_err(|reason| format!("{name}: {reason}"))).transpose()
}

fn list<T>(name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    let entries =
        |value: &str| value.split([',', ' ']).filter(|entry| !entry.is_empty()).map(&parse).collect();
    parsed(name, entries).map(Option::unwrap_or_default)
}

pub fn queue_urls() -> Result<QueueUrls, String> {
    Ok(QueueUrls {
        first: required("HOOKWELL_FIRST_QUEUE")?,
        retry: required("HOOKWELL_RETRY_QUEUE")?,
        stream: required("HOOKWELL_STREAM_QUEUE")?,
    })
}

pub fn memory_bytes() -> Result<Option<usize>, String> {
    let megabytes = |text: &str| text.parse::<usize>().map_err(|error| error.to_string());
    Ok(parsed("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", megabytes)?.map(|megabytes| megabytes << 20))
}

pub fn settings() -> Result<Settings, String> {
    let defaults = Settings::default();
    let runtime_api_port = optional("AWS_LAMBDA_RUNTIME_API").and_then(|address| {
        let (_, port) = address.rsplit_once(':')?;
        port.split('/').next()?.parse().ok()
    });
    Ok(Settings {
        retention: parsed("HOOKWELL_RETENTION", parse_duration)?.unwrap_or(defaults.retention),
        address_policy: AddressPolicy {
            allowed: list("HOOKWELL_ALLOW_NETS", parse_net)?,
            reserved_port: runtime_api_port,
        },
        allow_own_aws_account: flag("HOOKWELL_ALLOW_OWN_ACCOUNT"),
        default_profile: optional("HOOKWELL_DEFAULT_PROFILE"),
        public_catalog: flag("HOOKWELL_PUBLIC_CATALOG"),
        ingest_tenant_pointer: parsed("HOOKWELL_INGEST_TENANT_POINTER", parse_tenant_pointer)?
            .unwrap_or_else(|| defaults.ingest_tenant_pointer.clone()),
        public_url: optional("HOOKWELL_PUBLIC_URL"),
        portal: PortalSettings {
            name: optional("HOOKWELL_PORTAL_NAME"),
            logo: optional("HOOKWELL_PORTAL_LOGO"),
            color: optional("HOOKWELL_PORTAL_COLOR"),
            frame_origins: list("HOOKWELL_PORTAL_FRAME_ORIGINS", |origin| Ok(origin.to_owned()))?,
        },
        ..defaults
    })
}

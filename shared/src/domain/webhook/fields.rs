//! A webhook's fields, as a caller writes them.

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny as Ignored;
use utoipa::ToSchema;

use super::templates::Templates;
use crate::domain::aws::AwsDestination;
use crate::domain::filter::Filter;
use crate::domain::metadata::Metadata;
use crate::domain::oauth2::OAuth2;
use crate::domain::pattern::Pattern;
use crate::domain::statuses::Statuses;
use crate::domain::svix::EndpointEdit;
use crate::domain::tls::Tls;
use crate::json::{Object, present};

/// `null` puts a field back to its default.
#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WebhookFields {
    /// It or `aws` is required, but in a `PATCH`. `user:password@` becomes Basic auth.
    #[serde(default, deserialize_with = "present")]
    #[schema(max_length = 2048, example = "https://example.com/hooks")]
    pub url: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<AwsDestination>)]
    pub aws: Option<Option<Object<AwsDestination>>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(max_length = 256)]
    pub name: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    pub active: Option<Option<bool>>,
    /// Its deliveries wait, and use up no attempts, until this is `false` again.
    #[serde(default, deserialize_with = "present")]
    pub paused: Option<Option<bool>>,
    /// Each is a name, `*` or `family.*`. Left out: the profile's default. Empty: nothing.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Vec<String>>, max_items = 200)]
    pub events: Option<Option<Vec<Pattern>>>,
    #[serde(default, deserialize_with = "present")]
    pub profile: Option<Option<String>>,
    /// Left out: the webhook keeps the one it has, or gets a new one.
    pub secret: Option<String>,
    /// Extra request headers, encrypted and masked like secrets.
    #[serde(default, deserialize_with = "present")]
    pub headers: Option<Option<IndexMap<String, String>>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<RetryDelays>)]
    pub retry: Option<Option<Object<RetryDelays>>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 30)]
    pub timeout_seconds: Option<Option<u32>>,
    /// One request at a time, in `seq` order.
    #[serde(default, deserialize_with = "present")]
    pub ordered: Option<Option<bool>>,
    /// Requests a second.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 10_000)]
    pub rate_limit: Option<Option<u32>>,
    /// Never more requests at once.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1, maximum = 256)]
    pub max_concurrency: Option<Option<u32>>,
    /// JSON pointers into `data`, each with the value, or list of values, that it must have.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<IndexMap<String, Value>>)]
    pub filter: Option<Option<Filter>>,
    /// Here `null` means never.
    #[serde(default, deserialize_with = "present")]
    #[schema(minimum = 1)]
    pub disable_after_seconds: Option<Option<u32>>,
    /// With any, it gets only the events that name one of them.
    #[serde(default, deserialize_with = "present")]
    #[schema(max_items = 10)]
    pub channels: Option<Option<Vec<String>>>,
    /// Templates by event pattern. The most specific match replaces the profile's body.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<IndexMap<String, Value>>)]
    pub body: Option<Option<Templates>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(example = "application/json")]
    pub content_type: Option<Option<String>>,
    /// Like `2xx` or `302`. Redirects are still never followed.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Vec<String>>)]
    pub success_statuses: Option<Option<Statuses>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<OAuth2>)]
    pub oauth2: Option<Option<Object<OAuth2>>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Tls>)]
    pub tls: Option<Option<Object<Tls>>>,
    /// Your own string pairs, up to 4 KiB.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<IndexMap<String, String>>)]
    pub metadata: Option<Option<Metadata>>,
    /// Set only by Svix's API.
    #[serde(skip)]
    pub svix: Option<EndpointEdit>,
    /// The read-only fields are ignored, so that a webhook can be sent back as it was read.
    #[serde(default)]
    #[schema(value_type = Option<String>, read_only)]
    pub id: Ignored,
    #[serde(default)]
    #[schema(value_type = Option<String>, read_only)]
    pub state: Ignored,
    #[serde(default)]
    #[schema(value_type = Option<u64>, read_only)]
    pub waiting: Ignored,
    #[serde(default)]
    #[schema(value_type = Option<String>, read_only)]
    pub oldest_waiting_at: Ignored,
    #[serde(default)]
    #[schema(value_type = Option<String>, read_only)]
    pub disabled_reason: Ignored,
    #[serde(default)]
    #[schema(value_type = Option<bool>, read_only)]
    pub secret_set: Ignored,
    #[serde(default)]
    #[schema(value_type = Option<String>, read_only)]
    pub public_key: Ignored,
    #[serde(default)]
    #[schema(value_type = Option<String>, read_only)]
    pub failing_since: Ignored,
    #[serde(default)]
    #[schema(value_type = Option<String>, read_only)]
    pub created_at: Ignored,
    #[serde(default)]
    #[schema(value_type = Option<String>, read_only)]
    pub updated_at: Ignored,
}

/// Replaces the profile's schedule, cap and deadline. An empty list means one attempt.
#[derive(Clone, serde::Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RetryDelays {
    #[schema(max_items = 50)]
    pub delays_seconds: Vec<u32>,
}

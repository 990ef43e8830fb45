//! A webhook as callers see it.

use hookwell_shared::domain::aws::AwsDestination;
use hookwell_shared::domain::filter::Filter;
use hookwell_shared::domain::health::Health;
use hookwell_shared::domain::ids::Generation;
use hookwell_shared::domain::oauth2::OAuth2;
use hookwell_shared::domain::pattern::Pattern;
use hookwell_shared::domain::secret::MASK;
use hookwell_shared::domain::statuses::Statuses;
use hookwell_shared::domain::tls::Tls;
use hookwell_shared::domain::webhook::{RetryDelays, Templates, Webhook};
use hookwell_shared::store::{backlog, health, profiles};
use hookwell_shared::{App, Result};
use indexmap::IndexMap;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = WebhookState)]
enum State {
    Healthy,
    /// From `webhook.failing` until what follows it, and while its receiver is down.
    Failing,
    Paused,
    Inactive,
    /// Made inactive by Hookwell.
    Disabled,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Webhook)]
pub struct WebhookView {
    id: String,
    /// With its password masked, and for a chat service its path and query. `null` beside `aws`.
    #[schema(required)]
    url: Option<String>,
    aws: Option<AwsDestination>,
    name: Option<String>,
    state: State,
    /// How many of its deliveries are pending. The count stops at 1,000.
    waiting: usize,
    /// When the oldest of them began.
    #[schema(required, format = DateTime)]
    oldest_waiting_at: Option<String>,
    active: bool,
    paused: bool,
    /// Why Hookwell made it inactive.
    #[serde(skip_serializing_if = "Option::is_none")]
    disabled_reason: Option<String>,
    #[schema(value_type = Vec<String>)]
    events: Vec<Pattern>,
    profile: String,
    /// Only in the answer that generated it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    secret_set: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    public_key: Option<String>,
    /// With their values masked.
    headers: IndexMap<String, String>,
    /// `null` while it follows its profile's rules.
    retry: Option<RetryDelays>,
    timeout_seconds: u64,
    ordered: bool,
    rate_limit: Option<u32>,
    max_concurrency: Option<u32>,
    #[schema(value_type = Option<IndexMap<String, Value>>)]
    filter: Option<Filter>,
    channels: Vec<String>,
    #[schema(value_type = Option<IndexMap<String, Value>>)]
    body: Option<Templates>,
    content_type: String,
    #[schema(value_type = Vec<String>)]
    success_statuses: Statuses,
    oauth2: Option<OAuth2>,
    tls: Option<Tls>,
    metadata: IndexMap<String, String>,
    disable_after_seconds: Option<u32>,
    /// The first failure since its last success.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    failing_since: Option<String>,
    #[schema(format = DateTime)]
    created_at: String,
    #[schema(format = DateTime)]
    updated_at: String,
}

impl WebhookView {
    pub async fn of(app: &App, generation: Generation, webhook: Webhook) -> Result<Self> {
        let (health, (waiting, oldest)) = futures_util::try_join!(
            health::get(app, generation, &webhook),
            backlog::waiting(app, generation, webhook.number)
        )?;
        let is_down = health::is_down(app, generation, &webhook, &health).await?;
        let view = Self::with_health(app, webhook, health.value, is_down).await?;
        Ok(Self { waiting, oldest_waiting_at: oldest.map(|time| time.to_string()), ..view })
    }

    /// For one that has had no delivery yet.
    pub async fn of_new(app: &App, webhook: Webhook) -> Result<Self> {
        Self::with_health(app, webhook, Health::default(), false).await
    }

    async fn with_health(app: &App, webhook: Webhook, health: Health, is_down: bool) -> Result<Self> {
        let profile = profiles::of(app, &webhook).await?;
        let state = match webhook.is_active() {
            false if webhook.disabled_reason.is_some() => State::Disabled,
            false => State::Inactive,
            true if webhook.is_paused() => State::Paused,
            true if health.alerted || is_down => State::Failing,
            true => State::Healthy,
        };
        Ok(Self {
            state,
            waiting: 0,
            oldest_waiting_at: None,
            active: webhook.is_active(),
            paused: webhook.is_paused(),
            timeout_seconds: webhook.timeout(&profile).as_secs(),
            disable_after_seconds: webhook.disable_after_seconds(&profile),
            success_statuses: webhook.success_statuses(&profile).clone(),
            id: webhook.id,
            url: webhook.aws.is_none().then_some(webhook.url),
            aws: webhook.aws.map(|aws| *aws),
            channels: webhook.matching.channels,
            body: Some(webhook.templates).filter(|templates| !templates.is_empty()),
            content_type: webhook.content_type.unwrap_or_else(|| profile.content_type.clone()),
            oauth2: webhook.oauth2.map(|oauth2| *oauth2),
            tls: webhook.tls.map(|tls| *tls),
            metadata: webhook.metadata,
            name: webhook.name,
            disabled_reason: webhook.disabled_reason,
            events: webhook.events.unwrap_or_else(|| profile.events.clone()),
            profile: webhook.profile,
            secret: None,
            secret_set: true,
            public_key: webhook.public_key,
            headers: webhook.header_names.into_iter().map(|name| (name, MASK.to_owned())).collect(),
            retry: webhook.retry_delays.map(|delays_seconds| RetryDelays { delays_seconds }),
            ordered: webhook.ordered,
            rate_limit: webhook.rate_limit,
            max_concurrency: webhook.max_concurrency,
            filter: Some(webhook.matching.filter).filter(|filter| !filter.is_empty()),
            failing_since: health.streak.map(|streak| streak.since.to_string()),
            created_at: webhook.created_at.to_string(),
            updated_at: webhook.updated_at.to_string(),
        })
    }
}

//! A pattern of publishing, and what it uses for each event.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bench_common::payloads::Payloads;
use bench_common::report::Samples;
use serde_json::{Value, json};

use crate::prices::Usage;
use crate::services::AWS_CALL;
use crate::stack::{Batches, Stack};
use crate::template::Template;
use crate::timeline::Timeline;

#[derive(Clone)]
pub struct Traffic {
    pub payloads: Payloads,
    pub events: usize,
    pub per_request: usize,
    pub with_event_id: bool,
    /// A key with the scope `publish`, instead of the admin key.
    pub with_publish_key: bool,
    pub tenants: usize,
    /// For each tenant.
    pub webhooks: usize,
    /// The receiver's answer, and the webhooks' other fields, once the stack is warm.
    pub status: u16,
    pub settings: Value,
    /// What each delivery must take, or the run fails.
    pub attempts: usize,
    /// How many more there may be in all: probes of a receiver that is down, and retries that are let go.
    pub probes: usize,
    pub batches: Batches,
}

pub struct Measured {
    /// For each event.
    pub usage: Usage,
    /// AWS calls in sequence, for each publish.
    pub round_trips: Samples,
}

/// Tenant ids are stored in keys, so they have a realistic length.
pub fn tenant(number: usize) -> String {
    format!("customer-{number:05}")
}

impl Traffic {
    pub fn standard() -> Self {
        Self {
            payloads: Payloads::of_size(512),
            events: 100,
            per_request: 1,
            with_event_id: false,
            with_publish_key: false,
            tenants: 1,
            webhooks: 1,
            status: 200,
            settings: json!({}),
            attempts: 1,
            probes: 0,
            batches: Batches { stream: 10, sqs: 10 },
        }
    }

    /// Creates the webhooks, or replaces their settings.
    pub async fn register(&self, stack: &mut Stack<'_>) -> Result<()> {
        let mut settings = self.settings.clone();
        settings["url"] = stack.receiver(self.status).into();
        for webhook in 0..self.tenants * self.webhooks {
            // As long as a generated id, since every delivery stores it.
            let path = format!("/v1/tenants/{}/webhooks/wh_{webhook:024}", tenant(webhook % self.tenants));
            stack.request("PUT", &path, &settings.to_string()).await?;
        }
        Ok(())
    }

    /// Publishes the events, numbered from `first`, and runs the stack until they are delivered.
    pub async fn send(&self, stack: &mut Stack<'_>, first: usize) -> Result<()> {
        let before = stack.services.seen.lock().attempts;
        let event = |number: usize| {
            let id = format!(r#","eventId":"00000000-0000-4000-8000-{number:012}""#);
            let id = if self.with_event_id { id.as_str() } else { "" };
            format!(r#"{{"event":"order.created","data":{}{id}}}"#, self.payloads.get(number))
        };
        for (request, numbers) in
            Vec::from_iter(first..first + self.events).chunks(self.per_request).enumerate()
        {
            let path = format!("/v1/tenants/{}/events", tenant(request % self.tenants));
            let events = numbers.iter().copied().map(event).collect::<Vec<_>>().join(",");
            match self.per_request {
                1 => stack.request("POST", &path, &events).await?,
                _ => {
                    stack
                        .request("POST", &format!("{path}/batch"), &format!(r#"{{"events":[{events}]}}"#))
                        .await?
                }
            };
        }
        stack.work(self.batches).await?;
        let (made, owed) =
            (stack.services.seen.lock().attempts - before, self.events * self.webhooks * self.attempts);
        ensure!(
            (owed..=owed + self.probes).contains(&made),
            "the receiver got {made} requests instead of {owed}"
        );
        Ok(())
    }

    /// A stack whose functions are warm, and whose tenants have all published before.
    async fn warm_stack<'a>(&self, template: &'a Template, binaries: &Path) -> Result<Stack<'a>> {
        let mut stack = Stack::start(template, binaries, Timeline::new(true)).await?;
        let (events, settings) = (self.tenants, json!({}));
        let healthy = Self { events, per_request: 1, status: 200, settings, attempts: 1, ..self.clone() };
        healthy.register(&mut stack).await?;
        healthy.send(&mut stack, self.events).await?;
        self.register(&mut stack).await?;
        stack.work(self.batches).await?;
        if self.with_publish_key {
            let key = stack.request("POST", "/v1/keys", r#"{"name":"bench","scopes":["publish"]}"#).await?;
            stack.key = key["token"].as_str().context("no token")?.into();
            healthy.send(&mut stack, self.events + self.tenants).await?;
        }
        stack.invocations.clear();
        Ok(stack)
    }

    pub async fn measure(&self, template: &Template, binaries: &Path) -> Result<Measured> {
        let mut stack = self.warm_stack(template, binaries).await?;
        let before = stack.usage().await?;
        self.send(&mut stack, 0).await?;
        let publishes = stack.invocations.iter().filter(|invocation| invocation.function == "api");
        Ok(Measured {
            usage: each(self.events, &before, &stack.usage().await?),
            round_trips: publishes.map(|publish| publish.modelled.div_duration_f64(AWS_CALL)).collect(),
        })
    }
}

/// What one sweep of an idle stack uses.
pub async fn measure_sweep(template: &Template, binaries: &Path) -> Result<Usage> {
    let mut stack = Traffic::standard().warm_stack(template, binaries).await?;
    let schedule = *template.mappings("delivery", "Schedule").first().context("delivery has no schedule")?;
    ensure!(schedule["Schedule"] == "rate(1 minute)", "the bill assumes a sweep each minute");
    let before = stack.usage().await?;
    stack.invoke("delivery", serde_json::from_str(schedule["Input"].as_str().unwrap_or_default())?).await?;
    Ok(each(1, &before, &stack.usage().await?))
}

fn each(events: usize, before: &Usage, after: &Usage) -> Usage {
    Usage::default().plus(1.0 / events as f64, &after.clone().plus(-1.0, before))
}

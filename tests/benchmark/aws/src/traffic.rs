//! A pattern of publishing, and what it uses for each event.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bench_common::payloads::Payloads;
use bench_common::report::Samples;
use serde_json::{Value, json};

use crate::arrivals::{Batches, SHARDS};
use crate::events;
use crate::prices::Usage;
use crate::stack::Stack;
use crate::template::Template;
use crate::timeline::Timeline;

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// As the SDKs publish: with an `eventId` and a `publish` key.
    Single,
    WithoutId,
    BatchesOf(usize),
    /// With no `eventId`, so that the message's id is used.
    Queue,
}

#[derive(Clone)]
pub struct Traffic {
    pub payloads: Payloads,
    pub events: usize,
    pub route: Route,
    pub tenants: usize,
    /// This and the next are for each tenant.
    pub webhooks: usize,
    pub listeners: usize,
    /// The receiver's status or `never`, and the webhooks' other fields, once the stack is warm.
    pub answer: &'static str,
    pub settings: Value,
    /// What each delivery must take, or the run fails.
    pub attempts: usize,
    /// How many more there may be in all: probes of a receiver that is down, and retries that are let go.
    pub probes: usize,
    /// All are published before any is delivered, since the receiver does not keep up.
    pub piles_up: bool,
}

pub struct Measured {
    /// For each event.
    pub usage: Usage,
    /// The sum of each function's median invocation.
    pub handling: Duration,
}

/// Tenant ids are stored in keys, so they have a realistic length.
pub fn tenant(number: usize) -> String {
    format!("customer-{number:05}")
}

impl Traffic {
    /// With 50 tenants, as with 2,000, no two events of a batch share one.
    pub fn healthy() -> Self {
        Self {
            payloads: Payloads::of_size(1000),
            events: 200,
            route: Route::Single,
            tenants: 50,
            webhooks: 1,
            listeners: 0,
            answer: "200",
            settings: json!({}),
            attempts: 1,
            probes: 0,
            piles_up: false,
        }
    }

    /// Creates the webhooks, or replaces their settings.
    pub async fn register(&self, stack: &mut Stack<'_>) -> Result<()> {
        let mut settings = self.settings.clone();
        settings["url"] = stack.receiver(self.answer).into();
        for webhook in 0..self.tenants * self.webhooks {
            // As long as a generated id, since every delivery stores it.
            let path = format!("/v1/tenants/{}/webhooks/wh_{webhook:024}", tenant(webhook % self.tenants));
            stack.request("PUT", &path, &settings.to_string()).await?;
        }
        Ok(())
    }

    /// Publishes the events, numbered from `first`, and runs the stack until they are delivered.
    pub async fn send(&self, stack: &mut Stack<'_>, first: usize) -> Result<()> {
        let (before, mappings) = (stack.services.seen.lock().attempts, stack.mappings);
        let per_request = if let Route::BatchesOf(size) = self.route { size } else { 1 };
        let numbers = Vec::from_iter(first..first + self.events);
        let mut requests = numbers.chunks(per_request).enumerate().peekable();
        let mut waves = mappings.waves();
        while requests.peek().is_some() {
            let wave = if per_request > 1 { 1 } else { waves.next().unwrap_or(1) };
            let count = if self.piles_up { self.events } else { wave };
            for (request, numbers) in requests.by_ref().take(count) {
                self.publish(stack, &tenant(request % self.tenants), numbers).await?;
            }
            let stream = if per_request > 1 { per_request.div_ceil(SHARDS) } else { wave };
            stack
                .work(Batches { stream, sqs: mappings.sqs_batch(wave * per_request * self.webhooks) })
                .await?;
        }
        let (made, owed) =
            (stack.services.seen.lock().attempts - before, self.events * self.webhooks * self.attempts);
        ensure!(
            (owed..=owed + self.probes).contains(&made),
            "the receiver got {made} requests instead of {owed}"
        );
        Ok(())
    }

    async fn publish(&self, stack: &mut Stack<'_>, tenant: &str, numbers: &[usize]) -> Result<()> {
        let id = |number: usize| format!("00000000-0000-4000-8000-{number:012}");
        let event = |&number: &usize| {
            let more = match self.route {
                Route::Single | Route::BatchesOf(_) => format!(r#","eventId":"{}""#, id(number)),
                Route::Queue => format!(r#","tenant":"{tenant}""#),
                Route::WithoutId => String::new(),
            };
            format!(r#"{{"event":"order.created","data":{}{more}}}"#, self.payloads.get(number))
        };
        let (path, events) = (format!("/v1/tenants/{tenant}/events"), numbers.iter().map(event));
        let events = events.collect::<Vec<_>>().join(",");
        match self.route {
            Route::Single | Route::WithoutId => stack.request("POST", &path, &events).await.map(drop),
            Route::BatchesOf(_) => stack
                .request("POST", &format!("{path}/batch"), &format!(r#"{{"events":[{events}]}}"#))
                .await
                .map(drop),
            Route::Queue => stack.ingest(&id(numbers[0]), events).await,
        }
    }

    /// A stack whose functions are warm, and whose tenants have all published before.
    async fn warm_stack<'a>(&self, template: &'a Template, binaries: &Path) -> Result<Stack<'a>> {
        let mut stack = Stack::start(template, binaries, Timeline::new(true)).await?;
        let route = if self.route == Route::Queue { Route::Queue } else { Route::Single };
        let warming = Self {
            events: self.tenants,
            route,
            tenants: self.tenants,
            webhooks: self.webhooks,
            ..Self::healthy()
        };
        warming.register(&mut stack).await?;
        let key = stack.request("POST", "/v1/keys", r#"{"name":"bench","scopes":["publish"]}"#).await?;
        let admin_key = std::mem::replace(&mut stack.key, key["token"].as_str().context("no token")?.into());
        warming.send(&mut stack, self.events).await?;

        let publish_key = std::mem::replace(&mut stack.key, admin_key);
        if self.answer != warming.answer || self.settings != warming.settings {
            self.register(&mut stack).await?;
        }
        for listener in 0..self.listeners * self.tenants {
            let tenant = tenant(listener % self.tenants);
            let token = stack
                .request("POST", &format!("/v1/tenants/{tenant}/tokens"), r#"{"scopes":["read"]}"#)
                .await?;
            let (id, token) =
                (format!("listener-{listener:06}"), token["token"].as_str().context("no token")?);
            for (kind, body) in [("CONNECT", None), ("MESSAGE", Some(r#"{"type":"subscribe","since":0}"#))] {
                stack.invoke("stream", events::websocket(kind, &id, &tenant, token, body)).await?;
            }
        }
        stack.work(stack.mappings.largest).await?;
        stack.key = publish_key;
        stack.invocations.clear();
        Ok(stack)
    }

    pub async fn measure(&self, template: &Template, binaries: &Path) -> Result<Measured> {
        let mut stack = self.warm_stack(template, binaries).await?;
        let (before, frames) = (stack.usage().await?, stack.services.seen.lock().frames);
        stack.bills_real_waits = self.answer == "never";
        self.send(&mut stack, 0).await?;
        let frames = stack.services.seen.lock().frames - frames;
        ensure!(frames == self.events * self.listeners, "the listeners got {frames} frames");
        let median = |functions: &[&str]| {
            let own = stack.invocations.iter().filter(|it| functions.contains(&it.function));
            Duration::from_secs_f64(own.map(|it| it.modelled.as_secs_f64()).collect::<Samples>().median())
        };
        Ok(Measured {
            usage: each(self.events, &before, &stack.usage().await?),
            handling: median(&["api", "ingest"]) + median(&["fanout"]) + median(&["delivery"]),
        })
    }
}

/// What one sweep of an idle stack uses, with its heartbeat.
pub async fn measure_sweep(template: &Template, binaries: &Path) -> Result<Usage> {
    let mut stack = Traffic { tenants: 1, ..Traffic::healthy() }.warm_stack(template, binaries).await?;
    let schedule = *template.mappings("delivery", "Schedule").first().context("delivery has no schedule")?;
    ensure!(schedule["Schedule"] == "rate(1 minute)", "the bill assumes a sweep each minute");
    let before = stack.usage().await?;
    stack.invoke("delivery", serde_json::from_str(schedule["Input"].as_str().unwrap_or_default())?).await?;
    stack.work(stack.mappings.largest).await?;
    Ok(each(1, &before, &stack.usage().await?))
}

fn each(events: usize, before: &Usage, after: &Usage) -> Usage {
    Usage::default().plus(1.0 / events as f64, &after.clone().plus(-1.0, before))
}

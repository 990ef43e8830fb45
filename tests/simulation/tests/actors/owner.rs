//! A webhook's owner, who changes it and meddles with its deliveries while they are in flight.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::client::{Answer, Client, back_off};
use super::observer::Observer;
use super::variety::{COLOURS, CONCURRENCIES, RATE_LIMITS, draw_family, draw_webhook};
use crate::ledger::{Change, Delivery, Receiver, Resend, ResendKind, Settings, Webhook};

use crate::spans::NEVER;

pub struct Owner {
    client: Client,
    observer: Observer,
    index: usize,
    /// How many things it will do.
    actions: usize,
}

impl Owner {
    pub async fn draw(client: &Client, observer: &Observer) -> Self {
        let (webhook, settings, actions) = draw_webhook(client.world(), client.tenant);
        Self { actions, ..Self::create(client, observer, webhook, settings).await }
    }

    pub async fn create(client: &Client, observer: &Observer, webhook: Webhook, settings: Settings) -> Self {
        let (delays, timeout) = (webhook.delays.clone(), webhook.timeout);
        let index = {
            let webhooks = &mut client.world().ledger.lock().webhooks;
            webhooks.push(Webhook { id: format!("w{}", webhooks.len()), tenant: client.tenant, ..webhook });
            webhooks.len() - 1
        };
        let owner = Self { client: client.clone(), observer: observer.clone(), index, actions: 0 };
        let mut fields = owner.fields(settings);
        fields["profile"] = "simulated".into();
        fields["retry"] = json!({ "delaysSeconds": delays });
        fields["timeoutSeconds"] = timeout.as_secs().into();
        owner.save("PUT", &fields, settings).await;
        owner
    }

    /// It leaves no webhook paused, so that all work can end.
    pub async fn meddle(&self) {
        let (world, dice) = (self.client.world(), &self.client.world().dice);
        for _ in 0..self.actions {
            world.pause(0..=dice.pick(&[100, 3000, 3000, 40_000, 150_000])).await;
            if self.settings().exists {
                self.act().await;
            }
        }
        if self.settings().paused {
            world.pause(0..=dice.pick(&[3000, 100_000, 1_000_000])).await;
            self.go_on().await;
        }
    }

    async fn act(&self) {
        let (dice, now) = (&self.client.world().dice, self.settings());
        let switch = |limit: Option<usize>, choices: &[usize]| limit.xor(Some(dice.pick(choices)));
        match dice.roll(0..=29) {
            0..=14 if !now.active || now.paused => self.go_on().await,
            0..=2 => self.change(Settings { ordered: !now.ordered, ..now }).await,
            3 => self.change(Settings { rate_limit: switch(now.rate_limit, &RATE_LIMITS), ..now }).await,
            4 => {
                self.change(Settings { max_concurrency: switch(now.max_concurrency, &CONCURRENCIES), ..now })
                    .await
            }
            5..=6 => self.change(Settings { family: draw_family(self.client.world()), ..now }).await,
            7..=8 => self.change(Settings { colour: dice.pick(&COLOURS), ..now }).await,
            9..=11 => self.change(Settings { active: false, ..now }).await,
            12..=15 => self.change(Settings { paused: true, ..now }).await,
            16 => self.change(Settings { moves: now.moves + 1, ..now }).await,
            17..=18 => self.cancel().await,
            19..=20 => self.redeliver().await,
            21..=22 => _ = self.resend(ResendKind::RecoverSinceStart).await,
            23..=24 => _ = self.resend(ResendKind::Recover).await,
            25..=26 => _ = self.resume().await,
            27..=28 => self.observer.glance(self.client.tenant, self.index).await,
            _ => self.save("DELETE", &Value::Null, Settings::default()).await,
        }
    }

    /// Ends a pause or a stop, in one of the two ways.
    async fn go_on(&self) {
        self.observer.glance(self.client.tenant, self.index).await;
        if !(self.client.world().dice.chance(0.5) && self.resume().await) {
            let settings = Settings { active: true, paused: false, ..self.settings() };
            self.save("PATCH", &json!({ "active": true, "paused": false }), settings).await;
        }
    }

    /// Mends the receiver, and asks twice at once for what it has missed.
    pub async fn make_amends(&self) {
        use ResendKind::*;
        if self.settings().exists {
            self.note(|webhook| webhook.receiver = Receiver::Healthy);
            let kinds = self.client.world().dice.pick(&[
                [RecoverSinceStart; 2],
                [Recover, RecoverSinceStart],
                [Recover; 2],
            ]);
            if self.client.world().dice.chance(0.5) {
                self.resume().await;
            } else {
                self.save("PATCH", &json!({ "active": true }), Settings { active: true, ..self.settings() })
                    .await;
            }
            join_all(kinds.map(|kind| self.resend(kind))).await;
        }
    }

    fn settings(&self) -> Settings {
        self.note(|webhook| webhook.changes.last().map(|change| change.settings).unwrap_or_default())
    }

    fn fields(&self, settings: Settings) -> Value {
        let watermark = self.client.world().ledger.lock().tenants[self.client.tenant].watermark();
        json!({
            "url": format!("https://receiver.example/{}?{watermark}&{}", self.index, settings.moves),
            "active": settings.active,
            "paused": settings.paused,
            "events": [format!("{}*", settings.family)],
            "filter": settings.colour.map(|colour| json!({ "/colour": colour })),
            "ordered": settings.ordered,
            "rateLimit": settings.rate_limit,
            "maxConcurrency": settings.max_concurrency,
        })
    }

    /// Sends only the fields that differ, unless the last change may not have been made.
    async fn change(&self, settings: Settings) {
        let (old, mut new) = (self.fields(self.settings()), self.fields(settings));
        let is_unsure =
            self.note(|webhook| webhook.changes.last().is_some_and(|last| last.call.end == NEVER));
        new.as_object_mut().unwrap().retain(|name, value| is_unsure || old[name] != *value);
        self.save("PATCH", &new, settings).await;
    }

    async fn save(&self, method: &str, fields: &Value, settings: Settings) {
        let (world, enables) = (self.client.world(), fields["active"] == true);
        self.note(|webhook| webhook.changes.push(Change { call: world.now()..NEVER, settings, enables }));
        let answer = self.client.call(method, &self.path(""), fields).await;
        // After a refusal it stays unknown whether an earlier try took effect.
        if answer.is_ok() || method == "DELETE" && answer.status == 404 {
            self.note(|webhook| webhook.changes.last_mut().unwrap().call.end = world.now());
        }
    }

    async fn deliveries(&self, filter: &str) -> Vec<Delivery> {
        self.observer.deliveries(self.client.tenant, &format!("&webhookId=w{}{filter}", self.index)).await
    }

    /// The oldest, which is what an ordered webhook would be waiting on.
    async fn cancel(&self) {
        let Some(delivery) = self.deliveries("&status=pending").await.pop() else { return };
        let world = self.client.world();
        self.note(|webhook| webhook.cancels.push((delivery.seq, world.now()..NEVER)));
        if self.client.call("POST", &format!("deliveries/{}/cancel", delivery.id), &Value::Null).await.is_ok()
        {
            self.note(|webhook| webhook.cancels.last_mut().unwrap().1.end = world.now());
        }
    }

    async fn redeliver(&self) {
        let (world, all) = (self.client.world(), self.deliveries("").await);
        if all.is_empty() {
            return;
        }
        let Delivery { id, seq, .. } = world.dice.pick(&all);
        let answer = self
            .ask(ResendKind::Redeliver { seq }, &format!("deliveries/{id}/redeliver"), &Value::Null)
            .await;
        let is_copy = answer.is_some_and(|answer| answer.is_ok() && answer.body["delivery"]["id"] != *id);
        let original = self.observer.get(self.client.tenant, &format!("deliveries/{id}")).await;
        if is_copy && original.body["status"] == "pending" {
            world.complain("needless copy", format_args!("{id} was copied while it was pending"));
        }
    }

    /// Returns whether it was taken. A draining tenant may refuse.
    async fn resume(&self) -> bool {
        let (world, settings) =
            (self.client.world(), Settings { active: true, paused: false, ..self.settings() });
        self.note(|webhook| {
            webhook.changes.push(Change { call: world.now()..NEVER, settings, enables: true })
        });
        let is_taken = self.resend(ResendKind::Resume).await;
        if is_taken {
            self.note(|webhook| webhook.changes.last_mut().unwrap().call.end = world.now());
        }
        is_taken
    }

    /// Tries until it is answered, and returns whether it was taken.
    async fn resend(&self, kind: ResendKind) -> bool {
        let path = self.path(if kind == ResendKind::Resume { "/resume" } else { "/recover" });
        let body = if kind == ResendKind::RecoverSinceStart { json!({ "since": 0 }) } else { json!({}) };
        let mut tries = 0;
        loop {
            if let Some(answer) = self.ask(kind, &path, &body).await {
                self.client.note_job(&answer, Some(self.client.tenant));
                return answer.is_ok();
            }
            back_off(tries).await;
            tries += 1;
        }
    }

    async fn ask(&self, kind: ResendKind, path: &str, body: &Value) -> Option<Answer> {
        let (world, began) = (self.client.world(), self.client.world().now());
        let answer = self.client.try_call("POST", path, body).await;
        if answer.as_ref().is_none_or(Answer::is_ok) {
            let end = if answer.is_some() { world.now() } else { NEVER };
            self.note(|webhook| webhook.resends.push(Resend { kind, call: began..end }));
        }
        answer
    }

    fn path(&self, rest: &str) -> String {
        format!("webhooks/w{}{rest}", self.index)
    }

    fn note<T>(&self, change: impl FnOnce(&mut Webhook) -> T) -> T {
        change(&mut self.client.world().ledger.lock().webhooks[self.index])
    }
}

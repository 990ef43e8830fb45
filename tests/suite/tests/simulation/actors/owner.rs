//! A webhook's owner, who changes it and meddles with its deliveries while they are in flight.

use serde_json::{Value, json};

use super::client::{Client, back_off};
use super::observer::Observer;
use crate::ledger::{Change, Delivery, Receiver, Resend, ResendKind, Settings, Webhook};
use crate::shape::Size;
use crate::spans::{NEVER, seconds};

const COLOURS: [Option<&str>; 4] = [None, None, Some("red"), Some("blue")];
const RATE_LIMITS: [usize; 4] = [1, 3, 3, 20];

pub struct Owner {
    client: Client,
    observer: Observer,
    index: usize,
}

impl Owner {
    pub async fn draw(client: &Client, observer: &Observer) -> Self {
        use Receiver::*;
        let dice = &client.world().dice;
        let back = DeadUntil(seconds(dice.pick(&[10, 100, 400])));
        let webhook = Webhook {
            receiver: dice
                .pick(&[Healthy, Healthy, Flaky, Flaky, Flaky, Slow, Dead, back, back, Hanging, Leaving]),
            // 2,000 s is more than SQS can delay.
            delays: dice
                .pick(&[&[][..], &[1], &[0, 5], &[2, 30, 30], &[1, 2000, 1], &[20, 60, 90, 300]])
                .to_vec(),
            timeout: seconds(dice.pick(&[1, 5, 30])),
            ..Webhook::default()
        };
        let settings = Settings {
            exists: true,
            active: true,
            family: draw_family(client),
            colour: dice.pick(&COLOURS).filter(|_| dice.chance(0.4)),
            ordered: dice.chance(0.4),
            rate_limit: dice.chance(0.3).then(|| dice.pick(&RATE_LIMITS)),
        };
        Self::create(client, observer, webhook, settings).await
    }

    pub async fn create(client: &Client, observer: &Observer, webhook: Webhook, settings: Settings) -> Self {
        let mut fields = fields(settings);
        fields["profile"] = "simulated".into();
        fields["retry"] = json!({ "delaysSeconds": webhook.delays });
        fields["timeoutSeconds"] = webhook.timeout.as_secs().into();
        let index = {
            let mut ledger = client.world().ledger.lock();
            let (index, watermark) = (ledger.webhooks.len(), ledger.tenants[client.tenant].watermark());
            fields["url"] = format!("https://receiver.example/{index}?{watermark}").into();
            ledger.webhooks.push(Webhook { id: format!("w{index}"), tenant: client.tenant, ..webhook });
            index
        };
        let owner = Self { client: client.clone(), observer: observer.clone(), index };
        owner.save("PUT", &fields, settings).await;
        owner
    }

    pub async fn meddle(&self) {
        let (world, dice) = (self.client.world(), &self.client.world().dice);
        for _ in 0..dice.pick(&[0, 0, 1, 2, 4, 6]) {
            world.pause(0..=dice.pick(&[100, 3000, 3000, 40_000])).await;
            let now = self.settings();
            match dice.roll(0..=19) {
                _ if !now.exists => return,
                0..=9 if !now.active => self.change(Settings { active: true, ..now }).await,
                0..=2 => self.change(Settings { ordered: !now.ordered, ..now }).await,
                3 => {
                    let rate_limit = now.rate_limit.xor(Some(dice.pick(&RATE_LIMITS)));
                    self.change(Settings { rate_limit, ..now }).await
                }
                4..=5 => self.change(Settings { family: draw_family(&self.client), ..now }).await,
                6..=7 => self.change(Settings { colour: dice.pick(&COLOURS), ..now }).await,
                8..=10 => self.change(Settings { active: false, ..now }).await,
                11..=12 => self.cancel().await,
                13..=14 => self.redeliver().await,
                15..=18 => self.resend(ResendKind::RecoverSinceStart).await,
                _ => self.save("DELETE", &Value::Null, Settings::default()).await,
            }
        }
    }

    /// Mends the receiver, and asks twice for all that it has missed.
    pub async fn make_amends(&self) {
        if self.settings().exists {
            self.note(|webhook| webhook.receiver = Receiver::Healthy);
            self.save("PATCH", &json!({ "active": true }), Settings { active: true, ..self.settings() })
                .await;
            let recover = || self.resend(ResendKind::RecoverSinceStart);
            futures_util::future::join(recover(), recover()).await;
        }
    }

    fn settings(&self) -> Settings {
        self.note(|webhook| webhook.changes.last().map(|change| change.settings).unwrap_or_default())
    }

    /// Sends only the fields that differ.
    async fn change(&self, settings: Settings) {
        let (old, mut new) = (fields(self.settings()), fields(settings));
        new.as_object_mut().unwrap().retain(|name, value| old[name] != *value);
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
        let all = self.deliveries("").await;
        if !all.is_empty() {
            let Delivery { id, seq, .. } = self.client.world().dice.pick(&all);
            self.try_resend(
                ResendKind::Redeliver { seq },
                &format!("deliveries/{id}/redeliver"),
                &Value::Null,
            )
            .await;
        }
    }

    async fn resend(&self, kind: ResendKind) {
        let mut tries = 0;
        while !self.try_resend(kind, &self.path("/recover"), &json!({ "since": 0 })).await {
            back_off(tries).await;
            tries += 1;
        }
    }

    /// Returns whether it was answered.
    async fn try_resend(&self, kind: ResendKind, path: &str, body: &Value) -> bool {
        let (world, began) = (self.client.world(), self.client.world().now());
        let answer = self.client.try_call("POST", path, body).await;
        let end = match &answer {
            Some(answer) if answer.is_ok() => world.now(),
            Some(_) => return true,
            None => NEVER,
        };
        self.note(|webhook| webhook.resends.push(Resend { kind, call: began..end }));
        answer.is_some()
    }

    fn path(&self, rest: &str) -> String {
        format!("webhooks/w{}{rest}", self.index)
    }

    fn note<T>(&self, change: impl FnOnce(&mut Webhook) -> T) -> T {
        change(&mut self.client.world().ledger.lock().webhooks[self.index])
    }
}

fn draw_family(client: &Client) -> &'static str {
    // Sending every one of thousands of events would cost too much.
    let all = if client.world().shape.size == Size::Thousands { "order." } else { "" };
    client.world().dice.pick(&[all, all, all, "order.", "order.", "user."])
}

fn fields(settings: Settings) -> Value {
    json!({
        "active": settings.active,
        "events": [format!("{}*", settings.family)],
        "filter": settings.colour.map(|colour| json!({ "/colour": colour })),
        "ordered": settings.ordered,
        "rateLimit": settings.rate_limit,
    })
}

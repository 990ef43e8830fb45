//! Pollers and stream clients. Each notes what it is given, unfiltered.

use std::sync::Arc;

use hookwell_stream::Streams;
use serde_json::{Value, json};
use tokio::sync::SetOnce;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::client::{Client, back_off};
use crate::ledger::{Entry, Reading};

#[derive(Clone)]
pub struct Reader {
    client: Client,
    index: usize,
}

impl Reader {
    pub async fn new(admin: &Client, own: &Client, name: &'static str) -> Self {
        let subject = admin.world().dice.pick(&[None, Some("ann")]);
        let client = match subject {
            Some(_) => admin.with_token(json!({ "scopes": ["read"], "subject": subject })).await,
            None => own.clone(),
        };
        let readings = &mut admin.world().ledger.lock().readings;
        readings.push(Reading { name, tenant: admin.tenant, subject, ..Reading::default() });
        Self { client, index: readings.len() - 1 }
    }

    fn note<T>(&self, change: impl FnOnce(&mut Reading) -> T) -> T {
        change(&mut self.client.world().ledger.lock().readings[self.index])
    }

    fn last_seen(&self) -> u64 {
        self.note(|reading| reading.seen.last().copied().unwrap_or(0))
    }

    /// Polls while publishers are at work, and returns how far it came.
    pub async fn poll(&self, is_publishing: impl Fn() -> bool) -> u64 {
        let (world, mut since) = (self.client.world(), 0);
        while is_publishing() {
            if !self.read_page(&mut since, world.dice.pick(&[1, 3, 100])).await {
                world.pause(0..=1000 + world.now().as_millis() as usize / 4).await;
            }
        }
        since
    }

    /// For when publishers have long been done, so that no hole is worth waiting at.
    pub async fn poll_to_end(&self, mut since: u64) {
        while self.read_page(&mut since, 100).await {}
    }

    /// Returns whether there is more.
    async fn read_page(&self, since: &mut u64, limit: usize) -> bool {
        let (world, path) = (self.client.world(), format!("events?since={since}&limit={limit}"));
        let mut page = self.client.call("GET", &path, &Value::Null).await.body;
        let Some(next) = page["next"].as_u64() else { return false };
        if page["truncated"] == true {
            self.note(|reading| reading.truncations.push((world.now(), *since + 1..=next)));
        }
        for entry in serde_json::from_value::<Vec<Entry>>(page["events"].take()).unwrap() {
            world.ledger.lock().add_sighting(self.client.tenant, &entry);
            self.note(|reading| reading.seen.push(entry.seq));
        }
        *since = next;
        page["more"] == true
    }

    /// Follows the stream until `stop` is set, and resumes whenever it is cut off.
    pub async fn follow(self, stop: Arc<SetOnce<()>>) {
        let (world, stack) = (self.client.world(), &self.client.stack);
        world.pause(0..=5000).await;
        let mut failures = 0;
        for number in (0..).take_while({
            let stop = stop.clone();
            move |_| !stop.initialized()
        }) {
            let (id, (sender, frames)) = (format!("stream-{}-{number}", self.index), unbounded_channel());
            let seen = self.last_seen();
            stack.services.sockets.lock().insert(id.clone(), sender);
            if self.subscribe(&id).await {
                tokio::select! {
                    biased;
                    _ = stop.wait() => {}
                    () = self.listen(frames) => {}
                }
            }
            stack.services.sockets.lock().remove(&id);
            // API Gateway does not always report the end of a connection.
            if world.dice.chance(0.8) {
                stack.stream.invoke(async |streams: Streams| streams.disconnect(&id).await).await;
            }
            failures = if self.last_seen() > seen { 0 } else { failures + 1 };
            back_off(failures).await;
        }
    }

    async fn subscribe(&self, id: &str) -> bool {
        let (stream, key) = (&self.client.stack.stream, Some(&*self.client.key));
        let tenant = self.client.world().ledger.lock().tenants[self.client.tenant].id.clone();
        let frame = json!({ "type": "subscribe", "since": self.last_seen() }).to_string();
        let connect = async |streams: Streams| streams.connect(id, Some(&tenant), None, key).await;
        let subscribe = async |streams: Streams| streams.message(id, &frame).await;
        matches!(stream.invoke(connect).await, Some(Ok(())))
            && matches!(stream.invoke(subscribe).await, Some(Ok(())))
    }

    async fn listen(&self, mut frames: UnboundedReceiver<String>) {
        let world = self.client.world();
        while let Some(frame) = frames.recv().await {
            let frame: Value = serde_json::from_str(&frame).unwrap();
            self.note(|reading| {
                reading.seen.extend(frame["event"]["seq"].as_u64().or(frame["seq"].as_u64()))
            });
            if frame["type"] == "truncated" {
                let rest = self.last_seen() + 1..=u64::MAX;
                self.note(|reading| reading.truncations.push((world.now(), rest)));
            }
            if world.dice.chance(0.03) {
                return;
            }
        }
    }
}

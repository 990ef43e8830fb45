//! Loopback stand-ins for AWS and for a receiver, which meter what the functions ask of them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use bench_common::http::{self, Listener, Message, Reply};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::dynamo::{Dynamo, list};
use crate::prices::{Meter, Usage};
use crate::timeline::Timeline;

pub const AWS_CALL: Duration = Duration::from_millis(5);
pub const RECEIVER_CALL: Duration = Duration::from_millis(100);
pub const ADMIN_KEY: &str = "benchmark-admin-key-0123456789abcdef";
const SQS_REQUEST_BYTES: usize = 64 * 1024;

pub struct Queued {
    pub id: String,
    pub queue: String,
    pub body: String,
    pub fair: bool,
    pub due: Instant,
}

#[derive(Default)]
pub struct Seen {
    pub usage: Usage,
    pub messages: Vec<Queued>,
    /// Requests that reached the receiver.
    pub attempts: usize,
    /// Frames posted to WebSocket clients.
    pub frames: usize,
}

impl Seen {
    /// One call that sends, receives or deletes these messages.
    pub fn meter_sqs(&mut self, messages: &[Queued]) {
        let bytes: usize = messages.iter().map(|message| message.body.len()).sum();
        let requests = bytes.div_ceil(SQS_REQUEST_BYTES) as f64;
        self.usage.add(Meter::SqsRequests, requests);
        if messages.iter().any(|message| message.fair) {
            self.usage.add(Meter::FairRequests, requests);
        }
    }
}

pub struct Services {
    pub dynamo: Dynamo,
    pub timeline: Timeline,
    pub seen: Mutex<Seen>,
}

impl Services {
    /// One port serves them all. The receiver is at `/receiver/STATUS` or `/receiver/never`.
    pub fn listen(self: &Arc<Self>) -> Result<Listener> {
        let services = self.clone();
        Listener::start(move |stream| {
            let services = services.clone();
            async move { http::answer(stream, |request| services.handle(request)).await }
        })
    }

    async fn handle(&self, request: Message) -> Reply {
        let reply = match request.subject().strip_prefix("/receiver/") {
            Some("never") => {
                self.receive(&request, "200").ok();
                std::future::pending().await
            }
            Some(status) => self.timeline.take(RECEIVER_CALL, async { self.receive(&request, status) }).await,
            None => self.timeline.take(AWS_CALL, self.aws(&request)).await,
        };
        reply.unwrap_or_else(|error| {
            eprintln!("a stand-in failed: {error:#}");
            Reply::new(400, "{}")
        })
    }

    fn receive(&self, request: &Message, status: &str) -> Result<Reply> {
        let mut seen = self.seen.lock();
        seen.attempts += 1;
        seen.usage.add(Meter::BytesOut, request.wire_bytes() as f64);
        Ok(Reply::new(status.parse()?, "ok"))
    }

    async fn aws(&self, request: &Message) -> Result<Reply> {
        if request.subject().starts_with("/@connections/") {
            let mut seen = self.seen.lock();
            seen.frames += 1;
            seen.usage.add(Meter::Frames, 1.0);
            seen.usage.add(Meter::BytesOut, request.body.len() as f64);
            return Ok(Reply::new(200, ""));
        }
        let target = request.header("x-amz-target").context("a request for no known service")?;
        let metered = |meter, answer: Value| {
            self.seen.lock().usage.add(meter, 1.0);
            answer
        };
        let key = BASE64_STANDARD.encode([7; 32]);
        let answer = match target {
            "AmazonSQS.SendMessageBatch" => self.enqueue(&request.json()?)?,
            "TrentService.GenerateDataKeyWithoutPlaintext" => {
                metered(Meter::KmsCalls, json!({ "CiphertextBlob": key }))
            }
            "TrentService.Decrypt" => metered(Meter::KmsCalls, json!({ "Plaintext": key })),
            "secretsmanager.GetSecretValue" => {
                metered(Meter::SecretCalls, json!({ "SecretString": ADMIN_KEY, "CreatedDate": 1 }))
            }
            _ if target.starts_with("DynamoDB_") => {
                let (answer, meter, units) = self.dynamo.forward(target, request.json()?).await?;
                self.seen.lock().usage.add(meter, units);
                return Ok(Reply::new(answer.status(), answer.body));
            }
            _ => bail!("{target} has no stand-in, and no price"),
        };
        Ok(Reply::new(200, answer.to_string()))
    }

    fn enqueue(&self, request: &Value) -> Result<Value> {
        let queue =
            request["QueueUrl"].as_str().and_then(|url| url.rsplit('/').next()).context("no QueueUrl")?;
        let entries = list(&request["Entries"]);
        let queued = |entry: &Value| Queued {
            id: entry["Id"].as_str().unwrap_or_default().into(),
            queue: queue.into(),
            body: entry["MessageBody"].as_str().unwrap_or_default().into(),
            fair: entry["MessageGroupId"].is_string(),
            due: Instant::now() + Duration::from_secs(entry["DelaySeconds"].as_u64().unwrap_or_default()),
        };
        let messages: Vec<_> = entries.iter().map(queued).collect();
        let mut seen = self.seen.lock();
        seen.meter_sqs(&messages);
        seen.messages.extend(messages);
        let sent =
            |entry: &Value| json!({ "Id": entry["Id"], "MessageId": entry["Id"], "MD5OfMessageBody": "" });
        Ok(json!({ "Successful": entries.iter().map(sent).collect::<Value>(), "Failed": [] }))
    }
}

//! The stack on loopback: the functions, wired to the stand-ins as template.yaml wires them to AWS.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bench_common::http::Listener;
use serde_json::{Value, json};

use crate::arrivals::{Batches, Mappings};
use crate::dynamo::{Dynamo, TABLE};
use crate::events;
use crate::function::{Function, LOG_LINE_OVERHEAD};
use crate::prices::{Meter, Usage};
use crate::services::{ADMIN_KEY, Queued, Services};
use crate::template::Template;
use crate::timeline::Timeline;

pub const FUNCTIONS: [&str; 5] = ["api", "ingest", "fanout", "delivery", "stream"];
/// API Gateway bills a larger request as several.
const HTTP_REQUEST_BYTES: usize = 512 << 10;
/// `work` waits for messages that are due within this long, and leaves later ones queued.
const LONGEST_WAIT: Duration = Duration::from_secs(100);

pub struct Invocation {
    pub function: &'static str,
    pub modelled: Duration,
    pub cpu: Duration,
    /// For an instance's first invocation: the real time from its start to its answer.
    pub cold: Option<Duration>,
    /// The real time that the stand-ins took.
    pub stand_ins: Duration,
}

pub struct Stack<'a> {
    template: &'a Template,
    pub mappings: Mappings,
    binaries: PathBuf,
    pub services: Arc<Services>,
    endpoint: Listener,
    stream_position: Value,
    pub running: HashMap<&'static str, Function>,
    pub invocations: Vec<Invocation>,
    /// What `request` authenticates with.
    pub key: String,
    /// Whether the delivery function also pays for the real time in which it is idle.
    pub bills_real_waits: bool,
}

impl<'a> Stack<'a> {
    pub async fn start(template: &'a Template, binaries: &Path, timeline: Timeline) -> Result<Self> {
        let dynamo = Dynamo::start(template).await?;
        let stream_position = dynamo.stream_start().await?;
        let services = Arc::new(Services { dynamo, timeline, seen: Default::default() });
        Ok(Self {
            template,
            mappings: Mappings::of(template)?,
            binaries: binaries.into(),
            endpoint: services.listen()?,
            services,
            stream_position,
            running: HashMap::new(),
            invocations: Vec::new(),
            key: ADMIN_KEY.into(),
            bills_real_waits: false,
        })
    }

    fn environment(&self) -> Vec<(String, String)> {
        let endpoint = format!("http://{}", self.endpoint.address);
        let queue = |name| format!("{endpoint}/000000000000/{name}");
        let variables = [
            ("AWS_REGION", "us-east-1"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ENDPOINT_URL", &endpoint),
            ("HOOKWELL_SOCKETS_ENDPOINT", &endpoint),
            ("HOOKWELL_STACK", "hookwell"),
            ("HOOKWELL_TABLE", TABLE),
            ("HOOKWELL_KMS_KEY", "key"),
            ("HOOKWELL_ADMIN_SECRET", "secret"),
            ("HOOKWELL_ALLOW_NETS", "127.0.0.1/32"),
            ("HOOKWELL_FIRST_QUEUE", &queue("first")),
            ("HOOKWELL_RETRY_QUEUE", &queue("retry")),
            ("HOOKWELL_STREAM_QUEUE", &queue("stream")),
            ("HOOKWELL_REJECTED_QUEUE", &queue("rejected")),
        ];
        variables.map(|(name, value)| (name.into(), value.into())).into()
    }

    /// Starts the function if it is not running.
    pub async fn invoke(&mut self, name: &'static str, event: Value) -> Result<Value> {
        let megabytes = self.template.setting(name, "MemorySize").as_u64().context("no MemorySize")?;
        let (environment, binary) = (self.environment(), self.binaries.join(name));
        // cargo-lambda gives each function a folder.
        let binary = if binary.is_dir() { binary.join("bootstrap") } else { binary };
        let (function, cold) = match self.running.entry(name) {
            Entry::Occupied(warm) => (warm.into_mut(), false),
            Entry::Vacant(slot) => (slot.insert(Function::start(&binary, megabytes, &environment)?), true),
        };
        let timeline = &self.services.timeline;
        let cpu = if cold { Duration::ZERO } else { function.process.thread_cpu()? };
        let (start, busy, began) = (timeline.now(), timeline.busy(), Instant::now());
        let answer = function.invoke(&event, timeline).await.with_context(|| format!("invoking {name}"))?;
        let invocation = Invocation {
            function: name,
            cold: cold.then(|| function.started.elapsed()),
            modelled: timeline.now() - start,
            stand_ins: timeline.busy() - busy,
            cpu: function.process.thread_cpu()?.saturating_sub(cpu),
        };
        let usage = &mut self.services.seen.lock().usage;
        usage.add(Meter::Invocations, 1.0);
        let idle = began.elapsed().saturating_sub(invocation.stand_ins + invocation.cpu);
        let waits = name == "delivery" && self.bills_real_waits;
        let billed = invocation.modelled + if waits { idle } else { Duration::ZERO };
        usage.add(Meter::MegabyteSeconds, megabytes as f64 * billed.as_secs_f64().max(0.001));
        self.invocations.push(invocation);
        Ok(answer)
    }

    /// A request through API Gateway, which must succeed.
    pub async fn request(&mut self, method: &str, path: &str, body: &str) -> Result<Value> {
        let answer = self.invoke("api", events::http(method, path, &self.key, body)).await?;
        let (request_bytes, body) = (body.len(), answer["body"].as_str().unwrap_or_default());
        let usage = &mut self.services.seen.lock().usage;
        usage.add(Meter::HttpRequests, request_bytes.div_ceil(HTTP_REQUEST_BYTES).max(1) as f64);
        usage.add(Meter::LogBytes, (self.access_log_line(method, path)?.len() + LOG_LINE_OVERHEAD) as f64);
        usage.add(Meter::BytesOut, (body.len() + answer["headers"].to_string().len()) as f64);
        Ok(serde_json::from_str(body)?)
    }

    fn access_log_line(&self, method: &str, path: &str) -> Result<String> {
        let stages = self.template.resources("AWS::ApiGatewayV2::Stage");
        let stage = stages.iter().find(|stage| stage["StageName"] == "$default").context("no HTTP stage")?;
        let format = stage["AccessLogSettings"]["!If"][1]["Format"].as_str().context("no access log")?;
        let fill = |variable| match variable {
            "$context.requestId" => Ok("AbCdEfGhIjKlMnO="),
            "$context.identity.sourceIp" => Ok("203.0.113.100"),
            "$context.httpMethod" => Ok(method),
            "$context.path" => Ok(path),
            "$context.status" | "$context.responseLatency" => Ok("202"),
            _ => Err(anyhow::anyhow!("the model has no example of {variable}")),
        };
        Ok(format.split(' ').map(fill).collect::<Result<Vec<_>>>()?.join(" "))
    }

    /// A publisher's message, which reaches the ingest function alone.
    pub async fn ingest(&mut self, id: &str, body: String) -> Result<()> {
        let message =
            [Queued { id: id.into(), queue: "ingest".into(), body, fair: false, due: Instant::now() }];
        self.services.seen.lock().meter_sqs(&message);
        self.receive(message.into(), self.mappings.largest).await
    }

    pub fn receiver(&self, answer: &str) -> String {
        format!("http://{}/receiver/{answer}", self.endpoint.address)
    }

    /// Runs the event source mappings until the stream is read and no message is due soon.
    pub async fn work(&mut self, batches: Batches) -> Result<()> {
        let mapping =
            *self.template.mappings("fanout", "DynamoDB").first().context("fanout reads no stream")?;
        let filter = mapping["FilterCriteria"]["Filters"][0]["Pattern"].as_str().unwrap_or("{}");
        let filter: Value = serde_json::from_str(filter)?;
        loop {
            let mut records = self.services.dynamo.read_stream(&mut self.stream_position).await?;
            records.retain(|record| events::matches(&filter, record));
            for batch in records.chunks(batches.stream) {
                self.invoke("fanout", json!({ "Records": batch })).await?;
            }
            let horizon = Instant::now() + LONGEST_WAIT;
            let due: Vec<_> =
                self.services.seen.lock().messages.extract_if(.., |one| one.due < horizon).collect();
            match due.iter().map(|message| message.due).max() {
                Some(last) => tokio::time::sleep_until(last.into()).await,
                None if records.is_empty() => return Ok(()),
                None => {}
            }
            self.receive(due, batches).await?;
        }
    }

    async fn receive(&mut self, mut messages: Vec<Queued>, batches: Batches) -> Result<()> {
        messages.sort_by(|one, other| one.queue.cmp(&other.queue));
        let queues = messages.chunk_by(|one, other| one.queue == other.queue);
        for batch in queues.flat_map(|queue| queue.chunks(batches.sqs)) {
            self.services.seen.lock().meter_sqs(batch);
            let function = FUNCTIONS.into_iter().find(|name| *name == batch[0].queue).unwrap_or("delivery");
            self.invoke(function, events::sqs(batch)).await?;
            // Lambda deletes the batch, with a call as small as one for its first message.
            self.services.seen.lock().meter_sqs(&batch[..1]);
        }
        Ok(())
    }

    /// All that has been used so far.
    pub async fn usage(&self) -> Result<Usage> {
        let mut usage = self.services.seen.lock().usage.clone();
        usage.add(Meter::StoredBytes, self.services.dynamo.stored_bytes().await? as f64);
        for function in self.running.values() {
            usage.add(Meter::LogBytes, function.billed_log_bytes()? as f64);
        }
        Ok(usage)
    }
}

//! One instance of a real Lambda binary, behind a loopback Lambda runtime API.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use bench_common::http::{self, Listener, Message, Reply};
use bench_common::process::Process;
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};
use tokio::sync::{Mutex, mpsc};

use crate::timeline::Timeline;

const TIMEOUT: Duration = Duration::from_secs(60);
/// CloudWatch bills this much on top of each line.
pub const LOG_LINE_OVERHEAD: usize = 26;

pub struct Function {
    pub process: Process,
    pub started: Instant,
    child: Child,
    events: mpsc::Sender<String>,
    answers: mpsc::Receiver<Message>,
    log: NamedTempFile,
    _runtime_api: Listener,
}

impl Function {
    /// The process gets `environment` and Lambda's own variables, and none of this one's.
    pub fn start(binary: &Path, megabytes: u64, environment: &[(String, String)]) -> Result<Self> {
        let (events, next_event) = mpsc::channel(1);
        let (answered, answers) = mpsc::channel(1);
        let api = Arc::new(RuntimeApi { next_event: Mutex::new(next_event), answered });
        let runtime_api = Listener::start(move |stream| {
            let api = api.clone();
            async move { http::answer(stream, |request| api.handle(request)).await }
        })?;
        let log = NamedTempFile::new()?;
        let output = File::options().append(true).open(&log)?;
        let started = Instant::now();
        let child = Command::new(binary)
            .env_clear()
            .envs(environment.iter().cloned())
            .env("AWS_LAMBDA_RUNTIME_API", runtime_api.address.to_string())
            .env("AWS_LAMBDA_FUNCTION_NAME", "hookwell")
            .env("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST")
            .env("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", megabytes.to_string())
            .stdout(output.try_clone()?)
            .stderr(output)
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("starting {}", binary.display()))?;
        let process = Process(child.id().context("the function ended")?);
        Ok(Self { process, started, child, events, answers, log, _runtime_api: runtime_api })
    }

    pub async fn invoke(&mut self, event: &Value, timeline: &Timeline) -> Result<Value> {
        self.events.send(event.to_string()).await?;
        let answer = tokio::select! {
            biased;
            Some(answer) = self.answers.recv() => answer,
            status = self.child.wait() => bail!("the function ended with {}:\n{}", status?, self.log()?),
            Err(error) = timeline.drive(self.process) => return Err(error),
            () = tokio::time::sleep(TIMEOUT) => bail!("the function timed out:\n{}", self.log()?),
        };
        let json = answer.json()?;
        let failed = !answer.subject().ends_with("/response")
            || json["batchItemFailures"].get(0).is_some()
            || json["statusCode"].as_u64().is_some_and(|status| status / 100 != 2);
        ensure!(!failed, "the function answered {json}:\n{}", self.log()?);
        Ok(json)
    }

    fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.log)?)
    }

    pub fn billed_log_bytes(&self) -> Result<usize> {
        Ok(self.log()?.lines().map(|line| line.len() + LOG_LINE_OVERHEAD).sum())
    }
}

struct RuntimeApi {
    next_event: Mutex<mpsc::Receiver<String>>,
    answered: mpsc::Sender<Message>,
}

impl RuntimeApi {
    async fn handle(&self, request: Message) -> Reply {
        if !request.subject().ends_with("/invocation/next") {
            let _ = self.answered.send(request).await;
            return Reply::new(202, "");
        }
        let event = self.next_event.lock().await.recv().await.unwrap_or_default();
        let deadline = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + TIMEOUT).as_millis();
        let headers = format!(
            "lambda-runtime-aws-request-id: 00000000-0000-4000-8000-000000000000\r\n\
             lambda-runtime-deadline-ms: {deadline}\r\n\
             lambda-runtime-invoked-function-arn: arn:aws:lambda:us-east-1:000000000000:function:hookwell\r\n"
        );
        Reply { headers, ..Reply::new(200, event) }
    }
}

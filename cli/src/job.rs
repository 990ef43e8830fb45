//! Starting a job on the server, following it, and saying what it found.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Deserialize;
use tokio::time::sleep;

use crate::api::{Api, Object, Request};
use crate::output;
use crate::session::Session;

const FIRST_WAIT: Duration = Duration::from_millis(20);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Waiting {
    /// Return with the job's id once it has started
    #[arg(long)]
    no_wait: bool,
}

impl Waiting {
    pub fn waits(&self) -> bool {
        !self.no_wait
    }
}

/// Sends a request that starts a job. `owner` is the tenant, or the whole API, under which that is read.
/// `done` says what it means that the job has found so many.
pub async fn run(
    session: &Session,
    request: Request,
    owner: &Api,
    wait: bool,
    doing: &str,
    done: impl FnOnce(u64) -> String,
) -> Result<()> {
    #[derive(Deserialize)]
    struct Started {
        job: Object,
    }
    let Started { mut job } = request.send().await?.parse()?;
    let id = job.text("id");
    if wait {
        job = follow(owner, job).await?;
    }
    if session.json {
        output::json(&serde_json::to_string(&Object::default().with("job", Some(&job)))?)?;
    } else if !wait {
        output::line(format_args!("{doing}; `hookwell jobs show {id} --wait` follows it."))?;
    } else if job.text("status") == "done" {
        output::line(done(job.get("found").unwrap_or_default()))?;
    }
    check(&job)
}

/// Returns the job once it has ended. Its progress is drawn on stderr, if that is a terminal.
pub async fn follow(owner: &Api, mut job: Object) -> Result<Object> {
    let id = job.text("id");
    let request = owner.at(["jobs", &id]).get().patient();
    let style = ProgressStyle::with_template("{spinner} {pos} found in {elapsed}. {msg}")?;
    let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    bar.set_message("Ctrl-C leaves the job running.");
    let mut wait = FIRST_WAIT;
    while job.text("status") == "running" {
        bar.set_position(job.get("found").unwrap_or_default());
        sleep(wait).await;
        wait = (wait * 2).min(LONGEST_WAIT);
        let cure = || format!("the job goes on, and `hookwell jobs show {id} --wait` follows it again");
        job = request.object().await.with_context(cure)?;
    }
    Ok(job)
}

pub fn check(job: &Object) -> Result<()> {
    ensure!(
        job.text("status") != "failed",
        "the job {} has failed; the server's log says why, and `hookwell repair` runs it again",
        job.text("id")
    );
    Ok(())
}

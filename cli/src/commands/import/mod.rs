//! `hookwell import`.

mod copy;
mod report;
mod svix;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};

use self::copy::Copier;
use self::svix::Svix;
use crate::api::{Api, ServerUrl};
use crate::input::secret_argument;
use crate::output::count;
use crate::session::{Session, bare_key};

#[derive(Subcommand)]
pub enum Command {
    /// Copy applications, event types and endpoints from Svix, with their ids, secrets and headers
    Svix(FromSvix),
}

#[derive(Args)]
pub struct FromSvix {
    /// Svix's API, such as https://api.eu.svix.com or your own server
    #[arg(long, env = "SVIX_SERVER_URL")]
    url: String,
    /// Svix's API key; - reads it from standard input
    #[arg(long, env = "SVIX_AUTH_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    token: String,
    /// Have the server check everything, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete the applications and endpoints that have Svix ids here and are no longer in Svix
    #[arg(long)]
    prune: bool,
    /// How many applications to copy at once
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u8).range(1..=64))]
    concurrency: u8,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self::Svix(FromSvix { url, token, dry_run, prune, concurrency }) = self;
        let url: ServerUrl = url.trim().trim_end_matches('/').trim_end_matches("/api/v1").parse()?;
        ensure!(url != *session.api.server(), "--url is Svix's address, and --server is Hookwell's");
        let source = Svix::new(Api::new(url, Some(bare_key(&secret_argument(token)?)))?);
        let copier = Copier::new(source, session.api.svix(), dry_run, prune);

        let bar = ProgressBar::no_length();
        bar.set_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} applications, {eta} left")?);
        let copying = async {
            let applications = copier.applications().await?;
            bar.set_length(applications.len() as u64);
            copier.event_types().await?;
            let each = stream::iter(&applications).map(|application| copier.application(application));
            each.buffer_unordered(concurrency.into()).inspect_ok(|()| bar.inc(1)).try_collect::<()>().await
        };
        let outcome = copying.await;
        bar.finish_and_clear();

        let report = copier.into_report();
        if outcome.is_ok() || report.has_begun() {
            report.print(session.json, dry_run)?;
        }
        outcome?;
        let refused = report.refused.len();
        ensure!(refused == 0, "{} refused; mend that and run this again", count(refused, "object"));
        Ok(())
    }
}

//! `hookwell webhooks export`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use hookwell_shared::domain::profile::Profile;
use hookwell_shared::domain::secret::MASK;
use hookwell_shared::domain::tenant::OPS;

use super::{READ_ONLY, REQUESTS_IN_FLIGHT};
use crate::api::Object;
use crate::input::values::items;
use crate::output::{self, Readers, WholeFile, count};
use crate::session::Session;

#[derive(Args)]
pub struct Export {
    /// Where to write [default: standard output]
    file: Option<PathBuf>,
    /// Just these tenants, separated by commas; --tenant has no effect here
    #[arg(long, value_name = "TENANTS")]
    only: Vec<String>,
    /// Say what would be exported, and write nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Default)]
struct Exporter {
    profiles: BTreeSet<String>,
    tenants: u64,
    webhooks: u64,
    masked: u64,
}

impl Export {
    pub async fn run(self, session: &Session) -> Result<()> {
        let path = self.file.as_deref().filter(|path| !self.dry_run && path.as_os_str() != "-");
        // URLs often have a credential in their path.
        let mut file = path.map(|path| WholeFile::create(path, Readers::Owner)).transpose()?;
        let mut tenants = stream::iter(self.tenants(session).await?)
            .map(async |tenant| {
                let webhooks = session.api.tenant(&tenant).at(["webhooks"]).get().patient().all().await;
                webhooks.with_context(|| format!("tenant {tenant}")).map(|webhooks| (tenant, webhooks))
            })
            .buffered(REQUESTS_IN_FLIGHT)
            .boxed_local();

        let mut exporter = Exporter::default();
        while let Some((tenant, webhooks)) = tenants.try_next().await? {
            exporter.tenants += u64::from(!webhooks.is_empty());
            for webhook in webhooks.into_iter().rev() {
                let line = serde_json::to_string(&exporter.line(&tenant, webhook))?;
                match &mut file {
                    Some(file) => file.write(&(line + "\n"))?,
                    None if self.dry_run => {}
                    None => output::json(&line)?,
                }
            }
        }
        file.map(WholeFile::finish).transpose()?;
        exporter.sum_up(self.dry_run);
        Ok(())
    }

    async fn tenants(&self, session: &Session) -> Result<Vec<String>> {
        if !self.only.is_empty() {
            return Ok(items(&self.only).into_iter().map(str::to_owned).collect());
        }
        if let Some(own) = session.token_tenant().await? {
            return Ok(vec![own]);
        }
        let listed = session.api.at(["tenants"]).get().patient().all().await;
        let listed =
            listed.context("cannot list the tenants; use the admin key, or name some with --only")?;
        let mut tenants: Vec<_> =
            listed.iter().map(|tenant| tenant.text("id")).chain([OPS.to_owned()]).collect();
        tenants.sort();
        tenants.dedup();
        Ok(tenants)
    }
}

impl Exporter {
    /// The webhook as `import` takes it.
    fn line(&mut self, tenant: &str, mut webhook: Object) -> Object {
        self.profiles.insert(webhook.text("profile"));
        READ_ONLY.iter().for_each(|name| drop(webhook.remove(name)));
        self.webhooks += 1;
        self.masked += u64::from(
            ["url", "headers", "oauth2", "tls"].iter().any(|field| webhook.text(field).contains(MASK)),
        );
        Object::default().with("tenant", Some(tenant)).and(webhook)
    }

    fn sum_up(&self, dry_run: bool) {
        let (webhooks, tenants) = (count(self.webhooks, "webhook"), count(self.tenants, "tenant"));
        output::note(format_args!(
            "{} {webhooks} of {tenants}.",
            if dry_run { "Would export" } else { "Exported" }
        ));
        if self.webhooks > 0 {
            output::note(
                "Secrets are left out, since the API never shows them. Imported on this server, a webhook keeps \
                 its secret; on another it gets a new one, unless you add \"secret\" to its line.",
            );
        }
        if self.masked > 0 {
            output::note(format_args!(
                "Header values and other credentials read {MASK} in {}. Another server needs the real ones.",
                count(self.masked, "line")
            ));
        }
        for name in self.profiles.iter().filter(|name| Profile::built_in(name).is_none()) {
            output::note(format_args!(
                "Another server first needs the profile {name}; see `hookwell profiles show`."
            ));
        }
    }
}

//! `hookwell webhooks import`.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use futures_util::{StreamExt, stream};
use hookwell_shared::domain::tenant;
use hookwell_shared::domain::webhook::{WebhookFields, check_id};
use hookwell_shared::json::parse_body;

use super::turns::Turns;
use super::{READ_ONLY, address};
use crate::api::{Api, Failure, Object};
use crate::input::Source;
use crate::input::records::{self, DerivedIds, Id, Record, whole_number};
use crate::input::table::{Cell, Columns};
use crate::output::{self, count};
use crate::session::Session;

/// Files are often sorted by tenant, so it takes many lines to find several tenants to work on.
const LINES_AHEAD: usize = 2000;

const COLUMNS: Columns = &[
    ("tenant", Cell::Text),
    ("id", Cell::Text),
    ("url", Cell::Text),
    ("secret", Cell::Text),
    ("name", Cell::Text),
    ("profile", Cell::Text),
    ("contentType", Cell::Text),
    ("createdAt", Cell::Text),
    ("updatedAt", Cell::Text),
    ("events", Cell::List),
    ("channels", Cell::List),
    ("successStatuses", Cell::List),
    ("active", Cell::Boolean),
    ("paused", Cell::Boolean),
    ("ordered", Cell::Boolean),
    ("timeoutSeconds", Cell::Number),
    ("rateLimit", Cell::Number),
    ("maxConcurrency", Cell::Number),
    ("disableAfterSeconds", Cell::Number),
    ("headers", Cell::Json),
    ("retry", Cell::Json),
    ("filter", Cell::Json),
    ("body", Cell::Json),
    ("metadata", Cell::Json),
    ("oauth2", Cell::Json),
    ("tls", Cell::Json),
    ("aws", Cell::Json),
];

#[derive(Args)]
pub struct Import {
    /// One {"tenant", "id"?, "url", "secret"?, ...} a line, a JSON array of them, or CSV with those columns; - is standard input
    file: Source,
    /// Have the server check every line, and change nothing
    #[arg(long)]
    dry_run: bool,
}

struct Webhook {
    tenant: String,
    id: String,
    fields: Object,
}

struct Parser {
    default_tenant: Option<String>,
    ids: DerivedIds,
    seen: HashSet<(String, String)>,
}

#[derive(Default)]
struct Tally {
    created: u64,
    replaced: u64,
    refused: u64,
    new_secrets: u64,
}

impl Import {
    pub async fn run(self, session: &Session) -> Result<()> {
        let default_tenant = match session.given_tenant() {
            Some(tenant) => Some(tenant.to_owned()),
            None => session.token_tenant().await?,
        };
        let mut checker = Parser::new(default_tenant.clone());
        records::check(&self.file, COLUMNS, |text| checker.parse(text))?;

        let mut parser = Parser::new(default_tenant);
        let mut webhooks = records::read(&self.file, COLUMNS, LINES_AHEAD, move |text| parser.parse(text));
        let turns = Turns::new();
        let mut results = stream::poll_fn(|context| match turns.are_open() {
            true => webhooks.poll_recv(context),
            false => None.into(),
        })
        .map(async |record| {
            let record = record?;
            let result = turns.take(&record.value.tenant, self.put(&session.api, &record.value)).await;
            anyhow::Ok((record, result))
        })
        .buffer_unordered(LINES_AHEAD)
        .boxed_local();

        let bar = records::progress_bar(&self.file)?;
        let mut tally = Tally::default();
        let mut outcome = Ok(());
        while let Some(done) = results.next().await {
            let reported = done.and_then(|(record, result)| {
                bar.set_position(record.progress.max(bar.position()));
                result.map_or(Ok(()), |result| {
                    bar.suspend(|| self.report(session, &record, result, &mut tally))
                })
            });
            outcome = outcome.and(reported);
            if outcome.is_err() {
                // Requests under way are still reported: their answers may hold secrets.
                turns.close();
            }
        }
        bar.finish_and_clear();
        self.sum_up(&tally);
        // Not passed on as it is: a closed pipe would end the import quietly, as if it were complete.
        outcome.map_err(|error| anyhow!("the import stopped: {error:#}"))?;
        ensure!(tally.refused == 0, "the server refused {}; mend and rerun", count(tally.refused, "line"));
        Ok(())
    }

    /// Returns whether the webhook is new, and the answer.
    async fn put(&self, api: &Api, webhook: &Webhook) -> Result<(bool, Object)> {
        let request = api.tenant(&webhook.tenant).at(["webhooks", &webhook.id]).put(&webhook.fields);
        // A generated secret is in the first answer only, so a blind retry could lose it unseen.
        let request = request.repeatable(self.dry_run || webhook.has_secret()).patient();
        let answer = request.query("dryRun", self.dry_run.then_some(true)).send().await?;
        Ok((answer.status == 201, answer.parse()?))
    }

    fn report(
        &self,
        session: &Session,
        Record { line, value: webhook, .. }: &Record<Webhook>,
        result: Result<(bool, Object)>,
        tally: &mut Tally,
    ) -> Result<()> {
        let Webhook { tenant, id, .. } = webhook;
        let place = || format!("{}: line {line} ({tenant} {id})", self.file);
        let (created, answer) = match result {
            Err(error) if Failure::blames_input(&error) || Failure::status_of(&error) == Some(404) => {
                tally.refused += 1;
                output::note(format_args!("{}: {error:#}", place()));
                return Ok(());
            }
            other => other.with_context(place)?,
        };
        *(if created { &mut tally.created } else { &mut tally.replaced }) += 1;
        tally.new_secrets += u64::from(created && !webhook.has_secret());
        if session.json {
            return output::json(&serde_json::to_string(
                &answer.with("tenant", Some(tenant)).with("line", Some(line)),
            )?);
        }
        let action = match (self.dry_run, created) {
            (true, true) => "would create",
            (true, false) => "would replace",
            (false, true) => "created",
            (false, false) => "replaced",
        };
        let secret =
            answer.get::<String>("secret").map_or(String::new(), |secret| format!("  secret {secret}"));
        output::line(format_args!("{action}  {tenant}  {id}  {}{secret}", address(&answer)))
    }

    fn sum_up(&self, Tally { created, replaced, new_secrets, .. }: &Tally) {
        let (created, lacking) = (count(created, "webhook"), count(new_secrets, "webhook"));
        if self.dry_run {
            output::note(format_args!("Would create {created} and replace {replaced}. Nothing was changed."));
        } else {
            output::note(format_args!("Created {created} and replaced {replaced}."));
        }
        match (new_secrets, self.dry_run) {
            (0, _) => {}
            (_, true) => output::note(format_args!(
                "{lacking} would get a new secret. To keep a receiver working, put its \"secret\" on the line."
            )),
            (_, false) => output::note(format_args!(
                "{lacking} got a new secret, printed this once. Their receivers need it to verify signatures."
            )),
        }
    }
}

impl Webhook {
    fn has_secret(&self) -> bool {
        self.fields.get::<String>("secret").is_some()
    }
}

impl Parser {
    fn new(default_tenant: Option<String>) -> Self {
        Self { default_tenant, ids: DerivedIds::default(), seen: HashSet::new() }
    }

    fn parse(&mut self, text: &str) -> Result<Webhook> {
        let mut fields: Object = records::object(text)?;
        let mut take = |name: &'static str| {
            let id = fields.remove(name).map(|raw| serde_json::from_str::<Option<Id>>(raw.get())).transpose();
            anyhow::Ok(
                id.map_err(|_| anyhow!("{name}: use a string or a whole number"))?
                    .flatten()
                    .map(|Id(id)| id.trim().to_owned()),
            )
        };
        let (tenant, id) = (take("tenant")?.or(self.default_tenant.clone()), take("id")?);
        let tenant = tenant.context("tenant: put it on the line, or set HOOKWELL_TENANT or --tenant")?;
        tenant::check_id(&tenant)?;
        READ_ONLY.iter().for_each(|name| drop(fields.remove(name)));
        for name in ["timeoutSeconds", "rateLimit", "maxConcurrency", "disableAfterSeconds"] {
            let number = fields.get(name).as_ref().and_then(whole_number);
            fields = fields.with(name, number);
        }
        let parsed = parse_body::<WebhookFields>(&serde_json::to_vec(&fields)?).map_err(|error| {
            // The position is in the request, not in the file.
            anyhow!("{}", error.to_string().split(" at line 1 column ").next().unwrap_or_default())
        });
        let WebhookFields { url, aws, .. } = parsed?;
        let url = url.flatten().or(aws.flatten().map(|aws| aws.0.target.to_string()));
        let url = url.context("url: this field is required, unless `aws` is given")?;

        let id = id.unwrap_or_else(|| self.ids.next(&[&tenant, url.trim()]));
        check_id(&id)?;
        ensure!(
            self.seen.insert((tenant.clone(), id.clone())),
            "an earlier line has the id {id} in tenant {tenant}"
        );
        Ok(Webhook { tenant, id, fields })
    }
}

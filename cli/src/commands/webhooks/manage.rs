//! Creating, changing and deleting a webhook, with `.hookwell.json` kept in step.

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use serde_json::Value;

use super::fields::Fields;
use super::receiver::PARTED_FIELDS;
use super::{Which, address};
use crate::api::Object;
use crate::input::secret_argument;
use crate::input::values::seconds;
use crate::output;
use crate::project::{self, DEFAULT_SECRET_REF, Project};
use crate::session::{Paging, Session};

#[derive(Args)]
#[command(group = ArgGroup::new("address").args(["url", "aws_target"]).required(true))]
pub struct Register {
    /// An id of your own; a webhook that has it is replaced
    #[arg(long)]
    id: Option<String>,
    /// The environment variable in which you will keep the secret [default: HOOKWELL_WEBHOOK_SECRET]
    #[arg(long, value_name = "VARIABLE", value_parser = variable_name)]
    secret_ref: Option<String>,
    /// Leave .hookwell.json alone
    #[arg(long, conflicts_with = "secret_ref")]
    no_record: bool,
    #[command(flatten)]
    fields: Fields,
}

#[derive(Args)]
pub struct Update {
    #[command(flatten)]
    which: Which,
    /// Fields to set back to their defaults; --header and --metadata add to those that are not reset
    #[arg(long, value_name = "FIELDS", value_delimiter = ',', value_parser = RESETTABLE)]
    reset: Vec<String>,
    #[command(flatten)]
    fields: Fields,
}

const RESETTABLE: [&str; 16] = [
    "name",
    "events",
    "headers",
    "retry",
    "timeoutSeconds",
    "ordered",
    "rateLimit",
    "maxConcurrency",
    "filter",
    "channels",
    "metadata",
    "body",
    "contentType",
    "successStatuses",
    "oauth2",
    "tls",
];

#[derive(Args)]
pub struct Rotate {
    #[command(flatten)]
    which: Which,
    /// How long the old secret also signs, where the profile carries two signatures [default: 24h]
    #[arg(long, alias = "grace-seconds", value_name = "DURATION", value_parser = seconds)]
    grace: Option<u64>,
    /// A secret of your own, or - to read it from standard input [default: generated]
    #[arg(long, allow_hyphen_values = true)]
    secret: Option<String>,
}

impl Register {
    pub async fn run(self, session: &Session) -> Result<()> {
        let earlier = if self.no_record { None } else { Project::load()? };
        let tenant = session.tenant_id().await?;
        let webhooks = session.api.tenant(&tenant).at(["webhooks"]);
        let fields = self.fields.into_request()?;
        let request = match &self.id {
            // Only the first answer would hold the secret.
            Some(id) => webhooks.at([id]).put(&fields).repeatable(false),
            None => webhooks.post(&fields),
        };
        let answer = request.send().await?;
        let webhook: Object = answer.parse()?;

        let earlier_ref = earlier.as_ref().map(|project| project.secret_ref.clone());
        let secret_ref = self.secret_ref.or(earlier_ref).unwrap_or(DEFAULT_SECRET_REF.to_owned());
        let project = Project::new(session.api.server(), &tenant, &webhook, &secret_ref);
        // The secret is printed even if the record cannot be written, and the other way round.
        let recorded = if self.no_record { Ok(()) } else { project.save() };
        let printed = session.report(&answer, |webhook| {
            let (webhook_id, url) = (&project.webhook_id, address(&webhook));
            output::line(format_args!("Registered {webhook_id}: {url} gets {}", webhook.text("events")))?;
            print_keys(&webhook, &secret_ref)
        });
        recorded.context("the webhook is registered, but not recorded")?;
        if !self.no_record {
            let replaced = earlier.map(|earlier| earlier.webhook_id).filter(|id| *id != project.webhook_id);
            let replaced =
                replaced.map_or(String::new(), |id| format!(", in place of {id}, which still exists"));
            output::note(format_args!("Recorded in {}{replaced}.", project::FILE));
        }
        printed
    }
}

impl Update {
    pub async fn run(self, session: &Session) -> Result<()> {
        let mut changes = self.fields.into_request()?;
        ensure!(
            !changes.is_empty() || !self.reset.is_empty(),
            "nothing to change; `hookwell webhooks update --help` lists the flags"
        );
        let is_parted =
            |field: &str| PARTED_FIELDS.contains(&field) || ["headers", "metadata"].contains(&field);
        for field in &self.reset {
            match changes.raw(field) {
                None => changes.set(field, Value::Null),
                Some(_) => ensure!(is_parted(field), "{field} is both set and reset"),
            }
        }
        let webhook = self.which.find(session).await?;
        let before = webhook.api.get().object().await?;
        let is_kept = |field: &&str| is_parted(field) && !self.reset.iter().any(|reset| reset == field);
        // The API replaces each of these whole.
        for field in before.names().filter(is_kept) {
            if let Some((mut present, parts)) = before.get::<Object>(field).zip(changes.get::<Object>(field))
            {
                let is_replaced =
                    |name: &&str| field == "headers" && parts.names().any(|it| it.eq_ignore_ascii_case(name));
                let replaced: Vec<_> = present.names().filter(is_replaced).map(str::to_owned).collect();
                replaced.iter().for_each(|name| drop(present.remove(name)));
                changes.set(field, present.and(parts));
            }
        }
        let answer = webhook.api.patch(&changes).send().await?;
        let (after, has) =
            (answer.parse()?, |it: &Object, field| it.get::<Object>(field).is_some_and(|it| !it.is_empty()));
        for field in ["headers", "oauth2", "tls"].into_iter().filter(is_kept) {
            if has(&before, field) && !has(&after, field) {
                output::note(format_args!(
                    "warning: {field} was removed, since credentials do not follow a URL to another host"
                ));
            }
        }
        let printed = session.report(&answer, |changed| output::fields(&changed));
        if let Some(Project { tenant, secret_ref, .. }) = &webhook.project {
            Project::new(session.api.server(), tenant, &after, secret_ref).save()?;
        }
        printed
    }
}

impl Rotate {
    pub async fn run(self, session: &Session) -> Result<()> {
        let webhook = self.which.find(session).await?;
        let rotation = Object::default().with("secret", self.secret.map(secret_argument).transpose()?);
        let request = webhook.api.at(["rotate-secret"]).post(&rotation.with("graceSeconds", self.grace));
        let secret_ref = crate::signing::secret_ref(webhook.project.as_ref());
        session.report(&request.send().await?, |rotated| {
            output::line(format_args!("Rotated the secret of {}", webhook.id))?;
            print_keys(&rotated, secret_ref)
        })
    }
}

pub async fn list(session: &Session, paging: Paging) -> Result<()> {
    let columns = [
        ("ID", "id"),
        ("URL", "address"),
        ("EVENTS", "events"),
        ("PROFILE", "profile"),
        ("STATE", "state"),
        ("WAITING", "waiting"),
        ("OLDEST WAITING", "oldestWaitingAt"),
        ("FAILING SINCE", "failingSince"),
        ("NAME", "name"),
    ];
    let request = session.tenant().await?.at(["webhooks"]).get();
    let if_none = "No webhooks. `hookwell webhooks register --url URL` adds one.";
    session
        .list_as(request, paging, &columns, if_none, |it| it.clone().with("address", Some(address(it))))
        .await
}

pub async fn delete(session: &Session, which: Which) -> Result<()> {
    let webhook = which.find(session).await?;
    let answer = webhook.api.delete().send().await?;
    if webhook.project.is_some() {
        Project::forget()?;
    }
    session.report(&answer, |_| output::line(format_args!("Deleted {}.", webhook.id)))
}

fn print_keys(answer: &Object, secret_ref: &str) -> Result<()> {
    if let Some(key) = answer.get::<String>("publicKey") {
        output::line(format_args!("Receivers verify with the public key {key}"))?;
    }
    match answer.get::<String>("secret") {
        Some(secret) => {
            output::lines(["The secret is shown this once:", &format!("  {secret_ref}={secret}")])
        }
        None => Ok(()),
    }
}

/// Upper case only, which also keeps a secret that was pasted here by mistake out of the file.
fn variable_name(typed: &str) -> Result<String, &'static str> {
    let name = typed.trim().trim_start_matches('$');
    let valid = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
    valid.then(|| name.to_owned()).ok_or("name an environment variable, such as BILLING_WEBHOOK_SECRET")
}

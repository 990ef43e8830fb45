//! Which server, key and tenant a command works with, and how it reports.

use anyhow::{Context, Result};
use clap::Args;

use crate::api::{Answer, Api, Object, Request, ServerUrl};
use crate::logins::Logins;
use crate::output::{self, Column};
use crate::project::Project;

const LOCAL_SERVER: &str = "http://127.0.0.1:8787";

#[derive(Args)]
#[command(next_help_heading = "Client options")]
pub struct ClientFlags {
    /// The API's URL [default: that of the latest login, else http://127.0.0.1:8787]
    #[arg(long, global = true, env = "HOOKWELL_URL", value_name = "URL")]
    server: Option<String>,
    /// The admin key, a key or a tenant's token [default: the one stored for that server]
    #[arg(long, global = true, env = "HOOKWELL_KEY", hide_env_values = true, allow_hyphen_values = true)]
    key: Option<String>,
    /// The tenant [default: that of .hookwell.json, the login or the token]
    #[arg(long, global = true, env = "HOOKWELL_TENANT")]
    tenant: Option<String>,
    /// Print the API's own answer
    #[arg(long, global = true)]
    pub json: bool,
}

impl ClientFlags {
    pub fn server(&self) -> Result<ServerUrl> {
        match given(&self.server) {
            Some(server) => server.parse().context("HOOKWELL_URL or --server"),
            None => Logins::load()?.current().unwrap_or(LOCAL_SERVER).parse(),
        }
    }

    pub fn key(&self) -> Option<&str> {
        given(&self.key).map(bare_key)
    }

    pub fn tenant(&self) -> Option<&str> {
        given(&self.tenant)
    }

    pub fn connect(&self) -> Result<Session> {
        let server = self.server()?;
        let logins = if self.key().is_some() { Logins::default() } else { Logins::load()? };
        let login = logins.get(&server);
        Ok(Session {
            api: Api::new(server, self.key().or(login.map(|login| login.key.as_str())))?,
            json: self.json,
            given_tenant: self.tenant().map(str::to_owned),
            login_tenant: login.and_then(|login| login.tenant.clone()),
        })
    }
}

/// A setting without the whitespace that pasting adds. An empty one is not set.
pub fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

/// A key may have been copied together with its `Bearer`.
pub fn bare_key(pasted: &str) -> &str {
    match pasted.trim().split_once(' ') {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => key.trim(),
        _ => pasted.trim(),
    }
}

#[derive(Args)]
pub struct Paging {
    /// How many rows to show
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Show every row
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Go on from an earlier page
    #[arg(long, value_name = "CURSOR", allow_hyphen_values = true)]
    before: Option<String>,
}

pub struct Session {
    pub api: Api,
    pub json: bool,
    given_tenant: Option<String>,
    login_tenant: Option<String>,
}

impl Session {
    pub async fn tenant_id(&self) -> Result<String> {
        if let Some(tenant) = &self.given_tenant {
            return Ok(tenant.clone());
        }
        let project = Project::load()?.filter(|project| project.is_on(self.api.server()));
        match project.map(|project| project.tenant).or(self.login_tenant.clone()) {
            Some(tenant) => Ok(tenant),
            None => self.token_tenant().await?.context("name a tenant with HOOKWELL_TENANT or --tenant"),
        }
    }

    pub async fn tenant(&self) -> Result<Api> {
        Ok(self.api.tenant(&self.tenant_id().await?))
    }

    pub fn given_tenant(&self) -> Option<&str> {
        self.given_tenant.as_deref()
    }

    /// The one tenant that the credential is bound to, if it is.
    pub async fn token_tenant(&self) -> Result<Option<String>> {
        Ok(self.api.at(["me"]).get().object().await?.get("tenant"))
    }

    /// Prints the answer itself under `--json`, and otherwise lets `for_people` describe it.
    pub fn report(&self, answer: &Answer, for_people: impl FnOnce(Object) -> Result<()>) -> Result<()> {
        let answer = if answer.body.is_empty() {
            &Answer { status: answer.status, body: "{}".into() }
        } else {
            answer
        };
        let object = answer.parse()?;
        if self.json { output::json(&answer.body) } else { for_people(object) }
    }

    pub async fn show(&self, request: Request) -> Result<()> {
        self.report(&request.send().await?, |object| output::fields(&object))
    }

    /// Sends a request whose answer holds no news, and says that it was done.
    pub async fn confirm(&self, request: Request, done: impl std::fmt::Display) -> Result<()> {
        self.report(&request.send().await?, |_| output::line(done))
    }

    pub async fn list(
        &self,
        request: Request,
        paging: Paging,
        columns: &[Column],
        if_none: &str,
    ) -> Result<()> {
        self.list_as(request, paging, columns, if_none, Object::clone).await
    }

    /// The same, with a table whose rows have fields that the API's items lack.
    pub async fn list_as(
        &self,
        request: Request,
        paging: Paging,
        columns: &[Column],
        if_none: &str,
        row: impl Fn(&Object) -> Object,
    ) -> Result<()> {
        let limit = if paging.all { usize::MAX } else { paging.limit as usize };
        let page = request.list(limit, paging.before).await?;
        if self.json {
            return output::json(&serde_json::to_string(&page)?);
        }
        if page.items.is_empty() {
            return output::line(if_none);
        }
        output::table(columns, &page.items.iter().map(row).collect::<Vec<_>>())?;
        if let Some(next) = page.next {
            output::note(format_args!("For more, add --all or --before {next}"));
        }
        Ok(())
    }
}

//! `hookwell profiles`.

use anyhow::Result;
use clap::{Args, Subcommand};
use hookwell_shared::domain::event::check_name;
use hookwell_shared::domain::profile::{DEFAULT_PROFILE, Facts};
use hookwell_shared::ports::{Clock, System};
use indexmap::IndexMap;
use serde_json::json;

use crate::api::{Object, Page, random};
use crate::input::{Source, json_argument};
use crate::output;
use crate::session::{ClientFlags, given};
use crate::signing::{named_profile, parse_profile};

#[derive(Subcommand)]
pub enum Command {
    /// List the built-in and custom profiles
    List,
    /// Print a profile as JSON, to read or to start a custom one from
    Show { name: String },
    /// Store a custom profile; it can never be changed
    #[command(alias = "create")]
    Put { name: String, file: Source },
    /// Print the signed request that a receiver would get
    Preview(Preview),
}

#[derive(Args)]
pub struct Preview {
    /// A profile's name, or a draft in a file
    #[arg(value_name = "NAME|@FILE", default_value = DEFAULT_PROFILE)]
    profile: String,
    /// The event's name
    #[arg(long, value_name = "NAME", default_value = "invoice.paid")]
    event: String,
    /// The payload
    #[arg(long, value_name = "JSON|@FILE|-", default_value = r#"{"id":"in_1","amount":4200}"#)]
    data: String,
    /// The secret to sign with [default: a new one, printed on stderr]
    #[arg(long, allow_hyphen_values = true)]
    secret: Option<String>,
}

impl Command {
    pub async fn run(self, client: &ClientFlags) -> Result<()> {
        match self {
            Self::List => list(client).await,
            Self::Show { name } => {
                output::json(&serde_json::to_string_pretty(&*named_profile(client, &name).await?)?)
            }
            Self::Put { name, file } => {
                // The server fills in the defaults, so that a repeat means what the first did.
                let text = file.text()?;
                parse_profile(&name, &text, &file)?;
                let profile: Object = serde_json::from_str(&text)?;
                let session = client.connect()?;
                session
                    .confirm(session.api.at(["profiles", &name]).put(&profile), format!("Saved {name}."))
                    .await
            }
            Self::Preview(preview) => preview.run(client).await,
        }
    }
}

async fn list(client: &ClientFlags) -> Result<()> {
    let items = client.connect()?.api.at(["profiles"]).get().all().await?;
    if client.json {
        return output::json(&serde_json::to_string(&Page { items, next: None })?);
    }
    let row = |profile: Object| {
        let signature: Object = profile.get("signature").unwrap_or_default();
        profile
            .with("algorithm", Some(signature.text("algorithm")))
            .with("signs", Some(signature.text("content")))
    };
    let columns = [
        ("NAME", "name"),
        ("ALGORITHM", "algorithm"),
        ("SIGNS", "signs"),
        ("TIMEOUT (S)", "timeoutSeconds"),
        ("ORDERED", "ordered"),
    ];
    output::table(&columns, &items.into_iter().map(row).collect::<Vec<_>>())
}

impl Preview {
    async fn run(self, client: &ClientFlags) -> Result<()> {
        let profile = named_profile(client, &self.profile).await?;
        check_name(&self.event)?;
        let data = json_argument("--data", &self.data)?;
        let generated = profile.signature.generate_secret(random().bytes());
        let secret = given(&self.secret).unwrap_or(&generated);
        let facts = Facts::example(
            client.tenant().unwrap_or("acme"),
            &self.event,
            data.get().as_bytes(),
            System.now(),
        );
        let request = profile.render(&facts, &[secret])?;
        let body = String::from_utf8(request.body)?;
        if secret == generated {
            output::note(format_args!("Signed with {secret}"));
        }
        if client.json {
            let headers = IndexMap::<_, _>::from_iter(request.headers);
            return output::json(&json!({ "headers": headers, "body": body }).to_string());
        }
        output::line("POST / HTTP/1.1")?;
        output::lines(request.headers.iter().map(|(name, value)| format!("{name}: {value}")))?;
        output::exact(&format!("\n{body}\n"))
    }
}

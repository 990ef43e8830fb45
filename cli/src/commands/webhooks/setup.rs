//! Help with setting a receiver up: `preview` and `aws-policies`.

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::fields::Format;
use crate::api::Object;
use crate::input::json_argument;
use crate::output;
use crate::session::Session;

#[derive(Args)]
pub struct Preview {
    /// A webhook whose settings to start from
    webhook: Option<String>,
    /// The event's name [default: webhook.test]
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// The payload [default: the catalog's example]
    #[arg(long, value_name = "JSON|@FILE|-")]
    data: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Preview {
    pub async fn run(self, session: &Session) -> Result<()> {
        let tenant = session.tenant().await?;
        let mut request = Object::default();
        if let Some(id) = &self.webhook {
            let mut webhook = tenant.at(["webhooks", id]).get().object().await?;
            for field in ["profile", "body", "contentType"] {
                request = request.with(field, webhook.remove(field));
            }
        }
        let data = self.data.map(|data| json_argument("--data", &data)).transpose()?;
        let request = request.and(self.format.into_request()?);
        let request = request.with("event", self.event.as_deref().map(str::trim)).with("data", data);
        session.report(&tenant.at(["preview"]).post(&request).send().await?, |preview| {
            output::note(format_args!("Content-Type: {}", preview.text("contentType")));
            output::exact(&(preview.text("body") + "\n"))
        })
    }
}

pub async fn aws_policies(session: &Session, target: &str) -> Result<()> {
    let request =
        session.tenant().await?.at(["aws-policies"]).post(&Object::default().with("target", Some(target)));
    session.report(&request.send().await?, |policies| {
        for (heading, field) in [
            ("Make a role in the target's account, with this trust policy:", "trustPolicy"),
            ("and these permissions:", "permissionsPolicy"),
        ] {
            output::line(heading)?;
            output::lines(serde_json::to_string_pretty(&policies.get::<Value>(field))?.lines())?;
        }
        Ok(())
    })
}

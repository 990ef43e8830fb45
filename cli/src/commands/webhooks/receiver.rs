//! The flags that say where a webhook's requests go, and with what credentials.

use anyhow::{Context, Result};
use clap::Args;

use crate::api::Object;
use crate::input::{Source, secret_argument};

/// The fields that are objects with a flag for each part.
pub const PARTED_FIELDS: [&str; 3] = ["aws", "oauth2", "tls"];

#[derive(Args)]
#[command(next_help_heading = "Receiver")]
pub struct Receiver {
    /// Where requests are sent
    #[arg(long, conflicts_with_all = ["aws_target", "aws_role"])]
    url: Option<String>,
    /// An SQS queue, SNS topic or EventBridge bus, in place of --url
    #[arg(long, value_name = "ARN")]
    aws_target: Option<String>,
    /// The role that may send to it; see `webhooks aws-policies`
    #[arg(long, value_name = "ARN")]
    aws_role: Option<String>,
    /// Where to get an OAuth2 token with client credentials
    #[arg(long, value_name = "URL")]
    oauth2_token_url: Option<String>,
    /// The OAuth2 client's id
    #[arg(long, value_name = "ID")]
    oauth2_client_id: Option<String>,
    /// Its secret, or - to read it from standard input
    #[arg(long, value_name = "SECRET", allow_hyphen_values = true)]
    oauth2_client_secret: Option<String>,
    /// The scopes to ask for, separated by spaces
    #[arg(long, value_name = "SCOPES")]
    oauth2_scope: Option<String>,
    /// The audience to ask for
    #[arg(long, value_name = "AUDIENCE")]
    oauth2_audience: Option<String>,
    /// A TLS client certificate with its intermediates, in PEM
    #[arg(long, value_name = "FILE")]
    client_certificate: Option<Source>,
    /// Its key, in PEM; it may be the same file
    #[arg(long, value_name = "FILE")]
    client_key: Option<Source>,
    /// A private authority, or the receiver's self-signed certificate, in PEM
    #[arg(long, value_name = "FILE")]
    trust: Option<Source>,
}

impl Receiver {
    /// The fields that were given, under the API's names.
    pub fn into_request(self) -> Result<Object> {
        let pem = |file: Option<Source>| {
            let cure = "give a PEM file; `openssl pkcs12` and `openssl x509 -inform der` convert other kinds";
            file.map(|file| file.text().context(cure)).transpose()
        };
        let aws = Object::default().with("target", self.aws_target).with("roleArn", self.aws_role);
        let oauth2 = Object::default()
            .with("tokenUrl", self.oauth2_token_url)
            .with("clientId", self.oauth2_client_id)
            .with("clientSecret", self.oauth2_client_secret.map(secret_argument).transpose()?)
            .with("scope", self.oauth2_scope)
            .with("audience", self.oauth2_audience);
        let tls = Object::default()
            .with("clientCertificate", pem(self.client_certificate)?)
            .with("clientKey", pem(self.client_key)?)
            .with("trust", pem(self.trust)?);
        let parted = PARTED_FIELDS.into_iter().zip([aws, oauth2, tls]).filter(|(_, parts)| !parts.is_empty());
        let request = Object::default().with("url", self.url.as_deref().map(str::trim));
        Ok(parted.fold(request, |request, (field, parts)| request.with(field, Some(parts))))
    }
}

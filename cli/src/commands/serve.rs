//! `hookwell serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use hookwell_local::{Options, Server, shutdown_signal};
use hookwell_shared::domain::address::{AddressPolicy, parse_net};
use hookwell_shared::domain::inbound;
use hookwell_shared::time::parse_duration;
use hookwell_shared::{PortalSettings, Settings};
use ipnet::IpNet;
use tracing::level_filters::LevelFilter;

use crate::api::{ServerUrl, http_url};
use crate::{logging, output};

#[derive(Args)]
#[command(
    after_help = "The admin key is HOOKWELL_ADMIN_KEY, or else is generated and kept in DATA_DIR/admin.key."
)]
pub struct Serve {
    /// Where to listen; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:8787", value_name = "ADDRESS", value_parser = listen_address)]
    listen: SocketAddr,
    /// Where events, webhooks and keys are kept
    #[arg(long, default_value = ".hookwell")]
    data_dir: PathBuf,
    /// Let every tenant's webhooks reach this private range, over http too
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = parse_net)]
    allow_net: Vec<IpNet>,
    /// How long events and finished deliveries are kept, in s, m, h or d
    #[arg(long, default_value = "30d", value_name = "DURATION", value_parser = parse_duration)]
    retention: Duration,
    /// The profile of new tenants [default: standard]
    #[arg(long, value_name = "NAME")]
    default_profile: Option<String>,
    /// Send to customers' SQS, SNS and EventBridge, with this machine's AWS credentials
    #[arg(long)]
    aws_destinations: bool,
    /// Let every tenant use roles and targets of the account of those credentials
    #[arg(long, requires = "aws_destinations")]
    aws_allow_own_account: bool,
    /// Let anyone read the event catalog
    #[arg(long)]
    public_catalog: bool,
    /// Where an EventBridge event that is sent to POST /v1/events has its tenant
    #[arg(long, value_name = "POINTER", default_value = inbound::DEFAULT_TENANT_POINTER, value_parser = inbound::parse_tenant_pointer)]
    ingest_tenant_pointer: String,
    /// Where customers reach this server, for portal links [default: the request's host]
    #[arg(long, value_name = "URL")]
    public_url: Option<ServerUrl>,
    /// The name at the top of the portal
    #[arg(long, value_name = "NAME")]
    portal_name: Option<String>,
    /// The portal's logo: a PNG, JPEG, GIF, WebP or SVG file
    #[arg(long, value_name = "FILE")]
    portal_logo: Option<PathBuf>,
    /// The portal's accent colour
    #[arg(long, value_name = "#RRGGBB", value_parser = color)]
    portal_color: Option<String>,
    /// Let this origin show the portal in an iframe
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',', value_parser = origin)]
    portal_frame_origin: Vec<String>,
    /// off, error, warn, info (a line for each attempt) or debug
    #[arg(long, env = "HOOKWELL_LOG", default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        let _log = logging::start(self.log_level);
        let options = self.options()?;
        let key_file = options.admin_key.is_none().then(|| options.data_dir.join("admin.key"));
        let shutdown = shutdown_signal();
        let server = Server::start(options).await?;
        // The server has work to do whether or not anyone reads these.
        let _ = output::line(format_args!("listening on http://{}", server.address()));
        if let Some(file) = key_file {
            let _ = output::line(format_args!("the admin key is in {}", file.display()));
        }
        run_until(server, shutdown).await
    }

    fn options(self) -> Result<Options> {
        let admin_key = std::env::var_os("HOOKWELL_ADMIN_KEY").map(|key| key.into_string().ok());
        let admin_key = admin_key.map(|key| key.context("HOOKWELL_ADMIN_KEY is not UTF-8")).transpose()?;
        let settings = Settings {
            retention: self.retention,
            address_policy: AddressPolicy { allowed: self.allow_net, reserved_port: None },
            allow_own_aws_account: self.aws_allow_own_account,
            default_profile: self.default_profile.map(|name| name.trim().to_owned()),
            public_catalog: self.public_catalog,
            ingest_tenant_pointer: self.ingest_tenant_pointer,
            public_url: self.public_url.map(|url| url.to_string()),
            portal: PortalSettings {
                name: self.portal_name,
                logo: self.portal_logo.as_deref().map(data_url).transpose()?,
                color: self.portal_color,
                frame_origins: self.portal_frame_origin,
            },
            ..Settings::default()
        };
        Ok(Options {
            listen: self.listen,
            data_dir: self.data_dir,
            admin_key,
            aws_destinations: self.aws_destinations,
            settings,
        })
    }
}

/// Drains once `shutdown` comes. A further signal cuts that short, which loses nothing that was accepted.
pub async fn run_until(server: Server, shutdown: impl Future<Output = ()>) -> Result<()> {
    let (draining, began) = tokio::sync::oneshot::channel();
    let first_signal = async {
        shutdown.await;
        let _ = draining.send(());
    };
    let second_signal = async {
        let _ = began.await;
        shutdown_signal().await;
    };
    tokio::select! {
        biased;
        drained = server.run_until(first_signal) => drained,
        () = second_signal => bail!("stopped before draining; unfinished work resumes at the next start"),
    }
}

pub fn listen_address(typed: &str) -> Result<SocketAddr, &'static str> {
    let addresses = typed.trim().to_socket_addrs().into_iter().flatten();
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or("use a host and a port, such as 127.0.0.1:8787")
}

fn color(typed: &str) -> Result<String, &'static str> {
    let digits = typed.trim().trim_start_matches('#');
    let valid = digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    valid.then(|| format!("#{digits}")).ok_or("use six hex digits, such as '#3b5bdb'")
}

fn origin(typed: &str) -> Result<String> {
    let url = http_url(typed)?;
    ensure!(url.path() == "/", "an origin has no path; use {}", url.origin().ascii_serialization());
    Ok(url.origin().ascii_serialization())
}

fn data_url(image: &Path) -> Result<String> {
    let extension = image.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let kind = match extension.to_ascii_lowercase().as_str() {
        "png" => "png",
        "jpg" | "jpeg" => "jpeg",
        "gif" => "gif",
        "webp" => "webp",
        "svg" => "svg+xml",
        _ => bail!("--portal-logo must be a .png, .jpg, .gif, .webp or .svg file"),
    };
    let bytes =
        std::fs::read(image).with_context(|| format!("--portal-logo: cannot read {}", image.display()))?;
    Ok(format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(bytes)))
}

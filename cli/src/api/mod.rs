//! A client for Hookwell's HTTP API.

mod delivery;
mod failure;
mod log;
mod object;
mod request;
mod server_url;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result};
use hookwell_shared::ports::{Random, System};
use reqwest::Method;
use reqwest::header::HeaderValue;
use url::Url;

pub use delivery::{last_result, wait_for};
pub use failure::{Failure, root_cause};
pub use log::{Entry, Follower, LogPage};
pub use object::Object;
pub use request::{Answer, Page, Request};
pub use server_url::{ServerUrl, http_url, is_loopback};

/// The most that the API takes in one request.
pub const REQUEST_BYTES: usize = 4 << 20;

/// A place in the API, such as `/v1` or one tenant, and the means to call what lies below it.
#[derive(Clone)]
pub struct Api {
    client: Arc<Client>,
    path: Vec<String>,
}

struct Client {
    http: reqwest::Client,
    server: ServerUrl,
    authorization: Option<HeaderValue>,
    /// Until the server has answered once, failing to connect means a wrong URL rather than an outage.
    reached: AtomicBool,
}

impl Api {
    pub fn new(server: ServerUrl, key: Option<&str>) -> Result<Self> {
        let bearer = key.map(|key| HeaderValue::from_str(&format!("Bearer {key}"))).transpose();
        let mut authorization =
            bearer.context("the key holds a line break or a control character; copy it again")?;
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));
        let http = http_client(server.url())?;
        let client = Client { http, server, authorization, reached: AtomicBool::new(false) };
        Ok(Self { client: Arc::new(client), path: vec!["v1".to_owned()] })
    }

    pub fn server(&self) -> &ServerUrl {
        &self.client.server
    }

    /// Goes down by path segments, each of which may hold any text.
    pub fn at<const N: usize>(&self, segments: [&str; N]) -> Self {
        let mut below = self.clone();
        below.path.extend(segments.map(|segment| segment.trim().to_owned()));
        below
    }

    pub fn tenant(&self, id: &str) -> Self {
        self.at(["tenants", id])
    }

    pub fn health(&self) -> Self {
        Self { client: Arc::clone(&self.client), path: vec!["healthz".to_owned()] }
    }

    /// The root of Svix's API on the same server.
    pub fn svix(&self) -> Self {
        Self { client: Arc::clone(&self.client), path: vec!["api".to_owned(), "v1".to_owned()] }
    }

    pub fn get(&self) -> Request {
        Request::new(self, Method::GET)
    }

    pub fn delete(&self) -> Request {
        Request::new(self, Method::DELETE)
    }

    pub fn post(&self, body: &impl serde::Serialize) -> Request {
        Request::new(self, Method::POST).json(body)
    }

    pub fn put(&self, body: &impl serde::Serialize) -> Request {
        Request::new(self, Method::PUT).json(body)
    }

    pub fn patch(&self, body: &impl serde::Serialize) -> Request {
        Request::new(self, Method::PATCH).json(body)
    }
}

/// A client for one origin. It follows no redirect, so that keys and payloads go nowhere else.
pub fn http_client(origin: &Url) -> Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("hookwell/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10));
    if is_loopback(origin) {
        builder = builder.no_proxy();
        if origin.scheme() == "http" {
            // Loading the system's certificates takes longer than the whole of a local call.
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build().context("cannot set up TLS; are the system's CA certificates installed?")
}

pub fn random() -> &'static (dyn Random + 'static) {
    &System
}

pub fn new_id() -> String {
    uuid::Builder::from_random_bytes(random().bytes()).into_uuid().to_string()
}

//! POSTs to receivers. Each address is checked as it is about to be connected to.

use std::cell::Cell;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use native_tls::TlsConnector;
use quick_cache::sync::Cache;
use reqwest::header::HOST;
use reqwest::{Client, ClientBuilder, Response, redirect, retry};
use tokio::time::{Instant, timeout_at};
use tower::util::MapResponseLayer;
use url::Position;

use super::resolver::CheckingResolver;
use super::{connector, explain};
use crate::domain::address::{AddressPolicy, Reach};
use crate::domain::target;
use crate::domain::tls::Tls;
use crate::ports::{Answer, ErrorCode, NoAnswer, Post, Transport};

/// A connection can be used again only if its response was read to the end. Past this it is not worth it.
const MAX_BODY_BYTES: usize = 64 * 1024;
/// Where the status decides, a body that dawdles is not waited for.
const BODY_WAIT: Duration = Duration::from_secs(1);
/// Under the 5 s after which many servers close an idle connection, so that few requests race that.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// As many as curl takes.
const MAX_RESPONSE_HEADERS: usize = 5000;
const CLIENTS_KEPT: usize = 512;

tokio::task_local! {
    /// Whether the request of this task has opened a connection of its own.
    static HAS_CONNECTED: Cell<bool>;
}

pub struct Egress {
    policy: Arc<AddressPolicy>,
    connectors: Cache<Tls, TlsConnector>,
    clients: Cache<Kind, Client>,
}

/// What a client fixes for all its requests. Only requests of one kind share connections.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Kind {
    reach: Reach,
    capitalized: bool,
    tls: Option<Tls>,
}

impl Egress {
    /// Reads the system's certificates, so that no delivery has to wait for that.
    pub fn new(policy: AddressPolicy) -> Self {
        LazyLock::force(&connector::USUAL);
        Self {
            policy: Arc::new(policy),
            connectors: Cache::new(CLIENTS_KEPT),
            clients: Cache::new(CLIENTS_KEPT),
        }
    }

    pub fn close_idle_connections(&self) {
        self.clients.clear();
    }

    async fn send(&self, post: &Post) -> Result<Response, NoAnswer> {
        // An IP literal never reaches the resolver, and the policy may have changed since registration.
        let reach = target::check_host(&post.url, &self.policy)
            .map_err(|message| NoAnswer { code: ErrorCode::AddressNotAllowed, message })?;
        let kind = Kind { reach, capitalized: post.capitalized, tls: post.tls.clone() };
        let client = match self.clients.get(&kind) {
            Some(client) => client,
            None => Box::pin(self.clients.get_or_insert_async(&kind, self.client(&kind, usize::MAX))).await?,
        };
        let first_try = async { (request(&client, post).await, HAS_CONNECTED.with(Cell::get)) };
        match HAS_CONNECTED.scope(Cell::new(false), first_try).await {
            // The receiver closed an idle connection just as it was used again. Others may be closing too.
            (Err(error), false) if explain::is_hang_up(&error) => {
                let unpooled = Box::pin(self.client(&kind, 0)).await?;
                request(&unpooled, post).await
            }
            (sent, _) => sent,
        }
        .map_err(|error| explain::failure(&error.without_url()))
    }

    async fn client(&self, kind: &Kind, idle_connections: usize) -> Result<Client, NoAnswer> {
        let connector = match &kind.tls {
            None => connector::USUAL.clone(),
            Some(tls) => self.connectors.get_or_insert_async(tls, make_connector(tls.clone())).await?,
        };
        let builder = tolerant(Client::builder())
            .dns_resolver(CheckingResolver { policy: self.policy.clone(), reach: kind.reach })
            .tls_backend_preconfigured(connector)
            .connector_layer(MapResponseLayer::new(note_connection))
            .no_proxy()
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .no_decompression()
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(idle_connections);
        let builder = if kind.capitalized { builder.http1_title_case_headers() } else { builder };
        builder.build().map_err(|error| explain::failure(&error))
    }
}

#[async_trait]
impl Transport for Egress {
    async fn post(&self, post: Post) -> Result<Answer, NoAnswer> {
        let deadline = Instant::now() + post.timeout;
        let mut response =
            timeout_at(deadline, self.send(&post)).await.map_err(|_| explain::timeout(post.timeout))??;

        let header =
            |name| Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned());
        let mut answer = Answer {
            status: response.status().as_u16(),
            retry_after: header("retry-after"),
            location: header("location"),
            body: Vec::new(),
        };
        let deadline = if post.needs_body { deadline } else { deadline.min(Instant::now() + BODY_WAIT) };
        timeout_at(deadline, read_start(&mut response, &mut answer.body)).await.ok();
        Ok(answer)
    }
}

/// A sloppy header says nothing about whether the receiver took the event.
fn tolerant(builder: ClientBuilder) -> ClientBuilder {
    builder
        .http1_only()
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .http1_max_headers(MAX_RESPONSE_HEADERS)
}

async fn make_connector(tls: Tls) -> Result<TlsConnector, NoAnswer> {
    let made = tokio::task::spawn_blocking(move || connector::with_settings(&tls)).await;
    made.map_err(|error| explain::failure(&error))?.map_err(|error| explain::failure(&error))
}

/// A connection that is finished in the background, for the pool, is no request's own.
fn note_connection<C>(connection: C) -> C {
    HAS_CONNECTED.try_with(|has_connected| has_connected.set(true)).ok();
    connection
}

fn request(client: &Client, post: &Post) -> impl Future<Output = reqwest::Result<Response>> + use<> {
    // Some servers look for `Host` only in the first header.
    let request =
        client.post(post.url.clone()).header(HOST, &post.url[Position::BeforeHost..Position::AfterPort]);
    let request = post.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
    request.body(post.body.clone()).send()
}

async fn read_start(response: &mut Response, kept: &mut Vec<u8>) {
    while kept.len() < MAX_BODY_BYTES {
        let Ok(Some(chunk)) = response.chunk().await else { break };
        kept.extend(&chunk[..chunk.len().min(MAX_BODY_BYTES - kept.len())]);
    }
}

//! The only way out to receivers. Each address is checked as it is about to be connected to.

mod explain;
mod resolver;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::{Certificate, Client, Response, redirect, retry};
use resolver::CheckingResolver;
use tokio::time::{Instant, timeout_at};

use crate::domain::address::{AddressPolicy, Reach};
use crate::domain::target;
use crate::ports::{Answer, ErrorCode, NoAnswer, Post, RESPONSE_BYTES, Transport};

/// A connection can be used again only if its response was read to the end. Past this it is not worth it.
const DRAIN_BYTES: usize = 64 * 1024;
/// The status has decided the attempt, so a body that dawdles is not waited for.
const BODY_WAIT: Duration = Duration::from_secs(1);
/// Under the 5 s after which many servers close an idle connection, so that no request races that.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Egress {
    policy: Arc<AddressPolicy>,
    extra_roots: Vec<Certificate>,
    clients: Mutex<HashMap<Kind, Client>>,
}

/// What a client fixes for all its requests.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Kind {
    reach: Reach,
    capitalized: bool,
}

impl Egress {
    pub fn new(policy: AddressPolicy) -> Self {
        Self { policy: Arc::new(policy), extra_roots: Vec::new(), clients: Mutex::default() }
    }

    /// Trusts one more authority, beside the system's.
    pub fn with_root_certificate(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.extra_roots.push(Certificate::from_pem(pem.as_ref()).expect("a certificate in PEM"));
        self
    }

    fn client(&self, kind: Kind) -> reqwest::Result<Client> {
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&kind) {
            return Ok(client.clone());
        }
        let mut builder = Client::builder()
            .dns_resolver(CheckingResolver { policy: self.policy.clone(), reach: kind.reach })
            .no_proxy()
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .no_gzip()
            .no_brotli()
            .no_deflate()
            .no_zstd()
            .http1_only()
            .pool_idle_timeout(IDLE_TIMEOUT)
            .tls_certs_merge(self.extra_roots.clone());
        if kind.capitalized {
            builder = builder.http1_title_case_headers();
        }
        Ok(clients.entry(kind).insert_entry(builder.build()?).get().clone())
    }
}

#[async_trait]
impl Transport for Egress {
    async fn post(&self, post: Post) -> Result<Answer, NoAnswer> {
        let deadline = Instant::now() + post.timeout;
        // An IP literal never reaches the resolver, and the policy may have changed since registration.
        let reach = target::check_host(&post.url, &self.policy)
            .map_err(|message| NoAnswer { code: ErrorCode::AddressNotAllowed, message })?;
        let client = self.client(Kind { reach, capitalized: post.capitalized }).map_err(explain::failure)?;

        let request = (post.headers.into_iter())
            .fold(client.post(post.url).body(post.body), |request, (name, value)| {
                request.header(name, value)
            });
        let sent = timeout_at(deadline, request.send()).await.map_err(|_| explain::timeout(post.timeout))?;
        let mut response = sent.map_err(explain::failure)?;

        let header =
            |name| Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned());
        let mut answer = Answer {
            status: response.status().as_u16(),
            retry_after: header("retry-after"),
            location: header("location"),
            body: Vec::new(),
        };
        timeout_at(deadline.min(Instant::now() + BODY_WAIT), read_start(&mut response, &mut answer.body))
            .await
            .ok();
        Ok(answer)
    }
}

async fn read_start(response: &mut Response, kept: &mut Vec<u8>) {
    let mut read = 0;
    while read <= DRAIN_BYTES {
        let Ok(Some(chunk)) = response.chunk().await else { break };
        kept.extend(chunk.iter().take(RESPONSE_BYTES - kept.len()));
        read += chunk.len();
    }
}

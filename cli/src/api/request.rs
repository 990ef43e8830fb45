//! One call, with its retries.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hookwell_shared::domain::idempotency;
use hookwell_shared::domain::retry_after;
use hookwell_shared::ports::{Clock, System};
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Api, Failure, Object, new_id, random, root_cause};
use crate::output::{self, shorten};

/// Past API Gateway's own 30 s, with time to upload.
const TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A longer `Retry-After` is passed on to the user rather than slept through.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);
const PAGE_ROWS: usize = 100;

#[derive(Clone)]
#[must_use]
pub struct Request {
    api: Api,
    method: Method,
    query: Vec<(&'static str, String)>,
    body: Option<Bytes>,
    idempotency_key: Option<String>,
    repeatable: bool,
    retries: u32,
}

pub struct Answer {
    pub status: u16,
    pub body: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Page {
    pub items: Vec<Object>,
    pub next: Option<String>,
}

impl Request {
    pub(super) fn new(api: &Api, method: Method) -> Self {
        let idempotency_key = (method == Method::POST).then(new_id);
        Self {
            api: api.clone(),
            method,
            query: Vec::new(),
            body: None,
            idempotency_key,
            repeatable: true,
            retries: 3,
        }
    }

    pub(super) fn json(mut self, body: &impl Serialize) -> Self {
        self.body = Some(serde_json::to_vec(body).expect("request bodies are plain JSON").into());
        self
    }

    pub fn query(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.query.extend(value.map(|value| (name, value.to_string())));
        self
    }

    /// Says whether doing this twice is the same as doing it once. By default it is: a POST has an `Idempotency-Key`.
    pub fn repeatable(self, repeatable: bool) -> Self {
        Self { repeatable, ..self }
    }

    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// For one call of many, where sitting out half a minute of trouble beats starting again.
    pub fn patient(self) -> Self {
        self.retries(10)
    }

    pub async fn send(&self) -> Result<Answer> {
        let url = self.url()?;
        let mut retried = 0;
        loop {
            let failure = match self.send_once(url.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            if let Failure::Refused { status: 404, .. } = failure {
                // The id may have come from a file or a default, so the user has not seen it.
                return Err(anyhow::Error::new(failure).context(url.path().to_owned()));
            }
            if retried == self.retries || !self.may_retry(&failure) {
                return Err(failure.into());
            }
            let backoff = FIRST_WAIT.saturating_mul(1 << retried.min(8)).min(LONGEST_WAIT);
            let wait = backoff.mul_f64(0.75 + random().fraction() / 2.0);
            let wait = wait.max(failure.retry_after().unwrap_or_default());
            if wait > Duration::from_secs(1) {
                output::note(format_args!("retrying in {:.0?}: {failure}", wait));
            }
            tokio::time::sleep(wait).await;
            retried += 1;
        }
    }

    pub async fn object(&self) -> Result<Object> {
        self.send().await?.parse()
    }

    /// Reads a list until it has `limit` rows or ends. Filtered pages can be short, so one call may not do.
    pub async fn list(&self, limit: usize, before: Option<String>) -> Result<Page> {
        let mut all = Page { items: Vec::new(), next: before };
        while all.items.len() < limit {
            let rows = PAGE_ROWS.min(limit - all.items.len());
            let request = self.clone().query("limit", Some(rows)).query("before", all.next.take());
            let page: Page = request.send().await?.parse()?;
            all.items.extend(page.items);
            all.next = page.next;
            if all.next.is_none() {
                break;
            }
        }
        Ok(all)
    }

    pub async fn all(&self) -> Result<Vec<Object>> {
        Ok(self.list(usize::MAX, None).await?.items)
    }

    fn url(&self) -> Result<Url> {
        let mut url = self.api.server().url().clone();
        for segment in &self.api.path {
            // A URL cannot hold these, and without them the call would reach the parent instead.
            ensure!(!matches!(segment.as_str(), "" | "." | ".."), "{segment:?} is not a valid id or name");
        }
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(&self.api.path);
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        Ok(url)
    }

    fn may_retry(&self, failure: &Failure) -> bool {
        match failure {
            Failure::Unreachable { .. } => self.api.client.reached.load(Relaxed),
            _ if failure.retry_after().is_some_and(|wait| wait > LONGEST_RETRY_AFTER) => false,
            // Any other 429 comes before any work is done.
            Failure::Refused { status: 429, code, .. } if code.as_deref() != Some("throttled") => true,
            _ => self.repeatable && failure.may_pass(),
        }
    }

    async fn send_once(&self, url: Url) -> Result<Answer, Failure> {
        let client = &self.api.client;
        let mut request = client.http.request(self.method.clone(), url).timeout(TIMEOUT);
        if let Some(authorization) = &client.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some(key) = &self.idempotency_key {
            request = request.header(idempotency::HEADER, key);
        }
        if let Some(body) = &self.body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.clone());
        }
        let lost = |error: reqwest::Error| match (client.server.to_string(), error.is_connect()) {
            (server, true) => Failure::Unreachable { server, cause: root_cause(error) },
            (server, false) => Failure::NoAnswer { server, cause: root_cause(error) },
        };
        let response = request.send().await.map_err(lost)?;
        client.reached.store(true, Relaxed);
        let status = response.status();
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let retry_after = retry_after.and_then(|value| retry_after::parse(value, System.now()));
        let body = String::from_utf8(response.bytes().await.map_err(lost)?.into());
        match body {
            Ok(body) if status.is_success() => Ok(Answer { status: status.as_u16(), body }),
            body => {
                let body = body.unwrap_or_else(|_| "a body that is not UTF-8".to_owned());
                let problem = serde_json::from_str::<Object>(&body).unwrap_or_default();
                let (code, detail) = (problem.get("code"), problem.get("detail").unwrap_or(body));
                Err(Failure::Refused { status: status.as_u16(), code, detail, retry_after })
            }
        }
    }
}

impl Answer {
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_str(&self.body).with_context(|| {
            let start = shorten(&self.body, 60);
            format!("the answer {start:?} is not Hookwell's; check HOOKWELL_URL or --server")
        })
    }
}

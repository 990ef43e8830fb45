//! Reading Svix's API, from Svix or from Hookwell.

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::api::{Api, Failure, Object, Request};
use crate::output::shorten;

const PAGE_ROWS: usize = 250;

#[derive(Deserialize)]
struct Page {
    data: Vec<Object>,
    iterator: Option<String>,
    done: bool,
}

/// Svix itself. Its failures must not read as Hookwell's.
pub struct Svix(pub Api);

impl Svix {
    pub fn new(api: Api) -> Self {
        Self(api.svix())
    }

    pub async fn all(&self, request: Request) -> Result<Option<Vec<Object>>> {
        unless_missing(all(request).await).map_err(|error| self.blame(error))
    }

    pub async fn get<T: DeserializeOwned>(&self, place: &Api) -> Result<Option<T>> {
        unless_missing(read(place.get()).await).map_err(|error| self.blame(error))
    }

    /// For what only some of Svix's servers and plans have.
    pub async fn get_optional(&self, place: &Api) -> Result<Option<Object>> {
        match read(place.get()).await {
            Err(error) if matches!(Failure::status_of(&error), Some(400 | 402..=405 | 501)) => Ok(None),
            answer => answer.map(Some).map_err(|error| self.blame(error)),
        }
    }

    fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        let server = self.0.server();
        match error.downcast_ref() {
            Some(Failure::Refused { status: 401 | 403, .. }) => {
                anyhow!("Svix at {server} refuses the token; give its API key as --token or SVIX_AUTH_TOKEN")
            }
            Some(Failure::Refused { status, detail, .. }) => {
                anyhow!("Svix at {server} answered {status} {:?}; run this again later", shorten(detail, 200))
            }
            Some(Failure::Unreachable { cause, .. } | Failure::NoAnswer { cause, .. }) => {
                anyhow!("no answer from Svix at {server} ({cause}); check --url")
            }
            None => error.context(format!("reading {server}; check --url")),
        }
    }
}

/// Anything may be deleted while the import runs.
pub fn unless_missing<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if Failure::status_of(&error) == Some(404) => Ok(None),
        answer => answer.map(Some),
    }
}

pub async fn read<T: DeserializeOwned>(request: Request) -> Result<T> {
    serde_json::from_str(&request.patient().send().await?.body).context("the answer is not one of Svix's API")
}

/// Every page of a list.
pub async fn all(request: Request) -> Result<Vec<Object>> {
    let (mut all, mut iterator) = (Vec::new(), None);
    loop {
        let page: Page =
            read(request.clone().query("limit", Some(PAGE_ROWS)).query("iterator", iterator.clone())).await?;
        all.extend(page.data);
        if page.done {
            return Ok(all);
        }
        ensure!(page.iterator.is_some() && page.iterator != iterator, "the list's iterator does not move on");
        iterator = page.iterator;
    }
}

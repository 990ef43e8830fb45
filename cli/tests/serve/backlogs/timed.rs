//! A receiver that notes when each request came, and answers as it is told.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use bytes::Bytes;
use tokio::net::TcpListener;
use tokio::runtime::Builder;
use tokio::sync::oneshot;

use crate::eventually;

pub const NEVER: Duration = Duration::from_secs(3600);

pub struct Timed {
    pub url: String,
    arrivals: Arc<Mutex<HashMap<String, Vec<Instant>>>>,
    _stops_when_dropped: oneshot::Sender<()>,
}

impl Timed {
    /// `reply` gets the event's id and how often it has come before, and gives a delay and a status.
    pub async fn start(reply: fn(&str, usize) -> (Duration, u16)) -> Self {
        let arrivals = Arc::<Mutex<HashMap<String, Vec<Instant>>>>::default();
        let noted = arrivals.clone();
        let answer = async move |headers: HeaderMap, body: Bytes| {
            drop(body);
            let id = headers["webhook-id"].to_str().unwrap();
            let (delay, status) = {
                let mut noted = noted.lock().unwrap();
                let times = noted.entry(id.into()).or_default();
                times.push(Instant::now());
                reply(id, times.len() - 1)
            };
            tokio::time::sleep(delay).await;
            StatusCode::from_u16(status).unwrap()
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let (listener, (stop, stopped)) = (listener.into_std().unwrap(), oneshot::channel());
        // On a thread of its own, so that a flood at another receiver does not show in its times.
        std::thread::spawn(move || {
            Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let (listener, router) =
                    (TcpListener::from_std(listener).unwrap(), Router::new().route("/", post(answer)));
                tokio::spawn(axum::serve(listener, router).into_future());
                stopped.await.ok();
            });
        });
        Self { url, arrivals, _stops_when_dropped: stop }
    }

    pub async fn hanging() -> Self {
        Self::start(|_, _| (NEVER, 200)).await
    }

    pub fn requests(&self) -> usize {
        self.arrivals.lock().unwrap().values().map(Vec::len).sum()
    }

    /// Waits until the event with this number has come so often, and returns when it did.
    pub async fn arrivals(&self, number: usize, count: usize) -> Vec<Instant> {
        let times = || self.arrivals.lock().unwrap().get(&number.to_string()).cloned().unwrap_or_default();
        eventually(&format!("event {number} has come {count} times"), async || times().len() >= count).await;
        times()
    }

    /// How long each event took from being offered to its first request.
    pub async fn first_lateness(&self, offered: &[Instant]) -> Vec<Duration> {
        let mut lateness = Vec::new();
        for (number, offered) in offered.iter().enumerate() {
            lateness.push(self.arrivals(number, 1).await[0] - *offered);
        }
        lateness
    }
}

//! What API Gateway does on AWS: connections, throttling and WebSockets, in front of the API's router.

mod admission;
mod connections;
mod metrics;
mod sockets;
mod turn;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, header};
use axum::routing::get;
use hookwell_shared::{App, Error};
use hookwell_stream::Streams;
use tokio::net::TcpListener;

use crate::stopping::Stopping;
use crate::store::Store;
use admission::Admission;
pub use connections::bind;
pub use sockets::OpenSockets;

pub struct Site {
    app: Arc<App>,
    store: Store,
    streams: Arc<Streams>,
    sockets: Arc<OpenSockets>,
    admission: Arc<Admission>,
    stopping: Stopping,
}

impl Site {
    pub fn new(
        app: Arc<App>,
        store: Store,
        streams: Arc<Streams>,
        sockets: Arc<OpenSockets>,
        stopping: Stopping,
    ) -> Arc<Self> {
        Arc::new(Self { app, store, streams, sockets, admission: Arc::new(Admission::new()), stopping })
    }

    /// Runs until `stopping`, then until the requests under way are answered and the WebSockets closed.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, max_connections: usize) {
        let router = Router::new()
            .route("/v1/ws", get(sockets::upgrade))
            .route("/metrics", get(metrics::scrape))
            .merge(hookwell_api::router(self.app.clone()).with_state(()))
            .with_state(self.clone());
        connections::serve(listener, max_connections, router, self.admission.clone(), self.stopping.clone())
            .await;
        self.sockets.all_closed().await;
    }
}

fn overloaded() -> Error {
    Error::refused(503, "overloaded", "the server has all the work it can hold; try again shortly")
}

fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok())
}

//! Hookwell's HTTP API, as one router for Lambda and for `hookwell serve`.
//!
//! It only reads and writes the table. Work that must follow a request goes through the outbox.

mod call;
mod idempotency;
mod openapi;
mod paging;
mod portal;
mod problem;
mod routes;
mod svix;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use hookwell_shared::{App, Error, schemas};
pub use openapi::openapi;
pub use problem::Problem;
use tower::util::MapResponseLayer;

use crate::call::Gate;

/// The most that a request's body may hold.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;

pub fn request_too_large() -> Error {
    Error::too_large("body", format!("the limit is {MAX_REQUEST_BYTES} bytes (4 MiB)"))
}

pub fn router(app: Arc<App>) -> Router {
    let validators = Arc::new(schemas::Validators::default());
    let mut router = portal::router(&app.settings.portal).merge(svix::router(&app, &validators));
    for (access, (_, paths, methods)) in routes::table() {
        let gate = Gate { app: app.clone(), validators: validators.clone(), access };
        // An event's name can hold `/`, and API Gateway decodes `%2F` before the router sees it.
        let path = paths.paths.keys().next().expect("a route has a path").replace("{event}", "{*event}");
        router = router.route(&path, gate.guard(methods));
    }
    let refusal =
        |status, code, detail| move || async move { Problem::from(Error::refused(status, code, detail)) };
    router
        .fallback(refusal(404, "not_found", "there is no such route; /v1/openapi.json lists them"))
        .method_not_allowed_fallback(refusal(
            405,
            "method_not_allowed",
            "this route takes the methods in `Allow`",
        ))
        .layer(MapResponseLayer::new(move |mut response: Response| {
            problem::report_fault(&app, &response);
            // Answers hold secrets and payloads, which no cache may keep and no browser may take for a page.
            response
                .headers_mut()
                .entry(header::CACHE_CONTROL)
                .or_insert(HeaderValue::from_static("no-store"));
            response
                .headers_mut()
                .insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            response
        }))
}

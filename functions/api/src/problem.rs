//! Errors as RFC 9457 problem documents.

use std::sync::Arc;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hookwell_shared::{App, Error};
use serde::Serialize;
use utoipa::ToSchema;

pub const PROBLEM_TYPE: &str = "application/problem+json";

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Problem {
    r#type: &'static str,
    title: &'static str,
    pub(crate) status: u16,
    /// Stable, for programs.
    pub(crate) code: &'static str,
    /// Names the field and the cure.
    pub(crate) detail: String,
    #[serde(skip)]
    fault: Option<Fault>,
}

/// An error of Hookwell's own. It rides on the response to where it is logged, and is not shown.
#[derive(Clone, Debug)]
struct Fault(Arc<Error>);

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, code) = (error.status(), error.code());
        let (detail, fault) = match error {
            Error::Refused { detail, .. } => (detail, None),
            _ if status == 429 => (
                "too many requests at once; slow down, and try again with the same `eventId`s or `Idempotency-Key`"
                    .to_owned(),
                Some(error),
            ),
            _ if status == 503 => (
                "a passing fault; try again, with the same `eventId`s or `Idempotency-Key`".to_owned(),
                Some(error),
            ),
            _ => ("a fault on the server; its log has the cause".to_owned(), Some(error)),
        };
        let title =
            StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason()).unwrap_or("Error");
        Self {
            r#type: "about:blank",
            title,
            status,
            code,
            detail,
            fault: fault.map(|error| Fault(error.into())),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(header::CONTENT_TYPE, PROBLEM_TYPE)], Json(&self)).into_response();
        let advice = match self.status {
            401 => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            429 | 503 => Some((header::RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        };
        response.headers_mut().extend(advice);
        // For the log, and for Svix's API, which words it in its own way.
        response.extensions_mut().insert(self);
        response
    }
}

pub fn report_fault(app: &App, response: &Response) {
    if let Some(Problem { fault: Some(Fault(error)), .. }) = response.extensions().get() {
        app.report(error);
    }
}

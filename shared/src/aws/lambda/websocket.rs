//! A WebSocket route's event, as API Gateway hands it over.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::app::App;
use crate::error::Error;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub request_context: Context,
    headers: Option<HashMap<String, String>>,
    query_string_parameters: Option<HashMap<String, String>>,
    pub body: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Context {
    pub event_type: Kind,
    pub connection_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Kind {
    Connect,
    Message,
    Disconnect,
}

impl Event {
    /// Unlike an HTTP API, a WebSocket API keeps the letter case that the client used.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter().flatten();
        headers.find(|(sent, _)| sent.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query_string_parameters.as_ref()?.get(name).map(String::as_str)
    }
}

/// At `$connect`, any status but 2xx refuses the handshake.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    status_code: u16,
}

impl Answer {
    pub fn new(app: &App, outcome: Result<(), Error>) -> Self {
        let Err(error) = outcome else { return Self { status_code: 200 } };
        if !matches!(error, Error::Refused { .. }) {
            app.report(&error);
        }
        Self { status_code: error.status() }
    }
}

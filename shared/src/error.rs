//! The one error type: a refusal that the caller can cure, or a fault of Hookwell's.

use std::fmt::Display;

use crate::ports::Unavailable;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `code` is stable, and `detail` is written for the caller.
    #[error("{detail}")]
    Refused { status: u16, code: &'static str, detail: String },
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error("too many requests are changing the same thing at once")]
    Contended,
    /// Something that was read from a cache has changed; the work has to start again.
    #[error("a cached item has changed")]
    Stale,
    /// The work is left for the next start.
    #[error("the process is stopping")]
    Stopping,
    #[error("stored data cannot be read: {0}")]
    Unreadable(String),
}

impl Error {
    pub fn refused(status: u16, code: &'static str, detail: impl Into<String>) -> Self {
        Self::Refused { status, code, detail: detail.into() }
    }

    pub fn invalid(field: impl Display, problem: impl Display) -> Self {
        Self::refused(400, "invalid_request", format!("{field}: {problem}"))
    }

    pub fn too_large(field: impl Display, problem: impl Display) -> Self {
        Self::refused(413, "too_large", format!("{field}: {problem}"))
    }

    pub fn not_found(what: impl Display) -> Self {
        Self::refused(404, "not_found", format!("there is no {what}"))
    }

    pub fn bad_cursor() -> Self {
        Self::invalid("before", "use the `next` of the page before")
    }

    /// Puts the path of a nested value before the field that a refusal names.
    pub fn within(self, path: impl Display) -> Self {
        match self {
            Self::Refused { status, code, detail } => Self::refused(status, code, format!("{path}.{detail}")),
            other => other,
        }
    }

    pub fn status(&self) -> u16 {
        match self {
            Self::Refused { status, .. } => *status,
            Self::Unavailable(fault) if fault.is_throttled => 429,
            Self::Unavailable(_) | Self::Contended | Self::Stale | Self::Stopping => 503,
            Self::Unreadable(_) => 500,
        }
    }

    pub fn code(&self) -> &'static str {
        match self {
            Self::Refused { code, .. } => code,
            Self::Unavailable(fault) if fault.is_throttled => "throttled",
            Self::Unavailable(_) | Self::Contended | Self::Stale | Self::Stopping => "unavailable",
            Self::Unreadable(_) => "internal_error",
        }
    }

    /// The error with all its causes, for operators.
    pub fn chain(&self) -> String {
        causes(self).map(ToString::to_string).collect::<Vec<_>>().join(": ")
    }
}

pub(crate) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

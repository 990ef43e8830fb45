//! Why a request got no answer, in words for the customer who runs the receiver.

use std::error::Error;
use std::io;
use std::time::Duration;

use super::resolver::ResolveError;
use crate::ports::{ErrorCode, NoAnswer};

type Cause = dyn Error + 'static;

const UNTRUSTED: &str = "the receiver's TLS certificate is not trusted: it is self-signed, from a private authority, \
    or lacks its intermediate certificates; send those, or set `tls.trust`";
const TOO_WEAK: &str = "the receiver's TLS key or certificate is too weak; use 2048 bits and SHA-256";
const NO_TLS: &str = "the receiver does not speak TLS on this port";
const TOO_OLD: &str = "the receiver has no TLS 1.2 or 1.3; update it";
const REFUSED_CERTIFICATE: &str =
    "the receiver refused the TLS client certificate; check `tls.clientCertificate`";

/// By OpenSSL's words, since the TLS layer passes on no codes.
const TLS_PROBLEMS: [(&str, &str); 16] = [
    ("certificate has expired", "the receiver's TLS certificate has expired; renew it"),
    ("not yet valid", "the receiver's TLS certificate is not valid yet"),
    (" mismatch", "the receiver's TLS certificate is for another host name than the one in the URL"),
    ("too weak", TOO_WEAK),
    ("too small", TOO_WEAK),
    ("certificate verify failed", UNTRUSTED),
    ("certificate required", "the receiver asks for a TLS client certificate; set `tls.clientCertificate`"),
    ("alert unknown ca", REFUSED_CERTIFICATE),
    ("alert bad certificate", REFUSED_CERTIFICATE),
    ("alert certificate", REFUSED_CERTIFICATE),
    ("wrong version number", NO_TLS),
    ("packet length too long", NO_TLS),
    ("unsupported protocol", TOO_OLD),
    ("alert protocol version", TOO_OLD),
    ("no application protocol", "the receiver does not take HTTP/1.1; allow it beside HTTP/2"),
    (
        "handshake failure",
        "the receiver refused the TLS handshake: it wants a client certificate, or has no safe cipher suite",
    ),
];

pub fn timeout(limit: Duration) -> NoAnswer {
    let seconds = limit.as_secs_f64().ceil();
    NoAnswer { code: ErrorCode::Timeout, message: format!("timed out: no answer within {seconds} s") }
}

/// By the deepest cause that is known. The error must not hold a URL, whose query may be secret.
pub fn failure(error: &Cause) -> NoAnswer {
    let (code, message) = causes(error).filter_map(known).last().unwrap_or_else(|| {
        let detail = causes(error).last().map(ToString::to_string).unwrap_or_default();
        (ErrorCode::Connection, format!("the request failed: {detail}"))
    });
    NoAnswer { code, message }
}

/// Whether the receiver closed a connection that was open, in place of answering.
pub fn is_hang_up(error: &reqwest::Error) -> bool {
    !error.is_connect() && causes(error).any(is_closing)
}

/// `io::Error::source` skips the error that it wraps.
fn causes(error: &Cause) -> impl Iterator<Item = &Cause> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &Cause),
        None => error.source(),
    })
}

fn is_closing(error: &Cause) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    matches!(kind, Some(ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof))
        || error
            .downcast_ref::<hyper::Error>()
            .is_some_and(|it| it.is_incomplete_message() || it.is_canceled())
        || is_tls(error) && error.to_string().to_lowercase().contains("unexpected eof")
}

fn is_tls(error: &Cause) -> bool {
    error.is::<native_tls::Error>() || error.is::<openssl::ssl::Error>()
}

fn known(error: &Cause) -> Option<(ErrorCode, String)> {
    let connection = |message: &str| Some((ErrorCode::Connection, message.to_owned()));
    match error.downcast_ref::<ResolveError>() {
        Some(ResolveError::Unknown(_)) => Some((ErrorCode::Dns, error.to_string())),
        Some(ResolveError::NotAllowed(_)) => Some((ErrorCode::AddressNotAllowed, error.to_string())),
        None if is_closing(error) => connection("the receiver closed the connection without answering"),
        None if is_tls(error) => Some((ErrorCode::Tls, tls(&error.to_string()))),
        None if error.downcast_ref::<hyper::Error>().is_some_and(hyper::Error::is_parse) => {
            connection(&format!("the receiver's answer is not valid HTTP/1.1: {error}"))
        }
        None if error.downcast_ref::<io::Error>()?.kind() == io::ErrorKind::ConnectionRefused => {
            connection("the connection was refused; check that the receiver listens on this port")
        }
        None => None,
    }
}

fn tls(text: &str) -> String {
    let problem = TLS_PROBLEMS.iter().find(|(words, _)| text.contains(words));
    problem.map_or_else(|| format!("the TLS handshake failed: {text}"), |(_, problem)| (*problem).to_owned())
}

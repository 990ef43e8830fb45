//! A webhook's URL: what is accepted, what is shown and what is sent.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use url::{Host, Position, Url};

use super::address::{AddressPolicy, Reach};
use super::check;
use super::secret::MASK;
use crate::{Error, Result};

pub const MAX_URL_CHARACTERS: usize = 2048;

pub struct Target {
    /// The URL with its password masked.
    pub shown: String,
    pub login: Login,
}

pub enum Login {
    None,
    /// The value of an `Authorization` header.
    Basic(String),
    /// The URL came back as it was shown, so it means the stored login.
    Masked,
}

impl Target {
    pub fn parse(field: &str, text: &str, policy: &AddressPolicy) -> Result<Self> {
        let text = text.trim();
        check::label(field, text, 1..=MAX_URL_CHARACTERS)?;
        check_login_is_escaped(field, text)?;
        let mut url = Url::parse(text).map_err(|error| {
            Error::invalid(field, format!("{error}; write it like https://example.com/hooks"))
        })?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::invalid(field, "start it with https://"));
        }
        check_sendable(field, text)?;
        check_host(&url, policy)
            .map_err(|reason| Error::refused(400, "url_not_allowed", format!("{field}: {reason}")))?;

        if url.username().is_empty() && url.password().is_none() {
            return Ok(Self { shown: text.to_owned(), login: Login::None });
        }
        let login = if url.password().unwrap_or(url.username()) == MASK {
            Login::Masked
        } else {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            Login::Basic(format!(
                "Basic {}",
                BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>())
            ))
        };
        // A user name on its own is a token.
        let masked =
            if url.password().is_some() { url.set_password(Some(MASK)) } else { url.set_username(MASK) };
        masked.expect("an http URL has a host");
        Ok(Self { shown: url.into(), login })
    }
}

/// The URL to connect to, from the one that is shown and what `hide_path` took out of it.
pub fn request_url(shown: &str, hidden_path: Option<&str>) -> Result<Url> {
    let mut url = parse_stored(shown)?;
    url.set_password(None).and(url.set_username("")).expect("an http URL has a host");
    match hidden_path {
        Some(path) => parse_stored(&format!("{}{path}", &url[..Position::BeforePath])),
        None => Ok(url),
    }
}

/// For a URL that is a credential: the URL to show, and its path with its query.
pub fn hide_path(shown: &str) -> Result<(String, String)> {
    let url = parse_stored(shown)?;
    Ok((
        format!("{}/{MASK}", &url[..Position::BeforePath]),
        url[Position::BeforePath..Position::AfterQuery].to_owned(),
    ))
}

pub fn has_hidden_path(shown: &str) -> bool {
    Url::parse(shown).is_ok_and(|url| url.path().strip_prefix('/') == Some(MASK))
}

fn parse_stored(text: &str) -> Result<Url> {
    Url::parse(text).map_err(|error| Error::Unreadable(format!("a webhook's URL: {error}")))
}

/// An ARN is an origin of its own.
pub fn same_origin(one: &str, other: &str) -> bool {
    let origin = |text| Url::parse(text).map(|url| url.origin());
    one == other || origin(one) == origin(other)
}

/// Whether a stored password may stand for the mask in `other`.
pub fn same_login(one: &str, other: &str) -> bool {
    let user = |text| Url::parse(text).map(|url| url.username().to_owned());
    same_origin(one, other) && user(one) == user(other)
}

/// Judges all that can be judged without DNS. The addresses behind a name must then be within the answer.
pub fn check_host(url: &Url, policy: &AddressPolicy) -> Result<Reach, String> {
    let reach = policy.reach(url.scheme() == "https", url.port_or_known_default().unwrap_or_default());
    let judge = |address: IpAddr| policy.check(address, reach);
    let verdict = match url.host() {
        Some(Host::Ipv4(address)) => judge(address.into()),
        Some(Host::Ipv6(address)) => judge(address.into()),
        Some(Host::Domain(name)) if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") => {
            judge(Ipv4Addr::LOCALHOST.into()).or_else(|_| judge(Ipv6Addr::LOCALHOST.into()))
        }
        _ if reach.public || reach.allowed => Ok(()),
        _ => Err("reached over plain http"),
    };
    verdict.map(|()| reach).map_err(|reason| refusal(url.host_str().unwrap_or_default(), reason))
}

pub fn refusal(host: &str, reason: &str) -> String {
    format!("{host} is {reason}; use a public https URL, or have the operator allow its range")
}

/// A `#`, `?`, `/` or `\` in a login ends the host early. The user name would be taken for the host, and the
/// password stored and shown as a port and a path.
fn check_login_is_escaped(field: &str, text: &str) -> Result<()> {
    let after_scheme = text.split_once(':').map_or(text, |(_, rest)| rest).trim_start_matches(['/', '\\']);
    let (authority, rest) =
        after_scheme.split_at(after_scheme.find(['#', '?', '/', '\\']).unwrap_or(after_scheme.len()));
    let address = authority.rsplit('@').next().unwrap_or_default();
    if !rest.contains('@') || address.starts_with('[') {
        return Ok(());
    }
    let (host, port) = address.split_once(':').map_or((address, None), |(host, port)| (host, Some(port)));
    let looks_like_host = host.contains('.') || host.eq_ignore_ascii_case("localhost");
    let has_bad_port = port.is_some_and(|port| port.parse::<u16>().is_err());
    if !looks_like_host && authority != host || has_bad_port || rest.starts_with('#') {
        return Err(Error::invalid(
            field,
            "its user name or password must be escaped: write `#` as %23, `?` as %3F, `/` as %2F and `\\` as %5C. \
             If it has no login, write `@` as %40",
        ));
    }
    Ok(())
}

/// Refuses the few legal URLs that the HTTP client would change unseen.
fn check_sendable(field: &str, text: &str) -> Result<()> {
    let sent = text.split('#').next().unwrap_or_default();
    let (path, query) = sent.split_once('?').unwrap_or((sent, ""));
    let is_dots = |segment| matches!(&*percent_decode_str(segment).decode_utf8_lossy(), "." | "..");
    if path.contains('\\') || path.split('/').any(is_dots) {
        return Err(Error::invalid(
            field,
            "its path cannot be sent with `.`, `..` or `\\` in it; write the path that they lead to",
        ));
    }
    if query.contains('\'') {
        return Err(Error::invalid(field, "its query cannot be sent with `'` in it; write that as %27"));
    }
    Ok(())
}

//! Which request headers a webhook or a profile may set.

use std::collections::HashSet;

use http::HeaderName;

use super::check;
use crate::{Error, Result};

pub const MAX_HEADERS: usize = 20;
const MAX_NAME_CHARACTERS: usize = 128;
/// Common servers refuse more, and fan-out reads all of a tenant's webhooks for each batch.
const MAX_TOTAL_BYTES: usize = 8192;

pub const AUTHORIZATION: &str = "Authorization";
pub const CONTENT_TYPE: &str = "Content-Type";
pub const USER_AGENT: &str = "User-Agent";
pub const OWN_USER_AGENT: &str = concat!("Hookwell/", env!("CARGO_PKG_VERSION"));
pub const TEST_HEADER: &str = "Hookwell-Test";

const RESERVED: [&str; 13] = [
    "connection",
    "content-encoding",
    "content-length",
    "expect",
    "hookwell-test",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub fn check<'a>(headers: impl ExactSizeIterator<Item = (&'a str, &'a str)>) -> Result<()> {
    check::at_most("headers", headers.len(), MAX_HEADERS)?;
    let (mut seen, mut bytes) = (HashSet::new(), 0);
    for (name, value) in headers {
        let refuse = |problem: &str| Err(Error::invalid(format!("headers[{name:?}]"), problem));
        let Some(parsed) = name.parse::<HeaderName>().ok().filter(|_| name.len() <= MAX_NAME_CHARACTERS)
        else {
            return refuse("not a header name; use letters, digits and `-`");
        };
        if parsed == http::header::CONTENT_TYPE {
            return refuse("leave it out, and set `contentType`");
        }
        if RESERVED.contains(&parsed.as_str()) {
            return refuse("Hookwell sets this header itself; leave it out");
        }
        if !seen.insert(parsed) {
            return refuse("this header is given twice, in different letter case");
        }
        if !value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            return refuse("use only printable ASCII characters");
        }
        bytes += name.len() + value.len();
        if bytes > MAX_TOTAL_BYTES {
            return Err(Error::too_large(
                "headers",
                format!("the limit is {MAX_TOTAL_BYTES} bytes for all names and values"),
            ));
        }
    }
    Ok(())
}

//! W3C trace context, which goes from a publisher to the receivers.

pub const HEADER: &str = "traceparent";

/// `None` for a malformed value, which the standard has a service ignore.
pub fn parse(text: &str) -> Option<String> {
    let parts: Vec<_> = text.trim().split('-').collect();
    let [version, trace, parent, flags, ..] = parts[..] else { return None };
    let is_hex = |part: &str, digits| {
        part.len() == digits && part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_id = |part: &str, digits| is_hex(part, digits) && part.contains(|digit| digit != '0');
    // A later version may add parts, and goes on as version 0.
    let is_known = is_hex(version, 2) && version != "ff" && (version != "00" || parts.len() == 4);
    (is_known && is_id(trace, 32) && is_id(parent, 16) && is_hex(flags, 2))
        .then(|| format!("00-{trace}-{parent}-{flags}"))
}

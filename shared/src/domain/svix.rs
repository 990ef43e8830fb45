//! Ids in the form of Svix's, and what a webhook or an event type keeps only for Svix's API.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::check;
use super::ids::{DeliveryKey, Generation, MAX_SEQ};
use crate::json::is_default;
use crate::time::Timestamp;
use crate::{Error, Result};

pub const PROFILE: &str = "svix";
/// Can be sent as an example without being in the catalog.
pub const PING: &str = "svix.ping";

pub const APPLICATION: &str = "app_";
pub const ENDPOINT: &str = "ep_";
pub const MESSAGE: &str = "msg_";
const ATTEMPT: &str = "atmpt_";

/// In the order of ASCII, so that ids sort as their numbers do.
const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// An id is a prefix and this many digits.
const ID_DIGITS: usize = 27;
const TIME_DIGITS: usize = 8;
const SEQ_DIGITS: usize = 9;
const UUID_DIGITS: usize = 22;
const MAX_DESCRIPTION_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    /// A second name, which no other webhook of the tenant has.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    /// Kept only if the webhook's name cannot hold it as it is.
    #[serde(skip_serializing_if = "is_default")]
    description: Option<String>,
    /// The caller's own number. It has no effect, in Svix either.
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<u16>,
    /// It was created through Svix's API, whose callers expect to read secrets back. No edit changes this.
    #[serde(skip_serializing_if = "is_default")]
    pub is_readable: bool,
}

impl Endpoint {
    /// A name that has been changed since takes the description's place.
    pub fn description(&self, name: Option<String>) -> String {
        let name = name.unwrap_or_default();
        self.description.clone().filter(|whole| as_name(whole) == name).unwrap_or(name)
    }
}

/// As much of a text as the name of a tenant or a webhook can hold.
pub fn as_name(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(256).collect()
}

/// What an edit through Svix's API says of an [`Endpoint`]. `None` leaves a field as it is.
#[derive(Clone, Default)]
pub struct EndpointEdit {
    pub uid: Option<Option<String>>,
    pub description: Option<String>,
    pub version: Option<u16>,
}

impl EndpointEdit {
    pub fn apply(&self, endpoint: &mut Endpoint, is_new: bool) -> Result<()> {
        if let Some(uid) = &self.uid {
            uid.as_deref().map(|uid| check_uid("uid", uid, ENDPOINT)).transpose()?;
            endpoint.uid.clone_from(uid);
        }
        if let Some(description) = &self.description {
            if description.len() > MAX_DESCRIPTION_BYTES {
                return Err(Error::too_large(
                    "description",
                    format!("the limit is {MAX_DESCRIPTION_BYTES} bytes"),
                ));
            }
            endpoint.description = Some(description.clone()).filter(|whole| as_name(whole) != *whole);
        }
        check::within("version", self.version.unwrap_or(1), 1..=u16::MAX)?;
        endpoint.version = self.version.or(endpoint.version);
        endpoint.is_readable |= is_new;
        Ok(())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EventType {
    /// Schemas by version, as they were given.
    pub schemas: Option<Box<RawValue>>,
    pub group_name: Option<String>,
}

/// A path takes an id or a uid in one place, so no uid may look like an id.
pub fn check_uid(field: &str, uid: &str, id_prefix: &str) -> Result<()> {
    if uid.starts_with(id_prefix) {
        return Err(Error::invalid(field, format!("only ids start with `{id_prefix}`; use another start")));
    }
    check::name(field, uid, 256, "._:-")
}

pub fn is_id(prefix: &str, text: &str) -> bool {
    digits_of(prefix, text).is_some()
}

/// Later ones sort after earlier ones.
pub fn new_id(prefix: &str, now: Timestamp, random: [u8; 16]) -> String {
    let rest = encode(u128::from_be_bytes(random), ID_DIGITS - TIME_DIGITS);
    format!("{prefix}{}{rest}", encode(now.0.into(), TIME_DIGITS))
}

/// It holds the `seq`, so finding the event needs no index. Receivers drop duplicates by it, so unlike an
/// `eventId` it differs between tenants.
pub fn message_id(tenant: &str, seq: u64, event_id: &str) -> String {
    let hash = Sha256::digest(format!("{tenant}\n{event_id}"));
    let hash = u128::from_be_bytes(hash[..16].try_into().expect("a hash has 32 bytes"));
    format!("{MESSAGE}{}{}", encode(seq.into(), SEQ_DIGITS), encode(hash, ID_DIGITS - SEQ_DIGITS))
}

pub fn seq_of_message(id: &str) -> Option<u64> {
    let seq = decode(&digits_of(MESSAGE, id)?[..SEQ_DIGITS])?;
    u64::try_from(seq).ok().filter(|seq| *seq <= MAX_SEQ)
}

/// `index` is the attempt's place in its delivery, from 0.
pub fn attempt_id(generation: Generation, delivery: DeliveryKey, index: usize) -> String {
    let delivery = encode(delivery.id(generation).as_u128(), UUID_DIGITS);
    format!("{ATTEMPT}{}{delivery}", encode(index as u128, ID_DIGITS - UUID_DIGITS))
}

pub fn attempt_at(generation: Generation, id: &str) -> Option<(DeliveryKey, usize)> {
    let (index, delivery) = digits_of(ATTEMPT, id)?.split_at(ID_DIGITS - UUID_DIGITS);
    let delivery = DeliveryKey::from_id(generation, &Uuid::from_u128(decode(delivery)?).to_string())?;
    Some((delivery, decode(index)? as usize))
}

fn digits_of<'a>(prefix: &str, id: &'a str) -> Option<&'a str> {
    id.strip_prefix(prefix)
        .filter(|digits| digits.len() == ID_DIGITS && check::is_name(digits, ID_DIGITS, ""))
}

/// The lowest `width` digits.
fn encode(number: u128, width: usize) -> String {
    let digit = |place| char::from(DIGITS[(number / 62u128.pow(place) % 62) as usize]);
    (0..width as u32).rev().map(digit).collect()
}

fn decode(digits: &str) -> Option<u128> {
    digits.bytes().try_fold(0u128, |number, digit| {
        number.checked_mul(62)?.checked_add(DIGITS.iter().position(|it| *it == digit)? as u128)
    })
}

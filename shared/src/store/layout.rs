//! Every key in the table. These are part of the stored format.
//!
//! All that a tenant owns is in partitions that [`partitions_of`] can name, so erasing one needs no scan.

use sha2::{Digest, Sha256};

use crate::domain::backlog::{Entry, Section};
use crate::domain::delivery::Status;
use crate::domain::event::EventRef;
use crate::domain::ids::{DELIVERY_STRIPES, DeliveryKey, Generation, JobId};
use crate::domain::pattern;
use crate::ports::Key;
use crate::time::Timestamp;

/// DynamoDB cannot split a partition whose sort key only rises, so busy things are dealt over this many.
pub const STRIPES: u64 = 16;
/// Neighbouring events share a stripe, so that a page of the log is a few queries.
pub const EVENTS_A_BLOCK: u64 = 32;

pub const TENANT_INDEX: &str = "tenants";
pub const FAILED_JOBS: &str = "failed-jobs";
pub const CATALOG: &str = "catalog";
pub const PROFILES: &str = "profiles";

/// Sort key prefixes in a tenant's [`home`]. Fan-out reads webhooks and listeners in one query.
pub const SUBSCRIBERS: &str = "sub/";
pub const WEBHOOKS: &str = "sub/w/";
pub const LISTENERS: &str = "sub/c/";
pub const DELETED_WEBHOOKS: &str = "gone/";
pub const SETTLING_WEBHOOKS: &str = "settling/";
pub const TOKENS: &str = "token/";

/// Sort key prefixes in a webhook's [`workspace`].
pub const BACKLOG: &str = "b/";
const MATCHING: &str = "match/";

const LOG: char = 'e';
const PAYLOADS: char = 'p';
const CLAIMS: char = 'c';
const TAGS: char = 'g';
const DELIVERIES: char = 'd';
const RESENDS: char = 'r';
const WORKSPACE: char = 'l';
const JOBS: &str = "job/";
const ANSWERS: char = 'i';
const OUTBOX: &str = "o/";

fn partition(kind: char, generation: Generation, part: impl Into<u64>) -> String {
    format!("{kind}/{generation}/{:x}", part.into())
}

fn stripe_of(text: &str) -> u64 {
    u64::from(Sha256::digest(text)[0]) % STRIPES
}

/// Sorts as the number does.
pub fn seq_sort(seq: u64) -> String {
    format!("{seq:014x}")
}

pub fn time_sort(time: Timestamp) -> String {
    format!("{:012x}", time.0)
}

pub fn position_sort(position: u128) -> String {
    format!("{position:025x}")
}

pub fn rank_sort(rank: u128) -> String {
    format!("{rank:031x}")
}

/// Each with whether its items can be large. `webhooks` is the highest number that the tenant has used.
pub fn partitions_of(generation: Generation, webhooks: u32) -> impl Iterator<Item = (String, bool)> {
    let striped = [LOG, PAYLOADS, CLAIMS, TAGS].into_iter().flat_map(move |kind| {
        (0..STRIPES).map(move |stripe| (partition(kind, generation, stripe), kind == PAYLOADS))
    });
    let of_webhooks = (1..=webhooks).flat_map(move |number| {
        let records = (0..DELIVERY_STRIPES).map(move |stripe| deliveries(generation, number, stripe));
        let others = [RESENDS, WORKSPACE].into_iter().map(move |kind| partition(kind, generation, number));
        records.chain(others).map(|partition| (partition, false))
    });
    [(home(generation), false), (counter(generation).partition, false)]
        .into_iter()
        .chain(striped)
        .chain(of_webhooks)
        // An erasure saves its place in this list, so a new partition goes at the end.
        .chain([(answers(generation), false)])
}

pub fn data_key() -> Key {
    Key::new("meta", "data-key")
}

pub fn tenant(id: &str) -> Key {
    Key::new(format!("tenant/{id}"), "-")
}

pub fn tenant_alias(svix_id: &str) -> Key {
    Key::new(format!("alias/{svix_id}"), "-")
}

/// A tenant's small records. Keys for all tenants are the tokens of `Generation::NONE`.
pub fn home(generation: Generation) -> String {
    format!("t/{generation}")
}

pub fn roster(generation: Generation) -> Key {
    Key::new(home(generation), "roster")
}

/// Written whenever one of the tenant's webhooks takes a uid.
pub fn uid_fence(generation: Generation) -> Key {
    Key::new(home(generation), "uids")
}

pub fn webhook(generation: Generation, id: &str) -> Key {
    Key::new(home(generation), format!("{WEBHOOKS}{id}"))
}

pub fn deleted_webhook(generation: Generation, number: u32) -> Key {
    Key::new(home(generation), format!("{DELETED_WEBHOOKS}{number:06x}"))
}

pub fn settling_webhook(generation: Generation, number: u32) -> Key {
    Key::new(home(generation), format!("{SETTLING_WEBHOOKS}{number:06x}"))
}

pub fn former_webhook(generation: Generation, id: &str, number: u32) -> Key {
    Key::new(home(generation), format!("former/{id}/{number:06x}"))
}

pub fn token(generation: Generation, id: &str) -> Key {
    Key::new(home(generation), format!("{TOKENS}{id}"))
}

pub fn listener(generation: Generation, connection: &str) -> Key {
    Key::new(home(generation), format!("{LISTENERS}{connection}"))
}

pub fn connection(id: &str) -> Key {
    Key::new(format!("connection/{id}"), "-")
}

pub fn connection_index(token_id: &str) -> String {
    format!("connections/{token_id}")
}

pub fn counter(generation: Generation) -> Key {
    Key::new(format!("n/{generation}"), "-")
}

pub fn milestone(generation: Generation, seq: u64) -> Key {
    Key::new(counter(generation).partition, format!("m/{}", seq_sort(seq)))
}

pub fn log_stripe(generation: Generation, stripe: u64) -> String {
    partition(LOG, generation, stripe)
}

pub fn slot(generation: Generation, seq: u64) -> Key {
    Key::new(log_stripe(generation, seq / EVENTS_A_BLOCK % STRIPES), seq_sort(seq))
}

/// The tenant whose log holds this key.
pub fn log_owner(key: &Key) -> Option<Generation> {
    let (generation, _) = key.partition.strip_prefix(LOG)?.strip_prefix('/')?.split_once('/')?;
    u64::from_str_radix(generation, 16).ok().map(Generation)
}

/// A test event is kept outside the log.
pub fn event(generation: Generation, event: &EventRef) -> Key {
    if event.is_test() {
        return Key::new(partition(PAYLOADS, generation, stripe_of(&event.id)), format!("test/{}", event.id));
    }
    slot(generation, event.seq)
}

pub fn chunk(generation: Generation, payload: u64, index: u64) -> Key {
    Key::new(partition(PAYLOADS, generation, (payload + index) % STRIPES), format!("{payload:016x}/{index}"))
}

pub fn claim(generation: Generation, event_id: &str) -> Key {
    Key::new(partition(CLAIMS, generation, stripe_of(event_id)), event_id)
}

/// Tags hold no control characters, so the newline ends the tag.
pub fn tagged(generation: Generation, tag: &str, seq: u64) -> Key {
    Key::new(partition(TAGS, generation, stripe_of(tag)), format!("{tag}\n{}", seq_sort(seq)))
}

pub fn deliveries(generation: Generation, webhook: u32, stripe: u8) -> String {
    let first = partition(DELIVERIES, generation, webhook);
    if stripe == 0 { first } else { format!("{first}/{stripe:x}") }
}

pub fn delivery(generation: Generation, key: DeliveryKey) -> Key {
    Key::new(deliveries(generation, key.webhook, key.stripe), position_sort(key.position()))
}

/// The reverse of [`delivery`].
pub fn delivery_at(key: &Key) -> Option<DeliveryKey> {
    let mut parts = key.partition.strip_prefix(DELIVERIES)?.split('/').skip(2);
    let webhook = u32::from_str_radix(parts.next()?, 16).ok()?;
    let stripe = u8::from_str_radix(parts.next().unwrap_or("0"), 16).ok()?;
    Some(DeliveryKey::at_position(webhook, stripe, u128::from_str_radix(&key.sort, 16).ok()?))
}

/// Only unhappy deliveries pay for the index.
pub fn status_index(generation: Generation, webhook: u32, status: Status) -> Option<String> {
    match status {
        Status::Pending => Some(partition('P', generation, webhook)),
        Status::Failed => Some(partition('F', generation, webhook)),
        Status::Delivered => None,
    }
}

/// The deliveries of all a tenant's deleted webhooks, by [`rank_sort`].
pub fn orphan_index(generation: Generation, status: Status) -> String {
    let status = match status {
        Status::Pending => "pending",
        Status::Failed => "failed",
        Status::Delivered => "delivered",
    };
    format!("O/{generation}/{status}")
}

pub fn resend(generation: Generation, webhook: u32, seq: u64, ordinal: u16) -> Key {
    Key::new(partition(RESENDS, generation, webhook), format!("{}/{ordinal:04x}", seq_sort(seq)))
}

/// Holds a webhook's backlog, runner, health, OAuth2 token and earlier matching.
pub fn workspace(generation: Generation, webhook: u32) -> String {
    partition(WORKSPACE, generation, webhook)
}

pub fn section(section: Section) -> &'static str {
    match section {
        Section::Sequence => "b/sequence/",
        Section::Schedule => "b/schedule/",
        Section::Held => "b/held/",
        Section::Copies => "b/copies/",
    }
}

/// `None` for a delivery that is not in the backlog.
pub fn entry(generation: Generation, entry: &Entry) -> Option<Key> {
    let rank = match entry.section? {
        Section::Sequence => seq_sort(entry.seq),
        Section::Schedule | Section::Copies => format!("{:08x}/{}", entry.round, time_sort(entry.due())),
        Section::Held => time_sort(entry.last_chance()),
    };
    let sort = format!("{}{rank}/{}", section(entry.section?), position_sort(entry.key.position()));
    Some(Key::new(workspace(generation, entry.key.webhook), sort))
}

/// Held retries, by the time of their last attempt.
pub fn held_index(generation: Generation, webhook: u32) -> String {
    partition('H', generation, webhook)
}

pub fn runner(generation: Generation, webhook: u32) -> Key {
    Key::new(workspace(generation, webhook), "run")
}

pub fn health(generation: Generation, webhook: u32) -> Key {
    Key::new(workspace(generation, webhook), "health")
}

pub fn access_token(generation: Generation, webhook: u32) -> Key {
    Key::new(workspace(generation, webhook), "oauth2")
}

pub fn earlier_matching(generation: Generation, webhook: u32, after: u64, version: u32) -> Key {
    Key::new(workspace(generation, webhook), format!("{MATCHING}{}/{version:08x}", seq_sort(after)))
}

pub fn job(id: JobId) -> Key {
    Key::new(format!("{JOBS}{:016x}", id.0), "-")
}

pub fn is_job(key: &Key) -> bool {
    key.partition.starts_with(JOBS)
}

/// Runners and jobs, by the time when they are expected to move on.
pub fn expected_index(stripe: u64) -> String {
    format!("expected/{stripe:x}")
}

pub fn expected(item: &Key, at: Timestamp) -> Key {
    Key::new(expected_index(stripe_of(&item.partition)), format!("{}/{}", time_sort(at), item.partition))
}

/// Sort keys are hashes, so DynamoDB can split this partition.
pub fn answers(generation: Generation) -> String {
    format!("{ANSWERS}/{generation}")
}

pub fn answer(generation: Generation, scope: &str) -> Key {
    Key::new(answers(generation), scope)
}

/// Leads from an event to an answer that tells of it.
pub fn answer_about(generation: Generation, seq: u64, scope: &str) -> Key {
    Key::new(answers(generation), format!("seq/{}/{scope}", seq_sort(seq)))
}

pub fn outbox_stripe(stripe: u64) -> String {
    format!("{OUTBOX}{stripe:x}")
}

pub fn outbox(random: u64) -> Key {
    Key::new(outbox_stripe(random % STRIPES), format!("{random:016x}"))
}

pub fn is_outbox(key: &Key) -> bool {
    key.partition.starts_with(OUTBOX)
}

pub fn profile(name: &str) -> Key {
    Key::new(PROFILES, name)
}

/// Listed types sort before those that were only seen.
pub fn event_type(name: &str, listed: bool) -> Key {
    Key::new(CATALOG, format!("{}/{}", if listed { "listed" } else { "seen" }, pattern::canonical(name)))
}

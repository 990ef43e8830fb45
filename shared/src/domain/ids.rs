//! Ids that carry their own address, so that finding one needs no index.

use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::json::is_default;
use crate::time::Timestamp;

/// The highest `seq`: every JSON reader holds it exactly.
pub const MAX_SEQ: u64 = (1 << 53) - 1;
pub const MAX_WEBHOOK_NUMBER: u32 = (1 << 24) - 1;
/// A delivery is two writes, and a partition takes 1,000 a second. So a webhook's deliveries are dealt over two.
pub const DELIVERY_STRIPES: u8 = 2;
/// An id's top bit. In format 1 it was the top bit of a time, which stays 0 until the year 2248.
const STRIPE_BIT: u32 = 121;

/// One life of a tenant. All its keys hold this, so nothing of an erased tenant reaches its namesake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Generation(pub u64);

impl Generation {
    /// Stands for no tenant, or one that has not been used yet. Nothing of a tenant's is stored under it.
    pub const NONE: Self = Self(0);
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// An id can be used again after a deletion. A number never is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WebhookRef {
    pub id: String,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

impl JobId {
    pub fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text.strip_prefix("job_")?, 16).ok().map(Self)
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job_{:016x}", self.0)
    }
}

/// Where a delivery is stored. Keys order as lists do: by time, then `seq`, then webhook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "StoredKey", into = "StoredKey")]
pub struct DeliveryKey {
    pub created_at: Timestamp,
    /// The event's `seq` for its first delivery to the webhook, so that every fan-out arrives at the
    /// same key. Above `MAX_SEQ` for any other.
    pub serial: u64,
    pub webhook: u32,
    /// Which of its webhook's partitions holds it.
    pub stripe: u8,
}

impl DeliveryKey {
    pub fn extra(webhook: u32, created_at: Timestamp, random: u64) -> Self {
        Self { created_at, serial: (MAX_SEQ + 1) | (random & MAX_SEQ), webhook, stripe: 0 }
    }

    /// The key's place among its webhook's deliveries.
    pub fn position(self) -> u128 {
        u128::from(self.created_at.0) << 54 | u128::from(self.serial)
    }

    /// Its place among all its tenant's deliveries.
    pub fn rank(self) -> u128 {
        self.position() << 24 | u128::from(self.webhook)
    }

    pub fn position_of(rank: u128) -> u128 {
        rank >> 24
    }

    pub fn at_position(webhook: u32, stripe: u8, position: u128) -> Self {
        Self {
            created_at: Timestamp((position >> 54) as u64),
            serial: low_bits(position, 54) as u64,
            webhook,
            stripe,
        }
    }

    pub fn id(self, generation: Generation) -> Uuid {
        pack(generation, u128::from(self.stripe) << STRIPE_BIT | self.rank())
    }

    pub fn from_id(generation: Generation, id: &str) -> Option<Self> {
        let bits = unpack(generation, id)?;
        let (stripe, rank) = ((bits >> STRIPE_BIT) as u8, low_bits(bits, STRIPE_BIT));
        Some(Self::at_position(low_bits(rank, 24) as u32, stripe, Self::position_of(rank)))
    }
}

#[derive(Serialize, Deserialize)]
struct StoredKey(Timestamp, u64, u32, #[serde(default, skip_serializing_if = "is_default")] u8);

impl From<StoredKey> for DeliveryKey {
    fn from(StoredKey(created_at, serial, webhook, stripe): StoredKey) -> Self {
        Self { created_at, serial, webhook, stripe }
    }
}

impl From<DeliveryKey> for StoredKey {
    fn from(key: DeliveryKey) -> Self {
        Self(key.created_at, key.serial, key.webhook, key.stripe)
    }
}

/// The `eventId` of an event that came without one: its `seq`, 36 random bits, and 32 zeros to know it by.
pub fn event_id(generation: Generation, seq: u64, random: u64) -> String {
    pack(generation, u128::from(seq) << 68 | low_bits(random.into(), 36) << 32).to_string()
}

pub fn seq_of_event_id(generation: Generation, id: &str) -> Option<u64> {
    unpack(generation, id).filter(|bits| low_bits(*bits, 32) == 0).map(|bits| (bits >> 68) as u64)
}

fn low_bits(value: u128, count: u32) -> u128 {
    value & ((1 << count) - 1)
}

/// Puts 122 bits into a version 8 UUID. They are shuffled by a Feistel network under the generation, so
/// that two tenants' ids never collide. This hides nothing, and no access rule rests on it.
fn pack(generation: Generation, bits: u128) -> Uuid {
    let bits = shuffle(generation, bits, [0, 1, 2, 3]);
    let (high, middle, low) = (bits >> 74, low_bits(bits >> 62, 12), low_bits(bits, 62));
    Uuid::from_u128(high << 80 | 8 << 76 | middle << 64 | 0b10 << 62 | low)
}

fn unpack(generation: Generation, id: &str) -> Option<u128> {
    let id = Uuid::try_parse(id)
        .ok()
        .filter(|id| id.get_version_num() == 8 && id.as_u128() >> 62 & 0b11 == 0b10)?;
    let id = id.as_u128();
    let bits = (id >> 80) << 74 | low_bits(id >> 64, 12) << 62 | low_bits(id, 62);
    Some(shuffle(generation, bits, [3, 2, 1, 0]))
}

/// The same rounds in reverse undo it.
fn shuffle(generation: Generation, bits: u128, rounds: [u64; 4]) -> u128 {
    let mut halves = [(bits >> 61) as u64, low_bits(bits, 61) as u64];
    for round in rounds {
        let side = round as usize % 2;
        let product =
            u128::from((halves[1 - side] ^ generation.0).wrapping_add(round)) * 0x9e37_79b9_7f4a_7c15;
        halves[side] ^= (product as u64 ^ (product >> 64) as u64) >> 3;
    }
    u128::from(halves[0]) << 61 | u128::from(halves[1])
}

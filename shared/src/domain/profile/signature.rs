//! Secrets, and what they sign.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use utoipa::ToSchema;

use crate::domain::check;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    pub algorithm: Algorithm,
    /// The template of what is signed.
    pub content: String,
    pub encoding: Encoding,
    #[serde(default)]
    pub key: KeyForm,
    /// Goes between the new and old signatures during a rotation. Without it, a rotation takes effect at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub separator: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    HmacSha256,
    HmacSha512,
    HmacSha1,
    Ed25519,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Hex,
    Base64,
}

/// How a secret becomes an HMAC key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyForm {
    /// The secret's own text.
    #[default]
    Text,
    /// The bytes in base64 after `whsec_`.
    Whsec,
}

impl Signature {
    pub fn generate_secret(&self, random: [u8; 32]) -> String {
        match (self.algorithm, self.key) {
            (Algorithm::Ed25519, _) => format!("whsk_{}", STANDARD.encode(random)),
            (_, KeyForm::Whsec) => format!("whsec_{}", STANDARD.encode(random)),
            (_, KeyForm::Text) => hex::encode(random),
        }
    }

    pub fn check_secret(&self, secret: &str) -> Result<()> {
        self.key_bytes(secret).map(drop)
    }

    /// Signs filled-in content.
    pub fn sign(&self, secret: &str, content: &[u8]) -> Result<String> {
        let key = self.key_bytes(secret)?;
        let signature = match self.algorithm {
            Algorithm::HmacSha256 => mac::<Hmac<Sha256>>(&key, content),
            Algorithm::HmacSha512 => mac::<Hmac<Sha512>>(&key, content),
            Algorithm::HmacSha1 => mac::<Hmac<Sha1>>(&key, content),
            Algorithm::Ed25519 => key_pair(&key).sign(content).as_ref().to_vec(),
        };
        Ok(match self.encoding {
            Encoding::Hex => hex::encode(signature),
            Encoding::Base64 => STANDARD.encode(signature),
        })
    }

    /// `None` for a shared secret.
    pub fn public_key(&self, secret: &str) -> Result<Option<String>> {
        let key = self.key_bytes(secret)?;
        let public = || format!("whpk_{}", STANDARD.encode(key_pair(&key).public_key()));
        Ok((self.algorithm == Algorithm::Ed25519).then(public))
    }

    fn key_bytes(&self, secret: &str) -> Result<Vec<u8>> {
        let decode = |prefix| STANDARD_PAD_INDIFFERENT.decode(secret.trim().strip_prefix(prefix)?).ok();
        let whsec = || decode("whsec_").filter(|key| (24..=75).contains(&key.len()));
        match (self.algorithm, self.key) {
            (Algorithm::Ed25519, _) => {
                // The long form of a private key is its seed, then its public key.
                let seed =
                    decode("whsk_").filter(|key| matches!(key.len(), 32 | 64)).map(|key| key[..32].to_vec());
                seed.or_else(|| Some(Sha256::digest(whsec()?).to_vec())).ok_or_else(|| {
                    Error::invalid("secret", "this profile takes `whsk_` and the base64 of 32 bytes")
                })
            }
            (_, KeyForm::Whsec) => whsec().ok_or_else(|| {
                Error::invalid("secret", "this profile takes `whsec_` and the base64 of 24 to 75 bytes")
            }),
            // Trimming would be a guess, and a wrong one makes every signature fail.
            (_, KeyForm::Text) if secret.trim() != secret => {
                Err(Error::invalid("secret", "it starts or ends with white space; remove that"))
            }
            (_, KeyForm::Text) => check::label("secret", secret, 16..=256).map(|()| secret.into()),
        }
    }
}

fn mac<M: Mac + KeyInit>(key: &[u8], content: &[u8]) -> Vec<u8> {
    let mac = M::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(content).finalize().into_bytes().to_vec()
}

fn key_pair(seed: &[u8]) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(seed).expect("any 32 bytes are a seed")
}

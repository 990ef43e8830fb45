//! A webhook's client certificate, and the authority that it trusts.

use openssl::asn1::Asn1Time;
use openssl::error::ErrorStack;
use openssl::pkey::{Id, PKey, Private};
use openssl::ssl::{SslContext, SslMethod};
use openssl::x509::X509;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::secret::MASK;
use crate::time::Timestamp;
use crate::{Error, Result};

const MAX_PEM_BYTES: usize = 16 << 10;
/// A handshake with a longer key takes long enough to hold up other tenants' requests.
const MAX_KEY_BITS: u32 = 4096;

/// All in PEM.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tls {
    /// With its intermediate certificates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_certificate: Option<String>,
    /// Without a passphrase. Encrypted and masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_key: Option<String>,
    /// An authority, or the receiver's own self-signed certificate, to trust beside the public ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust: Option<String>,
}

impl Tls {
    /// The settings as they are stored and shown, and the key. `kept` is what a masked one stands for.
    ///
    /// All is written anew, so that a key which came in one file with its certificate is not stored in clear.
    pub fn split(&self, kept: Option<&str>, now: Timestamp) -> Result<(Self, Option<String>)> {
        let key = match given(&self.client_key) {
            Some(MASK) => {
                Some(kept.ok_or_else(|| Error::invalid("clientKey", "it is masked; give the real one"))?)
            }
            given => given,
        };
        let (chain, key) = match (given(&self.client_certificate), key) {
            (Some(chain), Some(key)) => Some(identity(chain, key, now)?).unzip(),
            (Some(_), None) => return Err(Error::invalid("clientKey", "give it with clientCertificate")),
            (None, Some(_)) => return Err(Error::invalid("clientCertificate", "give it with clientKey")),
            (None, None) => (None, None),
        };
        let trust = given(&self.trust).map(authorities).transpose()?;
        Ok((
            Self { client_certificate: chain, client_key: key.as_ref().map(|_| MASK.to_owned()), trust },
            key,
        ))
    }
}

fn given(pem: &Option<String>) -> Option<&str> {
    pem.as_deref().map(str::trim).filter(|pem| !pem.is_empty())
}

/// The chain, led by the key's own certificate, and the key as PKCS #8.
fn identity(chain: &str, key: &str, now: Timestamp) -> Result<(String, String)> {
    let (mut chain, key) = (certificates("clientCertificate", chain)?, private_key(key)?);
    let own = chain.iter().position(|it| it.public_key().is_ok_and(|public| public.public_eq(&key)));
    let own = own.ok_or_else(|| {
        Error::invalid("clientKey", "it is not the key of clientCertificate; give the pair")
    })?;
    chain[..=own].rotate_right(1);
    if Asn1Time::from_unix(now.unix_seconds() as _).is_ok_and(|now| chain[0].not_after() < now) {
        return Err(Error::invalid(
            "clientCertificate",
            format!("it expired on {}; renew it", chain[0].not_after()),
        ));
    }
    let usable =
        SslContext::builder(SslMethod::tls_client()).and_then(|mut it| it.set_certificate(&chain[0]));
    usable.map_err(|_| {
        Error::invalid(
            "clientCertificate",
            "it is too weak for TLS; use SHA-256, and RSA of 2048 bits or an EC key",
        )
    })?;
    Ok((write_all("clientCertificate", &chain)?, written("clientKey", key.private_key_to_pem_pkcs8())?))
}

fn authorities(pem: &str) -> Result<String> {
    let all = certificates("trust", pem)?;
    let is_root = |it: &X509| it.subject_name().try_cmp(it.issuer_name()).is_ok_and(|order| order.is_eq());
    if !all.iter().any(is_root) {
        let problem = "another authority has signed it; add the root certificate, which signs itself";
        return Err(Error::invalid("trust", problem));
    }
    write_all("trust", &all)
}

fn certificates(field: &str, pem: &str) -> Result<Vec<X509>> {
    let found = X509::stack_from_pem(&tidy(field, pem)?).ok().filter(|found| !found.is_empty());
    let problem = match () {
        () if pem.contains("PRIVATE KEY-----") => "this is a key, not a certificate",
        () if pem.contains("REQUEST-----") => {
            "this is a signing request; give the certificate that was issued for it"
        }
        () => "give the whole PEM text with its line breaks, from -----BEGIN CERTIFICATE----- on",
    };
    found.ok_or_else(|| Error::invalid(field, problem))
}

fn private_key(pem: &str) -> Result<PKey<Private>> {
    // With no passphrase at all, OpenSSL would ask for one on the terminal.
    let key = PKey::private_key_from_pem_passphrase(&tidy("clientKey", pem)?, b"").map_err(|_| {
        let cure = match pem.contains("ENCRYPTED") {
            true => "it has a passphrase; remove that with `openssl pkey -in KEY`",
            false => "give the whole PEM text, from -----BEGIN PRIVATE KEY----- on",
        };
        Error::invalid("clientKey", cure)
    })?;
    if [Id::RSA, Id::RSA_PSS, Id::DSA].contains(&key.id()) && key.bits() > MAX_KEY_BITS {
        return Err(Error::invalid("clientKey", format!("use a key of at most {MAX_KEY_BITS} bits")));
    }
    Ok(key)
}

/// PEM that is copied out of YAML comes indented, and out of JSON or a variable with `\n` for its line ends.
fn tidy(field: &str, pem: &str) -> Result<Vec<u8>> {
    if pem.len() > MAX_PEM_BYTES {
        return Err(Error::too_large(field, format!("the limit is {MAX_PEM_BYTES} bytes")));
    }
    let pem = pem.replace("\\r", "").replace("\\n", "\n");
    Ok(pem.lines().flat_map(|line| [line.trim(), "\n"]).collect::<String>().into_bytes())
}

fn write_all(field: &str, certificates: &[X509]) -> Result<String> {
    certificates.iter().map(|it| written(field, it.to_pem())).collect()
}

fn written(field: &str, pem: Result<Vec<u8>, ErrorStack>) -> Result<String> {
    let pem = pem.map_err(|_| Error::invalid(field, "TLS cannot use this kind; use RSA or EC"))?;
    Ok(String::from_utf8_lossy(&pem).into_owned())
}

//! Certificates for receivers and their clients.

use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslAcceptor, SslMethod, SslVerifyMode};
use openssl::x509::extension::{BasicConstraints, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};

pub struct Certificate {
    pub x509: X509,
    pub key: PKey<Private>,
}

impl Certificate {
    /// For a host, until the start of a year, and self-signed without an issuer.
    pub fn new(name: &str, until: u32, issuer: Option<&Self>) -> Self {
        let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
        Self::with_key(PKey::from_ec_key(EcKey::generate(&curve).unwrap()).unwrap(), name, until, issuer)
    }

    /// Only a name that ends in `authority` may sign others.
    pub fn with_key(key: PKey<Private>, name: &str, until: u32, issuer: Option<&Self>) -> Self {
        let mut subject = X509Name::builder().unwrap();
        subject.append_entry_by_nid(Nid::COMMONNAME, name).unwrap();
        let subject = subject.build();
        let mut builder = X509::builder().unwrap();
        builder.set_version(2).unwrap();
        builder.set_subject_name(&subject).unwrap();
        builder.set_issuer_name(issuer.map_or(&subject, |issuer| issuer.x509.subject_name())).unwrap();
        builder.set_pubkey(&key).unwrap();
        builder.set_not_before(&Asn1Time::from_unix(0).unwrap()).unwrap();
        builder.set_not_after(&Asn1Time::from_str(&format!("{until}0101000000Z")).unwrap()).unwrap();
        let extension = match name.ends_with("authority") {
            true => BasicConstraints::new().critical().ca().build(),
            false => SubjectAlternativeName::new().dns(name).build(&builder.x509v3_context(None, None)),
        };
        builder.append_extension(extension.unwrap()).unwrap();
        builder.sign(issuer.map_or(&key, |issuer| &issuer.key), MessageDigest::sha256()).unwrap();
        Self { x509: builder.build(), key }
    }

    pub fn authority() -> Self {
        Self::new("root authority", 2200, None)
    }

    pub fn pem(&self) -> String {
        String::from_utf8(self.x509.to_pem().unwrap()).unwrap()
    }

    pub fn key_pem(&self) -> String {
        String::from_utf8(self.key.private_key_to_pem_pkcs8().unwrap()).unwrap()
    }

    /// With `clients`, it lets in only those whose certificate leads to that authority.
    pub fn acceptor(&self, clients: Option<&Self>) -> SslAcceptor {
        let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).unwrap();
        builder.set_certificate(&self.x509).unwrap();
        builder.set_private_key(&self.key).unwrap();
        if let Some(authority) = clients {
            builder.cert_store_mut().add_cert(authority.x509.clone()).unwrap();
            builder.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
        }
        builder.build()
    }
}

//! Receivers' certificates, private authorities and client certificates.

use openssl::pkey::PKey;
use openssl::rsa::Rsa;
use openssl::symm::Cipher;

use crate::prelude::*;

fn serve(w: &World, own: &Certificate, clients: Option<&Certificate>) -> Receiver {
    Receiver::start(shut_port(), Some(own.acceptor(clients)), &w.clock)
}

/// Sends one event through a new webhook with these settings, and returns the attempt.
async fn attempt(w: &World, receiver: &Receiver, tls: Value) -> Value {
    let webhook =
        w.api.post("webhooks", json!({ "url": receiver.url("/h"), "events": [], "tls": tls })).await.is(201);
    let id = text(&webhook["id"]);
    w.api.post(&format!("webhooks/{id}/test"), json!({})).await.is(202);
    w.drain().await;
    w.api.only_delivery(id).await["attemptLog"][0].clone()
}

#[track_caller]
fn assert_refused(attempt: &Value, words: &str) {
    assert_eq!(attempt["errorCode"], "tls", "{attempt}");
    let message = text(&attempt["error"]);
    assert!(message.contains("certificate") && message.contains(words), "{message}");
}

async fn an_authority_or_a_self_signed_certificate_is_trusted_by_its_webhook_alone(w: &mut World) {
    let (authority, self_signed) = (Certificate::authority(), Certificate::new("localhost", 2200, None));
    let issued = Certificate::new("localhost", 2200, Some(&authority));
    for (own, trusted, other) in
        [(&issued, &authority, &self_signed), (&self_signed, &self_signed, &authority)]
    {
        let receiver = serve(w, own, None);
        assert_eq!(attempt(w, &receiver, json!({ "trust": trusted.pem() })).await["statusCode"], 200);
        assert_refused(&attempt(w, &receiver, Value::Null).await, "self-signed");
        assert_refused(&attempt(w, &receiver, json!({ "trust": other.pem() })).await, "tls.trust");
        assert_eq!(receiver.total(), 1);
    }
}

async fn trust_does_not_excuse_a_wrong_name_or_an_expiry(w: &mut World) {
    let authority = Certificate::authority();
    for (name, until, words) in [("localhost", 2020, "expired"), ("other.test", 2200, "name")] {
        let receiver = serve(w, &Certificate::new(name, until, Some(&authority)), None);
        assert_refused(&attempt(w, &receiver, json!({ "trust": authority.pem() })).await, words);
        assert_eq!(receiver.total(), 0);
    }
}

async fn a_client_certificate_is_taken_however_its_files_were_saved(w: &mut World) {
    let authority = Certificate::authority();
    let intermediate = Certificate::new("issuing authority", 2200, Some(&authority));
    let rsa = Rsa::generate(2048).unwrap();
    let traditional_key = String::from_utf8(rsa.private_key_to_pem().unwrap()).unwrap();
    let client = Certificate::with_key(PKey::from_rsa(rsa).unwrap(), "client", 2200, Some(&intermediate));
    let receiver = serve(w, &Certificate::new("localhost", 2200, Some(&authority)), Some(&authority));
    let (chain, key) = (client.pem() + &intermediate.pem(), client.key_pem());
    let bundle = format!("Bag Attributes\n  friendlyName: client\n{key}{chain}");
    let respelled = |end: &str| (chain.replace('\n', end), key.replace('\n', end));
    for (chain, key) in [
        (chain.clone(), key.clone()),
        (intermediate.pem() + &client.pem(), traditional_key),
        (bundle.clone(), bundle),
        respelled("\r\n"),
        respelled("\\n"),
        respelled("\n    "),
    ] {
        let tls = json!({ "clientCertificate": chain, "clientKey": key, "trust": authority.pem() });
        let attempt = attempt(w, &receiver, tls).await;
        assert_eq!(attempt["statusCode"], 200, "{attempt}");
    }
    assert_eq!(attempt(w, &receiver, json!({ "trust": authority.pem() })).await["status"], "failed");

    let shown = json!({ "clientCertificate": chain, "clientKey": "****", "trust": authority.pem() });
    assert!(w.api.list("webhooks").await[1..].iter().all(|webhook| webhook["tls"] == shown));
    let stored: String = w.table.written().iter().map(readable).collect();
    assert!(!(stored + &w.logs.text()).contains("PRIVATE KEY"));
}

async fn the_key_is_kept_behind_its_mask_but_not_for_another_host(w: &mut World) {
    let client = Certificate::new("client", 2200, None);
    w.hook("h", json!({ "tls": { "clientCertificate": client.pem(), "clientKey": client.key_pem() } })).await;
    let masked = w.api.get("webhooks/h").await.is(200)["tls"].clone();
    assert_eq!(w.api.patch("webhooks/h", json!({ "tls": masked })).await.is(200)["tls"], masked);
    let url = format!("http://localhost:{}/h", w.receiver.port);
    w.api
        .patch("webhooks/h", json!({ "url": url, "tls": masked }))
        .await
        .refused(400, "tls.clientKey: it is masked");
    assert_eq!(w.api.patch("webhooks/h", json!({ "url": url })).await.is(200)["tls"], Value::Null);
}

async fn bad_settings_name_their_field_and_the_cure(w: &mut World) {
    let authority = Certificate::authority();
    let [client, expired] = [2200, 2020].map(|until| Certificate::new("client", until, Some(&authority)));
    let weak =
        Certificate::with_key(PKey::from_rsa(Rsa::generate(1024).unwrap()).unwrap(), "client", 2200, None);
    let locked =
        client.key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_128_cbc(), b"passphrase").unwrap();
    let pair = |certificate: &Certificate, key: String| json!({ "clientCertificate": certificate.pem(), "clientKey": key });
    for (tls, cause) in [
        (json!({ "clientCertificate": client.pem() }), "tls.clientKey: give it"),
        (json!({ "clientKey": client.key_pem() }), "tls.clientCertificate: give it"),
        (pair(&client, expired.key_pem()), "tls.clientKey: it is not the key"),
        (pair(&expired, expired.key_pem()), "tls.clientCertificate: it expired"),
        (pair(&weak, weak.key_pem()), "tls.clientCertificate: it is too weak"),
        (pair(&client, String::from_utf8(locked).unwrap()), "tls.clientKey: it has a passphrase"),
        (pair(&client, client.pem()), "tls.clientKey: give the whole PEM"),
        (json!({ "trust": "/etc/ssl/ca.pem" }), "tls.trust: give the whole PEM"),
        (json!({ "trust": client.pem() }), "tls.trust: another authority"),
        (json!({ "verify": false }), "verify"),
    ] {
        w.api.post("webhooks", json!({ "url": w.receiver.url("/h"), "tls": tls })).await.refused(400, cause);
    }
}

async fn a_client_certificate_does_not_follow_the_token_server_to_another_host(w: &mut World) {
    let client = Certificate::new("client", 2200, None);
    let tls = json!({ "clientCertificate": client.pem(), "clientKey": client.key_pem() });
    w.hook("h", json!({ "tls": tls })).await;
    let token_url = w.receiver.url("/token").replace("127.0.0.1", "localhost");
    let oauth2 = json!({ "tokenUrl": token_url, "clientId": "a", "clientSecret": "b" });
    w.api.patch("webhooks/h", json!({ "oauth2": oauth2 })).await.refused(400, "tls.clientKey");
    w.api.patch("webhooks/h", json!({ "oauth2": oauth2, "tls": tls })).await.is(200);
}

on_both_back_ends!(
    an_authority_or_a_self_signed_certificate_is_trusted_by_its_webhook_alone,
    trust_does_not_excuse_a_wrong_name_or_an_expiry,
    a_client_certificate_is_taken_however_its_files_were_saved,
    the_key_is_kept_behind_its_mask_but_not_for_another_host,
    bad_settings_name_their_field_and_the_cure,
    a_client_certificate_does_not_follow_the_token_server_to_another_host,
);

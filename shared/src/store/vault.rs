//! Envelope encryption. The master key wraps one data key, and that seals webhooks' secrets and kept answers.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{layout, table};
use crate::domain::ids::Generation;
use crate::domain::secret::Secrets;
use crate::domain::webhook::Webhook;
use crate::ports::{Condition, Item};
use crate::{App, Error, Result};

#[derive(Serialize, Deserialize)]
struct DataKey {
    wrapped: String,
}

impl App {
    /// Fails if the store is of a newer format, or was made under another master key.
    pub async fn check_store(&self) -> Result<()> {
        data_key(self).await.map(drop)
    }
}

async fn data_key(app: &App) -> Result<&LessSafeKey> {
    app.caches.data_key.get_or_try_init(|| Box::pin(load_data_key(app))).await
}

async fn load_data_key(app: &App) -> Result<LessSafeKey> {
    let wrapped = loop {
        if let Some(stored) = table::get::<DataKey>(app, layout::data_key()).await? {
            break BASE64_STANDARD.decode(&stored.wrapped).map_err(|_| damaged("the data key"))?;
        }
        let made = DataKey { wrapped: BASE64_STANDARD.encode(app.ports.keys.make_data_key().await?) };
        table::put(app, Item::of(app, layout::data_key(), &made), Condition::Absent).await?;
    };
    let key = app.ports.keys.unwrap_data_key(&wrapped).await?;
    Ok(LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key).expect("the key has 256 bits")))
}

/// Ties the secrets to their webhook, so that they open nowhere else.
fn binding(generation: Generation, webhook: &Webhook) -> String {
    format!("{generation}/{}", webhook.id)
}

pub async fn seal(app: &App, generation: Generation, webhook: &mut Webhook, secrets: &Secrets) -> Result<()> {
    webhook.sealed = encrypt(app, &binding(generation, webhook), secrets).await?;
    Ok(())
}

pub async fn open(app: &App, generation: Generation, webhook: &Webhook) -> Result<Secrets> {
    let secrets = decrypt(app, &binding(generation, webhook), &webhook.sealed).await?;
    secrets.ok_or_else(|| damaged(&format!("the secrets of webhook {}", webhook.id)))
}

/// The result opens only under the same `binding`.
pub(super) async fn encrypt(app: &App, binding: &str, value: &impl Serialize) -> Result<String> {
    let nonce: [u8; NONCE_LEN] = app.random().bytes();
    let mut text = serde_json::to_vec(value).expect("a record serializes");
    (data_key(app).await?)
        .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(binding), &mut text)
        .expect("a record is far below AES-GCM's limit");
    Ok(BASE64_STANDARD.encode([&nonce[..], &text].concat()))
}

/// `None` if it is damaged, or was sealed for another place.
pub(super) async fn decrypt<T: DeserializeOwned>(
    app: &App,
    binding: &str,
    sealed: &str,
) -> Result<Option<T>> {
    let key = data_key(app).await?;
    let open = || {
        let mut sealed = BASE64_STANDARD.decode(sealed).ok()?;
        let (nonce, text) = sealed.split_first_chunk_mut::<NONCE_LEN>()?;
        let text = key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(binding), text).ok()?;
        serde_json::from_slice(text).ok()
    };
    Ok(open())
}

pub(super) fn damaged(what: &str) -> Error {
    Error::Unreadable(format!("{what} cannot be decrypted"))
}

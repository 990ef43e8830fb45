//! A webhook's OAuth2 token, kept encrypted so that all delivery processes use the same one.

use serde::{Deserialize, Serialize};

use super::{layout, table, vault};
use crate::domain::ids::Generation;
use crate::ports::{Condition, Item};
use crate::time::Timestamp;
use crate::{App, Result};

/// Whose token it is, and a digest of the settings that fetched it.
#[derive(Clone, Copy)]
pub struct Slot {
    pub generation: Generation,
    pub webhook: u32,
    pub settings: [u8; 32],
}

#[derive(Serialize, Deserialize)]
pub struct AccessToken {
    pub value: String,
    pub until: Timestamp,
    pub kept_until: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Record {
    sealed: String,
}

impl Slot {
    /// A token of other settings does not open, and so counts as absent.
    fn binding(&self) -> String {
        format!("{}/{}/{}", self.generation, self.webhook, hex::encode(self.settings))
    }

    pub async fn get(&self, app: &App) -> Result<Option<AccessToken>> {
        let found = table::get::<Record>(app, layout::access_token(self.generation, self.webhook)).await?;
        let Some(record) = found else { return Ok(None) };
        vault::decrypt(app, &self.binding(), &record.sealed).await
    }

    pub async fn put(&self, app: &App, token: &AccessToken) -> Result<()> {
        let record = Record { sealed: vault::encrypt(app, &self.binding(), token).await? };
        let item = Item::of(app, layout::access_token(self.generation, self.webhook), &record);
        table::put(app, item.expiring(app, token.until), Condition::Always).await.map(drop)
    }
}

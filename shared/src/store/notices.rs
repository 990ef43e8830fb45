//! Publishing Hookwell's own news.

use super::{Reader, log, tenants};
use crate::domain::event::Draft;
use crate::domain::notice::Notice;
use crate::domain::tenant::OPS;
use crate::{App, Result};

/// Once for each `event_id`.
pub async fn publish(app: &App, notice: Notice, event_id: String) -> Result<()> {
    let (name, data) = (notice.event, notice.data.to_string().into());
    let draft = Draft { name, data, event_id: Some(event_id), ..Draft::default() };
    log::append(app, tenants::open(app, OPS).await?.generation, &[draft], &Reader::fresh()).await.map(drop)
}

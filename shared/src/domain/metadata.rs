//! A caller's own string pairs, on a tenant or a webhook.

use indexmap::IndexMap;

use crate::{Error, Result};

const MAX_BYTES: usize = 4096;

pub type Metadata = IndexMap<String, String>;

pub fn check(metadata: &Metadata) -> Result<()> {
    if metadata.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_BYTES {
        return Err(Error::too_large(
            "metadata",
            format!("the limit is {MAX_BYTES} bytes for all names and values"),
        ));
    }
    Ok(())
}

//! The filters that the lists of messages and attempts share.

use hookwell_shared::Result;
use hookwell_shared::domain::check;
use hookwell_shared::domain::event::Event;
use hookwell_shared::domain::pattern::{MAX_PATTERNS, Pattern};
use hookwell_shared::time::Timestamp;

use super::paging::Walk;
use super::query::{self, Query};

pub struct Selection {
    pub walk: Walk,
    pub after: Option<Timestamp>,
    pub before: Option<Timestamp>,
    pub with_content: bool,
    event_types: Option<Vec<Pattern>>,
    channel: Option<String>,
    tag: Option<String>,
}

impl Selection {
    /// Takes the last of a query's parameters.
    pub fn from_rest(mut query: Query) -> Result<Self> {
        let mut walk = Walk::newest_first(&mut query)?;
        let (after, before) = (query.take("after")?, query.take("before")?);
        // With `after` alone, Svix answers with the page that is next to that time.
        if after.is_some() && before.is_none() {
            walk.start_at_end();
        }
        let patterns = |list: String| list.split(',').map(|name| name.to_owned().try_into()).collect();
        let event_types: Option<Result<Vec<_>, String>> = query.take("event_types")?.map(patterns);
        let event_types =
            event_types.transpose().map_err(|problem| query::invalid("event_types", problem))?;
        check::at_most("query.event_types", event_types.as_ref().map_or(0, Vec::len), MAX_PATTERNS)?;
        let (channel, tag) = (query.take("channel")?, query.take("tag")?);
        let with_content = query.flag("with_content", true)?;
        query.finish()?;
        Ok(Self { walk, after, before, with_content, event_types, channel, tag })
    }

    pub fn takes_time(&self, time: Timestamp) -> bool {
        self.after.is_none_or(|after| time > after) && self.before.is_none_or(|before| time < before)
    }

    pub fn takes_type(&self, name: &str) -> bool {
        self.event_types.as_ref().is_none_or(|patterns| patterns.iter().any(|it| it.matches(name)))
    }

    /// Whether it asks for what only an event's own record tells.
    pub fn has_labels(&self) -> bool {
        self.channel.is_some() || self.tag.is_some()
    }

    pub fn takes_event(&self, event: &Event) -> bool {
        self.takes_type(&event.name)
            && self.channel.as_ref().is_none_or(|channel| event.channels.contains(channel))
            && self.tag.as_ref().is_none_or(|tag| event.tags.contains(tag))
    }
}

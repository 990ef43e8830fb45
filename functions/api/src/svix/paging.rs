//! Svix's lists. `iterator` goes on in the list's order, and one that starts with `-` goes back.

use hookwell_shared::domain::check;
use hookwell_shared::{Error, Result};
use serde::Serialize;

use super::query::{self, Query};
use crate::paging::PAGE_BYTES;

/// A filter gives up after this many rows, and answers with an iterator.
pub const MAX_EXAMINED: usize = 1000;

/// Where a page starts, and which way it is read.
pub struct Walk {
    pub limit: usize,
    past: Option<String>,
    is_list_descending: bool,
    goes_back: bool,
}

impl Walk {
    /// For a list that is always newest first.
    pub fn newest_first(query: &mut Query) -> Result<Self> {
        let limit = query.take("limit")?.unwrap_or(50);
        check::within("query.limit", limit, 1..=250)?;
        let iterator: Option<String> = query.take("iterator")?;
        let goes_back = iterator.as_ref().is_some_and(|iterator| iterator.starts_with('-'));
        let past = iterator.map(|iterator| iterator[usize::from(goes_back)..].to_owned());
        Ok(Self { limit, past, is_list_descending: true, goes_back })
    }

    /// For a list that takes `order`.
    pub fn ordered(query: &mut Query, descends_by_default: bool) -> Result<Self> {
        let is_list_descending = match query.take::<String>("order")?.as_deref() {
            None => descends_by_default,
            Some("ascending") => false,
            Some("descending") => true,
            Some(_) => return Err(query::unreadable("order", "use `ascending` or `descending`")),
        };
        Ok(Self { is_list_descending, ..Self::newest_first(query)? })
    }

    /// Starts at the list's end, unless an iterator says where.
    pub fn start_at_end(&mut self) {
        self.goes_back |= self.past.is_none();
    }

    /// The order in which rows have to be read.
    pub fn is_descending(&self) -> bool {
        self.is_list_descending != self.goes_back
    }

    /// The row that the page starts after.
    pub fn past<'a, C>(&'a self, parse: impl FnOnce(&'a str) -> Option<C>) -> Result<Option<C>> {
        self.past.as_deref().map(|past| parse(past).ok_or_else(bad_iterator)).transpose()
    }

    /// Whether a row comes after `past` in the order of reading.
    pub fn is_beyond<C: Ord>(&self, row: &C, past: Option<&C>) -> bool {
        past.is_none_or(|past| if self.is_descending() { row < past } else { row > past })
    }

    /// Puts rows that are all at hand in the order of reading, and drops those up to `past`.
    pub fn arrange<T, C: Ord>(&self, rows: &mut Vec<T>, past: Option<C>, place: impl Fn(&T) -> C) {
        rows.retain(|row| self.is_beyond(&place(row), past.as_ref()));
        rows.sort_by_key(place);
        if self.is_descending() {
            rows.reverse();
        }
    }

    pub fn page<T>(&self) -> Page<T> {
        let (limit, goes_back) = (self.limit, self.goes_back);
        Page { rows: Vec::new(), limit, goes_back, bytes: 0, first: None, last: None, is_full: false }
    }
}

pub fn bad_iterator() -> Error {
    query::invalid("iterator", "use the `iterator` or `prevIterator` of another page of this list")
}

/// A page that is being filled, in the order of reading.
pub struct Page<T> {
    rows: Vec<T>,
    limit: usize,
    goes_back: bool,
    bytes: usize,
    /// The cursors of its first row, and of the last row that it has taken or passed.
    first: Option<String>,
    last: Option<String>,
    is_full: bool,
}

impl<T> Page<T> {
    /// Adds a row unless the page is full. The first always fits.
    pub fn push(&mut self, cursor: String, row: T, bytes: usize) {
        self.bytes += bytes;
        self.is_full |= self.rows.len() == self.limit || self.bytes > PAGE_BYTES && !self.rows.is_empty();
        if !self.is_full {
            self.rows.push(row);
            self.first.get_or_insert_with(|| cursor.clone());
            self.last = Some(cursor);
        }
    }

    /// A row has been left for the next page.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Ends the page early, where the next one is to go on.
    pub fn stop_at(&mut self, cursor: String) {
        if !self.is_full {
            (self.last, self.is_full) = (Some(cursor), true);
        }
    }

    /// Takes the rows out, to be shown as others of the same number and order.
    pub fn take_rows(&mut self) -> Vec<T> {
        std::mem::take(&mut self.rows)
    }

    pub fn into_list(mut self) -> List<T> {
        let rows = self.take_rows();
        self.showing(rows)
    }

    pub fn showing<V>(self, mut data: Vec<V>) -> List<V> {
        let (mut top, mut bottom) = (self.first.or(self.last.clone()), self.last);
        if self.goes_back {
            data.reverse();
            (top, bottom) = (bottom, top);
        }
        List { data, iterator: bottom, prev_iterator: top.map(|top| format!("-{top}")), done: !self.is_full }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct List<T> {
    data: Vec<T>,
    iterator: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prev_iterator: Option<String>,
    done: bool,
}

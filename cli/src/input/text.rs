//! Bytes to lines of text: UTF-8, or UTF-16 where a byte-order mark says so.

use std::io::BufRead;

use anyhow::{Context, Result, anyhow, bail};
use encoding_rs::{Decoder, DecoderResult, UTF_8};

use crate::api::REQUEST_BYTES;

pub struct Line {
    /// From 1.
    pub number: u64,
    /// With its line end.
    pub text: String,
    /// How many bytes of the source have been read.
    pub progress: u64,
}

pub struct Lines {
    source: Box<dyn BufRead + Send>,
    decoder: Decoder,
    decoded: String,
    /// Where the next line starts in `decoded`.
    start: usize,
    /// What follows `decoded`.
    rest: Rest,
    number: u64,
    progress: u64,
}

enum Rest {
    Unread,
    Malformed,
    Nothing,
}

impl Lines {
    pub fn new(source: Box<dyn BufRead + Send>) -> Self {
        let decoder = UTF_8.new_decoder();
        Self { source, decoder, decoded: String::new(), start: 0, rest: Rest::Unread, number: 0, progress: 0 }
    }

    pub fn next_line(&mut self) -> Result<Option<Line>> {
        self.number += 1;
        let mut searched = 0;
        let length = loop {
            let waiting = &self.decoded[self.start..];
            if let Some(at) = waiting[searched..].find('\n') {
                break searched + at + 1;
            }
            searched = waiting.len();
            match self.rest {
                _ if searched > REQUEST_BYTES => {
                    bail!("line {} is longer than the 4 MiB that a request may hold", self.number)
                }
                Rest::Unread => self.decode_more()?,
                Rest::Malformed => return Err(self.malformed()),
                Rest::Nothing if searched == 0 => return Ok(None),
                Rest::Nothing => break searched,
            }
        };
        let text = self.decoded[self.start..][..length].to_owned();
        self.start += length;
        Ok(Some(Line { number: self.number, text, progress: self.progress }))
    }

    /// The first that is not white space, which stays unread.
    pub fn first_character(&mut self) -> Result<Option<char>> {
        loop {
            let first = self.decoded.chars().find(|c| !c.is_whitespace() && *c != '\u{feff}');
            if first.is_some() || !matches!(self.rest, Rest::Unread) {
                return Ok(first);
            }
            self.decode_more()?;
        }
    }

    /// All that has not been read, however long its lines are.
    pub fn rest(mut self) -> Result<String> {
        while matches!(self.rest, Rest::Unread) {
            self.decode_more()?;
        }
        if matches!(self.rest, Rest::Malformed) {
            self.number += 1 + self.decoded[self.start..].matches('\n').count() as u64;
            return Err(self.malformed());
        }
        Ok(self.decoded.split_off(self.start))
    }

    fn malformed(&self) -> anyhow::Error {
        anyhow!(
            "line {} is not valid {}; save the file as UTF-8",
            self.number,
            self.decoder.encoding().name()
        )
    }

    fn decode_more(&mut self) -> Result<()> {
        self.decoded.drain(..std::mem::take(&mut self.start));
        let bytes = self.source.fill_buf().context("cannot be read")?;
        let last = bytes.is_empty();
        self.decoded.reserve(3 * bytes.len() + 16);
        let (result, used) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut self.decoded, last);
        self.source.consume(used);
        self.progress += used as u64;
        self.rest = match result {
            DecoderResult::Malformed(..) => Rest::Malformed,
            DecoderResult::InputEmpty if last => Rest::Nothing,
            _ => Rest::Unread,
        };
        Ok(())
    }
}

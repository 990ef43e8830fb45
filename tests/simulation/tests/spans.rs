//! Sets of stretches of time, measured from the start of a run.

use std::ops::Range;
use std::time::Duration;

pub type Span = Range<Duration>;

/// Later than any run lasts, and still safe to add to.
pub const NEVER: Duration = seconds(1 << 40);

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn moment(at: Duration) -> Span {
    at..at + Duration::from_millis(1)
}

/// The span with a margin on both sides.
pub fn around(span: &Span, margin: Duration) -> Span {
    span.start.saturating_sub(margin)..span.end + margin
}

pub fn overlap(one: &Span, other: &Span) -> bool {
    one.start <= other.end && other.start <= one.end
}

/// In order, and apart from each other.
#[derive(Clone, Debug, Default)]
pub struct Spans(Vec<Span>);

impl FromIterator<Span> for Spans {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut sorted: Vec<_> = spans.into_iter().collect();
        sorted.sort_by_key(|span| span.start);
        let mut all = Self::default();
        sorted.into_iter().for_each(|span| all.push(span));
        all
    }
}

impl Spans {
    /// When at least `count` of the spans are open at once.
    pub fn where_at_least(count: usize, spans: impl IntoIterator<Item = Span>) -> Self {
        let spans = spans.into_iter().filter(|span| !span.is_empty());
        let mut edges: Vec<_> = spans.flat_map(|span| [(span.start, 1), (span.end, -1)]).collect();
        edges.sort();
        let (mut all, mut open) = (Self::default(), 0_isize);
        for pair in edges.windows(2) {
            open += pair[0].1;
            if open >= count as isize {
                all.push(pair[0].0..pair[1].0);
            }
        }
        all
    }

    /// It must not start before any that was pushed earlier.
    pub fn push(&mut self, span: Span) {
        match self.0.last_mut() {
            _ if span.is_empty() => {}
            Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
            _ => self.0.push(span),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Span> {
        self.0.iter().cloned()
    }

    pub fn or(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    pub fn and(&self, other: &Self) -> Self {
        self.without(&other.gaps())
    }

    pub fn without(&self, other: &Self) -> Self {
        self.gaps().or(other).gaps()
    }

    /// All the rest of time.
    pub fn gaps(&self) -> Self {
        let starts = [Duration::ZERO].into_iter().chain(self.iter().map(|span| span.end));
        let ends = self.iter().map(|span| span.start).chain([NEVER]);
        starts.zip(ends).map(|(start, end)| start..end).collect()
    }

    /// The parts that lie in `span`.
    pub fn within(&self, span: &Span) -> Self {
        self.iter().map(|own| own.start.max(span.start)..own.end.min(span.end)).collect()
    }

    pub fn longer_than(&self, length: Duration) -> Self {
        self.iter().filter(|span| span.end - span.start > length).collect()
    }

    /// Each with its first `length` cut off.
    pub fn after_the_first(&self, length: Duration) -> Self {
        self.iter().map(|span| span.start + length..span.end).collect()
    }

    pub fn touch(&self, span: &Span) -> bool {
        self.iter().any(|own| overlap(&own, span))
    }

    pub fn cover(&self, span: &Span) -> bool {
        self.iter().any(|own| own.start <= span.start && span.end <= own.end)
    }

    /// The first moment in them that is not before `from`, or `NEVER`.
    pub fn first_from(&self, from: Duration) -> Duration {
        self.iter().find(|span| span.end > from).map_or(NEVER, |span| span.start.max(from))
    }
}

#[test]
fn spans_combine_as_sets_do() {
    let spans = |pairs: &[(u64, u64)]| pairs.iter().map(|(from, to)| seconds(*from)..seconds(*to)).collect();
    let (one, other): (Spans, Spans) = (spans(&[(8, 9), (0, 2), (1, 5)]), spans(&[(4, 8)]));
    assert_eq!(one.or(&other).0, spans(&[(0, 9)]).0);
    assert_eq!(one.and(&other).0, spans(&[(4, 5)]).0);
    assert_eq!(one.without(&other).0, spans(&[(0, 4), (8, 9)]).0);
    assert_eq!(Spans::where_at_least(2, one.iter().chain(other.iter())).0, spans(&[(4, 5)]).0);
    assert_eq!([3, 5, 9].map(|from| one.first_from(seconds(from))), [seconds(3), seconds(8), NEVER]);
}

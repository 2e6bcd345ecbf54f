//! What one step is given. All but the seeds goes to the device as one array of words.

use tilekit::prelude::*;

/// The tokens of a page.
pub const PAGE: usize = 16;

/// How a request's tokens are drawn. See [`tilekit::ops::Sample`]. The default is greedy.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Sampling {
    pub temperature: f32,
    pub top_k: u32,
    pub top_p: f32,
    pub min_p: f32,
    pub seed: u64,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { temperature: 0.0, top_k: 0, top_p: 1.0, min_p: 0.0, seed: 0 }
    }
}

/// One request's share of a step: its next tokens, which follow so many in the cache.
pub struct Entry<'a> {
    pub tokens: &'a [u32],
    pub cached: usize,
    pub pages: &'a [u32],
    pub sampling: Sampling,
}

/// The sizes that a graph is captured for. They are powers of two, so that there are few graphs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    pub tokens: usize,
    pub entries: usize,
    /// Of each entry.
    pub pages: usize,
    /// Else each entry has one token.
    pub is_ragged: bool,
}

/// A step's words on the device, by name.
pub struct Inputs<'a> {
    pub ids: Slice<'a, u32>,
    pub positions: Slice<'a, u32>,
    pub slots: Slice<'a, i32>,
    pub offsets: Slice<'a, u32>,
    /// Each entry's last token, and its keys.
    pub lasts: Slice<'a, u32>,
    pub lens: Slice<'a, u32>,
    pub top_k: Slice<'a, u32>,
    /// The temperature, top-p and min-p.
    pub shares: [Slice<'a, f32>; 3],
    pub table: View<'a, u32>,
}

impl Shape {
    pub fn of(entries: &[Entry<'_>]) -> Self {
        let tokens: usize = entries.iter().map(|it| it.tokens.len()).sum();
        let longest = entries.iter().map(|it| it.cached + it.tokens.len()).max().unwrap_or(0);
        let sizes = [tokens, entries.len(), longest.div_ceil(PAGE).max(8)];
        let (is_ragged, [tokens, entries, pages]) =
            (tokens > entries.len(), sizes.map(usize::next_power_of_two));
        Self { tokens, entries, pages, is_ragged }
    }

    pub fn words(self) -> usize {
        3 * self.tokens + 1 + self.entries * (7 + self.pages)
    }

    /// Padding has no slot and no keys.
    pub fn pack(self, entries: &[Entry<'_>]) -> Vec<u32> {
        let mut words = Vec::with_capacity(self.words());
        let mut push = |len: usize, padding: u32, values: &mut dyn Iterator<Item = u32>| {
            words.extend(values.chain(std::iter::repeat(padding)).take(len));
        };
        let places = || {
            entries
                .iter()
                .flat_map(|it| (it.cached..it.cached + it.tokens.len()).map(move |at| (it, at)))
        };
        let slot = |(entry, at): (&Entry<'_>, usize)| {
            entry.pages[at / PAGE] * PAGE as u32 + (at % PAGE) as u32
        };
        let ends = Vec::from_iter(entries.iter().scan(0, |end, it| {
            *end += it.tokens.len() as u32;
            Some(*end)
        }));
        push(self.tokens, 0, &mut entries.iter().flat_map(|it| it.tokens).copied());
        push(self.tokens, 0, &mut places().map(|(_, at)| at as u32));
        push(self.tokens, u32::MAX, &mut places().map(slot));
        push(self.entries + 1, 0, &mut [0].into_iter().chain(ends.iter().copied()));
        push(self.entries, 0, &mut ends.iter().map(|end| end - 1));
        let settings: [fn(&Entry<'_>) -> u32; 5] = [
            |it| (it.cached + it.tokens.len()) as u32,
            |it| it.sampling.top_k,
            |it| it.sampling.temperature.to_bits(),
            |it| it.sampling.top_p.to_bits(),
            |it| it.sampling.min_p.to_bits(),
        ];
        settings.iter().for_each(|setting| push(self.entries, 0, &mut entries.iter().map(setting)));
        for index in 0..self.entries {
            push(
                self.pages,
                0,
                &mut entries.get(index).map_or(&[][..], |it| it.pages).iter().copied(),
            );
        }
        words
    }

    /// The reverse of `pack`.
    pub fn unpack(self, words: &Buffer<u32>) -> Result<Inputs<'_>> {
        let (Self { tokens, entries, pages, .. }, mut end) = (self, 0);
        let mut next = |len: usize| {
            end += len;
            words.slice(end - len..end)
        };
        Ok(Inputs {
            ids: next(tokens)?,
            positions: next(tokens)?,
            slots: next(tokens)?.reinterpret()?,
            offsets: next(entries + 1)?,
            lasts: next(entries)?,
            lens: next(entries)?,
            top_k: next(entries)?,
            shares: [
                next(entries)?.reinterpret()?,
                next(entries)?.reinterpret()?,
                next(entries)?.reinterpret()?,
            ],
            table: next(entries * pages)?.view([entries, pages])?,
        })
    }
}

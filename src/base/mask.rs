//! Keeps known secrets, such as model keys, out of text that is printed, stored or sent.
//!
//! Whole text goes through [`Mask::apply`]. In streamed text a secret can lie across two chunks,
//! and the caller has two remedies: [`Mask::hold_back`] if it can wait for the next chunk, and
//! [`Mask::truncate_chunk`] if it must write each chunk at once.

use std::cmp::Reverse;

use super::text::{head, tail};

/// A shorter key is a placeholder, and masking it would mangle ordinary words.
const SHORTEST_SECRET: usize = 12;

#[derive(Clone, Default)]
pub struct Mask {
    /// Longest first, so that a secret which contains another is replaced whole.
    secrets: Vec<String>,
}

impl Mask {
    pub fn new(secrets: &[String]) -> Self {
        let mut mask = Self::default();
        mask.add(secrets);
        mask
    }

    pub fn add(&mut self, secrets: &[String]) {
        self.secrets.extend(secrets.iter().filter(|it| it.len() >= SHORTEST_SECRET).cloned());
        self.secrets.sort_by_cached_key(|secret| (Reverse(secret.len()), secret.clone()));
        self.secrets.dedup();
    }

    /// Replaces each whole secret with `[redacted]`.
    pub fn apply(&self, text: impl Into<String>) -> String {
        let mut text = text.into();
        for secret in &self.secrets {
            if memchr::memmem::find(text.as_bytes(), secret.as_bytes()).is_some() {
                text = text.replace(secret, "[redacted]");
            }
        }
        text
    }

    /// Masks `text`, and splits off its end if that could be the start of a secret. The caller
    /// puts what is returned before the next chunk.
    pub fn hold_back(&self, text: &mut String) -> String {
        *text = self.apply(std::mem::take(text));
        let starts_secret = |end: &str| self.secrets.iter().any(|secret| secret.starts_with(end));
        let mut candidates = text.len().saturating_sub(self.longest())..text.len();
        let start = candidates.find(|at| text.get(*at..).is_some_and(starts_secret));
        text.split_off(start.unwrap_or(text.len()))
    }

    /// What to write in place of `chunk`, if writing it would reveal more than half of a secret
    /// that lies across chunks. Whole secrets are left to [`Self::apply`].
    ///
    /// `recent` is the stream's memory of its last chunks, and starts empty.
    pub fn truncate_chunk(&self, chunk: &str, recent: &mut String) -> Option<String> {
        let safe_length = if self.secrets.iter().any(|secret| continues(recent, chunk, secret)) {
            Some(0)
        } else {
            self.secrets.iter().filter_map(|secret| unfinished_start(chunk, secret)).min()
        };
        *recent = [tail(recent, self.longest()), tail(chunk, self.longest())].concat();
        safe_length.map(|length| format!("{}…", head(chunk, length)))
    }

    fn longest(&self) -> usize {
        self.secrets.first().map_or(0, String::len)
    }
}

/// Whether the first half of `secret` begins so late in `recent` that `chunk` may hold the rest.
fn continues(recent: &str, chunk: &str, secret: &str) -> bool {
    let before = tail(recent, secret.len() - 1);
    let around_boundary = [before, head(chunk, secret.len())].concat();
    around_boundary.find(head(secret, secret.len() / 2)).is_some_and(|at| at < before.len())
}

/// Where `secret` starts, if `chunk` ends in more than half of it but not all.
fn unfinished_start(chunk: &str, secret: &str) -> Option<usize> {
    let end = tail(chunk, secret.len() - 1);
    let at = end.find(head(secret, secret.len() / 2 + 1))?;
    Some(chunk.len() - end.len() + at)
}

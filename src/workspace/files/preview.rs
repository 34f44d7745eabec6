//! What the user is shown of a change.

use std::path::PathBuf;

use memchr::{memchr_iter, memrchr_iter};

use crate::base::diff::{CONTEXT_LINES, ChangeTag, LineDiff};
use crate::base::text::{head, tail};

/// A diff of a larger file shows only the changed regions.
const WHOLE_DIFF_BYTES: usize = 8 << 10;
/// The most unchanged text on either side of a region, which only very long lines reach.
const CONTEXT_BYTES: usize = 2 << 10;
const GAP: &str = "⋯";

/// The two sides of a change. Of a large file they hold only the regions that differ.
#[derive(Clone)]
pub struct Preview {
    /// The file, as the editor knows it.
    pub path: PathBuf,
    /// Absent for a new file.
    pub old: Option<String>,
    pub new: String,
}

pub(super) fn diff(path: PathBuf, old: Option<&str>, new: &str) -> Preview {
    let Some(old) = old.filter(|old| old.len() > WHOLE_DIFF_BYTES) else {
        return Preview { path, old: old.map(String::from), new: new.into() };
    };
    let [old, new] = around_changes(old, new);
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for hunk in LineDiff::new(old, new).hunks() {
        let without = |tag| hunk.iter().filter(move |line| line.tag() != tag).map(|it| it.value());
        let sides = [ChangeTag::Insert, ChangeTag::Delete].map(|tag| without(tag).collect());
        let [old, new] = shortened(sides);
        before.push(old);
        after.push(new);
    }
    let gap = format!("{GAP}\n");
    Preview { path, old: Some(before.join(&gap)), new: after.join(&gap) }
}

/// The first line that differs, counting from 1.
pub(super) fn first_changed_line(old: &str, new: &str) -> u32 {
    let [start, _] = common_ends(old, new);
    memchr_iter(b'\n', &old.as_bytes()[..start]).count() as u32 + 1
}

/// Both texts without the lines at either end that no hunk would show.
fn around_changes<'a>(old: &'a str, new: &'a str) -> [&'a str; 2] {
    let ([start, end], bytes) = (common_ends(old, new), old.as_bytes());
    let start = memrchr_iter(b'\n', &bytes[..start]).nth(CONTEXT_LINES).map_or(0, |at| at + 1);
    let last_shown = memchr_iter(b'\n', &bytes[bytes.len() - end..]).nth(CONTEXT_LINES);
    let end = last_shown.map_or(0, |at| end - at - 1);
    [old, new].map(|text| inside(text, start, end))
}

/// Both sides of a region, without most of a long common start and end.
fn shortened([old, new]: [String; 2]) -> [String; 2] {
    let [start, end] = common_ends(&old, &new).map(|common| common.saturating_sub(CONTEXT_BYTES));
    let mark = |cut: usize, mark: String| if cut > 0 { mark } else { String::new() };
    let (opening, closing) = (mark(start, GAP.into()), mark(end, format!("{GAP}\n")));
    [old, new].map(|side| [&opening, inside(&side, start, end), &closing].concat())
}

/// How many bytes two texts share at their starts, and how many more at their ends.
fn common_ends(old: &str, new: &str) -> [usize; 2] {
    // Whole blocks are compared first, which is much faster than going byte by byte.
    const BLOCK: usize = 1 << 10;
    fn equal_count<T: PartialEq>(
        old: impl Iterator<Item = T>,
        new: impl Iterator<Item = T>,
    ) -> usize {
        old.zip(new).take_while(|(old, new)| old == new).count()
    }
    let (old, new) = (old.as_bytes(), new.as_bytes());
    let start = BLOCK * equal_count(old.chunks_exact(BLOCK), new.chunks_exact(BLOCK));
    let start = start + equal_count(old[start..].iter(), new[start..].iter());
    let (old, new) = (&old[start..], &new[start..]);
    let end = BLOCK * equal_count(old.rchunks_exact(BLOCK), new.rchunks_exact(BLOCK));
    [start, end + equal_count(old.iter().rev().skip(end), new.iter().rev().skip(end))]
}

/// `text` without so many bytes at its start and its end.
fn inside(text: &str, start: usize, end: usize) -> &str {
    let kept = tail(text, text.len() - start);
    head(kept, kept.len().saturating_sub(end))
}

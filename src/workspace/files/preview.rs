//! What the user is shown of a change.

use std::iter::zip;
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
    let is_same = |(old, new): &(&u8, &u8)| old == new;
    let (old, new) = (old.as_bytes(), new.as_bytes());
    let start = zip(old, new).take_while(is_same).count();
    let backwards = zip(old[start..].iter().rev(), new[start..].iter().rev());
    [start, backwards.take_while(is_same).count()]
}

/// `text` without so many bytes at its start and its end.
fn inside(text: &str, start: usize, end: usize) -> &str {
    let kept = tail(text, text.len() - start);
    head(kept, kept.len().saturating_sub(end))
}

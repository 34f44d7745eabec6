//! What the user is shown of a change.

use std::path::PathBuf;

use crate::base::diff::{ChangeTag, LineDiff};
use crate::base::text::{head, tail};
use crate::journal::Content;

/// A diff of a larger file shows only the changed regions.
const WHOLE_DIFF_BYTES: usize = 8 << 10;
/// The most unchanged text on either side of a region, which only very long lines reach.
const CONTEXT_BYTES: usize = 2 << 10;
const GAP: &str = "⋯";

pub(super) fn diff(path: PathBuf, old: Option<&str>, new: &str) -> Content {
    let Some(old) = old.filter(|old| old.len() > WHOLE_DIFF_BYTES) else {
        return Content::Diff { path, old: old.map(String::from), new: new.into() };
    };
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for hunk in LineDiff::new(old, new).hunks() {
        let without = |tag| hunk.iter().filter(move |line| line.tag() != tag).map(|it| it.value());
        let sides = [ChangeTag::Insert, ChangeTag::Delete].map(|tag| without(tag).collect());
        let [old, new] = shortened(sides);
        before.push(old);
        after.push(new);
    }
    let gap = format!("{GAP}\n");
    Content::Diff { path, old: Some(before.join(&gap)), new: after.join(&gap) }
}

/// Both sides of a region, without most of a long common start and end.
fn shortened([old, new]: [String; 2]) -> [String; 2] {
    let is_same = |(old, new): &(u8, u8)| old == new;
    let start = old.bytes().zip(new.bytes()).take_while(is_same).count();
    let end = old.bytes().rev().zip(new.bytes().rev()).take_while(is_same).count();
    let end = end.min(old.len().min(new.len()) - start);
    let [start, end] = [start, end].map(|common| common.saturating_sub(CONTEXT_BYTES));
    let mark = |cut: usize, mark: String| if cut > 0 { mark } else { String::new() };
    let (opening, closing) = (mark(start, GAP.into()), mark(end, format!("{GAP}\n")));
    [old, new].map(|side| {
        let kept = tail(&side, side.len() - start);
        [&opening, head(kept, kept.len() - end), &closing].concat()
    })
}

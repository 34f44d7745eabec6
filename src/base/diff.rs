//! Diffs of lines. Each way of calling the library adds a copy of its algorithm to the binary, so
//! every diff is made here.

use std::time::{Duration, Instant};

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::udiff::UnifiedHunkHeader;
pub use similar::{Change, ChangeTag};
use similar::{DiffOp, group_diff_ops};

pub const CONTEXT_LINES: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct LineDiff<'a> {
    /// The lines, each with its line ending.
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    ops: Vec<DiffOp>,
}

impl<'a> LineDiff<'a> {
    pub fn new(old: &'a str, new: &'a str) -> Self {
        Self::within(TIMEOUT, old, new)
    }

    /// After `timeout`, the diff is still correct but may not be the shortest.
    pub fn within(timeout: Duration, old: &'a str, new: &'a str) -> Self {
        let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let mut hook = Compact::new(Replace::new(Capture::new()), &old, &new);
        let deadline = Some(Instant::now() + timeout);
        let Ok(()) =
            myers::diff_deadline(&mut hook, &old, 0..old.len(), &new, 0..new.len(), deadline);
        let ops = hook.into_inner().into_inner().into_ops();
        Self { old, new, ops }
    }

    /// Every line of both texts, in order.
    pub fn changes(&self) -> impl Iterator<Item = Change<&'a str>> {
        self.lines_of(&self.ops)
    }

    /// The changed lines, in groups, each with a few of the lines around it.
    pub fn hunks(&self) -> impl Iterator<Item = Vec<Change<&'a str>>> {
        self.groups().map(|ops| self.lines_of(&ops).collect())
    }

    /// The hunks of a patch, without the names of its files.
    pub fn unified(&self) -> String {
        let mut patch = String::new();
        for ops in self.groups() {
            patch += &format!("{}\n", UnifiedHunkHeader::new(&ops));
            for line in self.lines_of(&ops) {
                patch.extend([&line.tag().to_string(), line.value()]);
                if !line.value().ends_with('\n') {
                    patch += "\n\\ No newline at end of file\n";
                }
            }
        }
        patch
    }

    fn groups(&self) -> impl Iterator<Item = Vec<DiffOp>> {
        group_diff_ops(self.ops.clone(), CONTEXT_LINES).into_iter()
    }

    fn lines_of(&self, ops: &[DiffOp]) -> impl Iterator<Item = Change<&'a str>> {
        ops.iter().flat_map(|op| op.iter_changes(&self.old, &self.new))
    }
}

//! Seeded text, and a tree of files to search.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::iter;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;
use tempfile::TempDir;

use crate::stage::write;

pub const WORDS_IN_A_LINE: usize = 12;
const VOCABULARY: usize = 4096;

pub struct Words {
    pub random: Rng,
    vocabulary: Vec<String>,
}

impl Words {
    pub fn new(seed: impl Hash) -> Self {
        let seed = BuildHasherDefault::<DefaultHasher>::new().hash_one(seed);
        let mut random = Rng::with_seed(seed);
        let word = |_| (0..random.usize(2..=8)).map(|_| random.lowercase()).collect();
        Self { vocabulary: (0..VOCABULARY).map(word).collect(), random }
    }

    /// A word that occurs nowhere else.
    pub fn mark(&mut self) -> String {
        (0..12).map(|_| self.random.uppercase()).collect()
    }

    /// Lines of about 70 bytes.
    pub fn lines(&mut self, count: usize) -> String {
        let mut text = String::new();
        for index in 0..count * WORDS_IN_A_LINE {
            text += &self.vocabulary[self.random.usize(..VOCABULARY)];
            text.push(if (index + 1) % WORDS_IN_A_LINE == 0 { '\n' } else { ' ' });
        }
        text
    }

    /// A reply in this many pieces, of which the last is a mark.
    pub fn deltas(&mut self, count: usize) -> Vec<String> {
        let (text, mark) = (self.lines(count.div_ceil(WORDS_IN_A_LINE)), self.mark());
        let words = text.split_inclusive([' ', '\n']).take(count - 1).map(String::from);
        words.chain([mark]).collect()
    }

    /// This many words on one line, of which the last is a mark.
    pub fn prompt(&mut self, count: usize) -> String {
        self.deltas(count).concat().replace('\n', " ")
    }
}

/// Where the file of this number lies in a tree: fifty to a folder, three levels down.
pub fn place(index: usize) -> PathBuf {
    format!("package{}/module{}/file{index}.txt", index / 1000, index / 50 % 20).into()
}

/// Files of about 3 KB.
pub struct Tree {
    /// Each stem stands before a different number in several files.
    pub stems: Vec<String>,
    folder: TempDir,
}

impl Tree {
    const MATCHES: usize = 10;

    pub fn grow(files: usize, words: &mut Words) -> Result<Self> {
        let stems = iter::repeat_with(|| words.mark()).take(5).collect();
        let tree = Self { stems, folder: TempDir::with_prefix("conformance-tree-")? };
        let planted = tree.stems.iter().flat_map(|stem| Self::matches(stem));
        let planted: Vec<_> = planted.map(|text| (words.random.usize(..files), text)).collect();
        for index in 0..files {
            let mut text = words.lines(20);
            text.extend(planted.iter().filter(|it| it.0 == index).flat_map(|it| [&it.1, "\n"]));
            write(&tree.root().join(place(index)), text + &words.lines(20))?;
        }
        Ok(tree)
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn pattern(stem: &str) -> String {
        format!("{stem}_[0-9]+")
    }

    pub fn matches(stem: &str) -> Vec<String> {
        (0..Self::MATCHES).map(|number| format!("{stem}_{number}")).collect()
    }
}

//! Valid inputs, changed by bytes, by words, by lines and by JSON values.

use std::fmt;

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

/// What trips up parsers of any format.
#[rustfmt::skip]
const COMMON_WORDS: [&[u8]; 14] = [
    b"\n", b"\r\n", b"\r", b" ", b"\t", b"\0", b"\xff", b"\xe8\xaa", b"\x1b[2J", "\u{feff}".as_bytes(),
    "語".as_bytes(), "İ".as_bytes(), "\u{a0}".as_bytes(), "👩‍🔬".as_bytes(),
];
const LONG_RUN: usize = 60_000;
/// How much of a failing input is printed.
const MAX_SHOWN: usize = 6000;

#[derive(Clone)]
pub struct Grammar {
    samples: Vec<Vec<u8>>,
    words: Vec<Vec<u8>>,
}

pub struct Input(pub Vec<u8>);

#[derive(Debug)]
struct Mutation {
    kind: u8,
    place: Index,
    extent: Index,
    choice: Index,
}

impl Grammar {
    /// `words` are parted by `·`.
    pub fn new(samples: impl IntoIterator<Item = impl AsRef<[u8]>>, words: &str) -> Self {
        let words = words.split('·').map(str::as_bytes).chain(COMMON_WORDS);
        Self {
            samples: samples.into_iter().map(|sample| sample.as_ref().into()).collect(),
            words: words.map(Vec::from).collect(),
        }
    }

    pub fn mutants(&self) -> impl Strategy<Value = Input> {
        let mutation = (0..12u8, any::<[Index; 3]>())
            .prop_map(|(kind, [place, extent, choice])| Mutation { kind, place, extent, choice });
        let plan = (any::<Index>(), prop::collection::vec(mutation, 0..6));
        plan.prop_map(move |(sample, mutations)| {
            let mut input = sample.get(&self.samples).clone();
            mutations.iter().for_each(|mutation| self.apply(mutation, &mut input));
            Input(input)
        })
    }

    /// The first sample, with one word over and over in its middle, for each word.
    pub fn long_runs(&self) -> Vec<Input> {
        let (before, after) = self.samples[0].split_at(self.samples[0].len() / 2);
        let run = |word: &Vec<u8>| [before, &word.repeat(LONG_RUN / word.len()), after].concat();
        self.words.iter().map(run).map(Input).collect()
    }

    fn apply(&self, mutation: &Mutation, input: &mut Vec<u8>) {
        let Mutation { kind, place, extent, choice } = mutation;
        let at = place.index(input.len() + 1);
        let span = at..input.len().min(at + 1 + extent.index(12));
        let word = choice.get(&self.words);
        let mut lines: Vec<Vec<u8>> =
            input.split_inclusive(|byte| *byte == b'\n').map(Vec::from).collect();
        let (range, new) = match kind {
            0 => (span, Vec::new()),
            1 => (span, word.clone()),
            2 => (at..at, word.repeat(2 + extent.index(150))),
            3 => {
                let other = choice.get(&self.samples);
                (at..input.len(), other[extent.index(other.len() + 1)..].into())
            }
            4 if !lines.is_empty() => (0..input.len(), {
                let line = lines.remove(place.index(lines.len()));
                let to = extent.index(lines.len() + 1);
                lines.splice(to..to, vec![line; choice.index(3)]);
                lines.concat()
            }),
            5.. if self.change_json(mutation, &mut lines).is_some() => {
                (0..input.len(), lines.concat())
            }
            _ => (at..at, word.clone()),
        };
        input.splice(range, new);
    }

    /// Changes one value in one of the lines that end in a JSON object, and leaves it valid.
    fn change_json(&self, mutation: &Mutation, lines: &mut [Vec<u8>]) -> Option<()> {
        let Mutation { kind, place, extent, choice } = mutation;
        let mut parsed: Vec<_> =
            lines.iter_mut().filter_map(|line| Some((json_in(line)?, line))).collect();
        let chosen = place.index(parsed.len().max(1));
        let donors: Vec<_> = parsed.iter().flat_map(|((_, root), _)| parts(root, "")).collect();
        let ((start, root), line) = parsed.get_mut(chosen)?;
        let pointer = extent.get(&parts(root, "")).0.clone();
        let word = String::from_utf8_lossy(choice.get(&self.words).as_slice());
        match (kind, root.pointer_mut(&pointer)?) {
            (5, Value::Object(fields)) if !fields.is_empty() => {
                let key = fields.keys().nth(choice.index(fields.len()))?.clone();
                fields.shift_remove(&key);
            }
            (5 | 6, Value::Array(items)) => items.extend(items.clone()),
            (6, Value::Object(fields)) => {
                _ = fields.insert(word.into(), place.get(&donors).1.clone())
            }
            (5 | 6, Value::String(text)) => text.push_str(&word),
            (7 | 8, value) => *value = choice.get(&donors).1.clone(),
            (9, value) => *value = word.into(),
            (_, value) => {
                let odd = json!([null, true, 0, 1, -1, 0.5, 1e300, u32::MAX, u64::MAX, "", [], {}]);
                *value = choice.get(odd.as_array()?).clone();
            }
        }
        line.splice(*start..line.trim_ascii_end().len(), root.to_string().into_bytes());
        Some(())
    }
}

fn json_in(line: &[u8]) -> Option<(usize, Value)> {
    let start = line.iter().position(|byte| *byte == b'{')?;
    Some((start, serde_json::from_slice(&line[start..]).ok()?))
}

/// A value and all that it holds, each with its JSON pointer.
fn parts(value: &Value, pointer: &str) -> Vec<(String, Value)> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), it)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect()
        }
        _ => Vec::new(),
    };
    let inner = children.into_iter().flat_map(|(key, it)| parts(it, &format!("{pointer}/{key}")));
    inner.chain([(pointer.into(), value.clone())]).collect()
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut escaped = self.0.escape_ascii().to_string();
        if escaped.len() > MAX_SHOWN {
            escaped.replace_range(MAX_SHOWN / 2..escaped.len() - MAX_SHOWN / 2, " … ");
        }
        write!(f, "b\"{escaped}\"")
    }
}

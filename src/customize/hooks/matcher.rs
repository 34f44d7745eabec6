//! Which calls a hook is for.

use std::fmt;

use regex::Regex;

use crate::customize::tool_names;

#[derive(Clone)]
pub enum Matcher {
    Everything,
    /// `Edit|Write`
    Names(Vec<String>),
    /// The pattern as written, and then in either case.
    Pattern(Box<[Regex; 2]>),
}

impl Matcher {
    pub fn new(written: &str) -> Result<Self, regex::Error> {
        let is_plain = |c: char| c.is_alphanumeric() || "_-|, ".contains(c);
        Ok(match written.trim() {
            "" | "*" => Self::Everything,
            names if names.chars().all(is_plain) => {
                let names = names.split(['|', ',', ' ']).filter(|name| !name.is_empty());
                Self::Names(names.map(String::from).collect())
            }
            pattern => {
                Self::Pattern([Regex::new(pattern)?, Regex::new(&format!("(?i){pattern}"))?].into())
            }
        })
    }

    /// The name by which it matches `subject`, which is the one that its script will look for.
    pub fn spelling_of(&self, subject: &str) -> Option<String> {
        let spellings = tool_names::spellings(subject);
        let found = match self {
            Self::Everything => spellings.first(),
            Self::Names(names) => {
                names.iter().find(|name| spellings.iter().any(|it| it.eq_ignore_ascii_case(name)))
            }
            Self::Pattern(patterns) => {
                patterns.iter().find_map(|pattern| spellings.iter().find(|it| pattern.is_match(it)))
            }
        };
        found.cloned()
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("*"),
            Self::Names(names) => f.write_str(&names.join("|")),
            Self::Pattern(patterns) => patterns[0].fmt(f),
        }
    }
}

//! The README and docs/: their examples work, their links lead somewhere, and what is generated is
//! current.

#[cfg(feature = "remote")]
mod commands;
mod files;
mod links;
#[cfg(feature = "remote")]
mod shell;

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    fn all() -> Vec<Self> {
        let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|it| it.unwrap().path());
        let mut paths: Vec<_> =
            docs.filter(|it| it.extension().is_some_and(|it| it == "md")).collect();
        paths.push(Path::new(ROOT).join("README.md"));
        paths.sort();
        paths.into_iter().map(Self::read).collect()
    }

    fn name(&self) -> &str {
        self.path.strip_prefix(ROOT).unwrap().to_str().unwrap()
    }

    fn events(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    /// The content of each code block in this language.
    fn examples(&self, language: &str) -> Vec<String> {
        let (mut events, mut found) = (self.events(), Vec::new());
        while let Some(event) = events.next() {
            if matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(it))) if &*it == language)
            {
                found.push(text_until_end(&mut events));
            }
        }
        found
    }
}

/// The words of the block that has just begun.
fn text_until_end(events: &mut Parser) -> String {
    use pulldown_cmark::TagEnd::{CodeBlock, Heading};
    let inside = events.take_while(|event| !matches!(event, Event::End(CodeBlock | Heading(_))));
    let words = inside.filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.into_string()),
        _ => None,
    });
    words.collect()
}

/// Reports every fault at once, so that one run shows all that there is to mend.
#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<_> = faults.into_iter().collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

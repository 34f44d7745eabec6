//! Reads the README and docs/, for the tests of what they say.

use std::fs;
use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use super::{assert_generated, repository};

/// The heading that divides docs/commands.md into its two generated parts.
const SLASH_COMMANDS: &str = "\n## Slash commands\n";

pub struct Page {
    pub path: PathBuf,
    pub text: String,
}

impl Page {
    pub fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    pub fn all() -> Vec<Self> {
        let docs = fs::read_dir(repository().join("docs")).unwrap().map(|it| it.unwrap().path());
        let mut paths: Vec<_> =
            docs.filter(|it| it.extension().is_some_and(|it| it == "md")).collect();
        paths.push(repository().join("README.md"));
        paths.sort();
        paths.into_iter().map(Self::read).collect()
    }

    pub fn name(&self) -> &str {
        self.path.strip_prefix(repository()).unwrap().to_str().unwrap()
    }

    pub fn events(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    /// The content of each code block in this language.
    pub fn examples(&self, language: &str) -> Vec<String> {
        let (mut events, mut found) = (self.events(), Vec::new());
        while let Some(event) = events.next() {
            if matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(it))) if &*it == language)
            {
                found.push(text_until_end(&mut events));
            }
        }
        found
    }

    /// The lines of the shell examples, with continued lines joined.
    pub fn shell_lines(&self) -> Vec<String> {
        self.examples("sh").concat().replace("\\\n", " ").lines().map(String::from).collect()
    }
}

/// The words of the block that has just begun.
pub fn text_until_end(events: &mut Parser) -> String {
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
pub fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<_> = faults.into_iter().collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The words of each `kit` command on a line.
pub fn kit_commands(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(line).unwrap_or_default();
    let commands = words.split(|word| ["|", "&&", "||", ">", "<", "2>"].contains(&word.as_str()));
    let commands =
        commands.map(|words| words.iter().skip_while(|word| word.contains('=')).cloned());
    commands
        .map(Vec::from_iter)
        .filter(|words| words.first().is_some_and(|it| it == "kit"))
        .collect()
}

/// Checks one part of docs/commands.md. `rewrite` is given the text before and after
/// the heading "Slash commands", and replaces the part that it generates.
#[track_caller]
pub fn assert_commands_generated(rewrite: impl FnOnce(&mut [String; 2])) {
    let page = Page::read(repository().join("docs/commands.md"));
    let (before, after) = page.text.split_once(SLASH_COMMANDS).unwrap_or_default();
    let mut parts = [before.into(), after.into()];
    rewrite(&mut parts);
    assert_generated(page.name(), &parts.join(SLASH_COMMANDS));
}

/// Text for a cell of a Markdown table.
pub fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|")
}

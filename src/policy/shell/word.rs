//! One word of a command, read by bash's rules for quotes, escapes and expansions.

use std::ops::Range;

use tree_sitter::Node;

/// A word's value. `None` if only running the command would tell, as for `$name` or `*.rs`.
pub type Word = Option<String>;

/// The nodes that are words.
pub const KINDS: [&str; 10] = [
    "word",
    "number",
    "string",
    "raw_string",
    "ansi_c_string",
    "concatenation",
    "simple_expansion",
    "expansion",
    "arithmetic_expansion",
    "brace_expression",
];

/// A command of one of these names is syntax that tree-sitter missed.
pub const RESERVED: [&str; 21] = [
    "!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for",
    "function", "if", "in", "select", "then", "until", "while",
];

const SEPARATORS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];

pub struct ParsedWord {
    pub word: Word,
    /// It holds arithmetic or the like, which can run what a variable holds.
    pub is_unusual: bool,
}

/// The outermost substitutions in a word, in order.
pub fn substitutions(word: Node) -> Vec<Node> {
    let (mut found, mut pending) = (Vec::new(), vec![word]);
    while let Some(node) = pending.pop() {
        match node.kind() {
            "command_substitution" | "process_substitution" => found.push(node),
            _ => pending.extend(node.named_children(&mut node.walk())),
        }
    }
    found.sort_by_key(Node::start_byte);
    found
}

/// Reads the word at `range`. `None` unless bash also sees one word there, with exactly these
/// substitutions.
pub fn read(source: &str, range: Range<usize>, substitutions: &[Node]) -> Option<ParsedWord> {
    let whole = source.get(range.clone())?;
    let mut substitutions = substitutions.iter().peekable();
    let (mut rest, mut value, mut is_quoted) = (whole, String::new(), false);
    let (mut is_known, mut is_unusual) = (true, false);
    while let Some(c) = rest.chars().next() {
        let at = range.end - rest.len();
        let starts_here = |node: &&Node| node.start_byte() <= at && !c.is_whitespace();
        if let Some(node) = substitutions.next_if(starts_here) {
            let opens = rest.starts_with("$(") || c == '`' || !is_quoted && matches!(c, '<' | '>');
            if !opens || !source.get(node.start_byte()..at)?.trim().is_empty() {
                return None;
            }
            rest = source.get(node.end_byte()..range.end)?;
            is_known = false;
            continue;
        }
        rest = rest.strip_prefix(c)?;
        match c {
            '"' => is_quoted = !is_quoted,
            '\'' if !is_quoted => {
                let (inside, after) = rest.split_once('\'')?;
                value.push_str(inside);
                rest = after;
            }
            '\\' => {
                let escaped = rest.chars().next().filter(|escaped| *escaped != '\n')?;
                if is_quoted && !"$`\"\\".contains(escaped) {
                    value.push('\\');
                }
                value.push(escaped);
                rest = rest.strip_prefix(escaped)?;
            }
            '$' => match expansion(rest, is_quoted)? {
                Expansion::None => value.push('$'),
                found @ (Expansion::Plain(after) | Expansion::Unusual(after)) => {
                    rest = after;
                    is_known = false;
                    is_unusual |= matches!(found, Expansion::Unusual(_));
                }
            },
            '`' => return None,
            _ if is_quoted => value.push(c),
            _ if SEPARATORS.contains(&c) || c == '#' && at == range.start => return None,
            '*' | '?' | '[' => is_known = false,
            '{' if rest != "}" => is_known = false,
            '~' if value.ends_with(['=', ':']) => is_known = false,
            _ => value.push(c),
        }
    }
    // Only a bare `~` is the home folder.
    is_known &= !value.starts_with('~') || whole == "~" || whole.starts_with("~/");
    // Just before `>`, these name a descriptor, and `{name}` even sets a variable.
    let is_descriptor = source.get(range.end..)?.starts_with(['<', '>'])
        && (whole.ends_with('}') || whole.bytes().all(|byte| byte.is_ascii_digit()));
    let is_whole = !is_quoted && !is_descriptor && ends_here(source, range.end);
    (is_whole && substitutions.next().is_none())
        .then(|| ParsedWord { word: is_known.then_some(value), is_unusual })
}

/// What a `$` starts, with the text after it.
enum Expansion<'a> {
    None,
    Plain(&'a str),
    Unusual(&'a str),
}

fn expansion(text: &str, is_quoted: bool) -> Option<Expansion<'_>> {
    let is_simple = |inside: &str| !inside.contains(['`', '\'', '"', '\\', '(', ')', '{', '\n']);
    if let Some(braced) = text.strip_prefix('{') {
        let (inside, after) = braced.split_once('}').filter(|(inside, _)| is_simple(inside))?;
        let operation = inside.trim_start_matches(is_name);
        // `${name@P}` runs the substitutions in a variable's value.
        if operation.contains("@P") {
            return None;
        }
        let is_plain = inside.starts_with(is_name)
            && !operation.contains(['$', '['])
            && (operation.is_empty()
                || [":-", "%", "#", "/"].iter().any(|it| operation.starts_with(it)));
        return Some(if is_plain { Expansion::Plain(after) } else { Expansion::Unusual(after) });
    }
    if let Some(sum) = text.strip_prefix("((") {
        let (_, after) = sum.split_once("))").filter(|(inside, _)| is_simple(inside))?;
        return Some(Expansion::Unusual(after));
    }
    match text.chars().next() {
        Some('(' | '[') => None,
        Some('"') if !is_quoted => None,
        Some('\'') if !is_quoted => {
            let (inside, after) = text.strip_prefix('\'')?.split_once('\'')?;
            (!inside.ends_with('\\')).then_some(Expansion::Plain(after))
        }
        Some(c) if is_name(c) || "@*#?-$!".contains(c) => {
            text.strip_prefix(c).map(Expansion::Plain)
        }
        _ => Some(Expansion::None),
    }
}

/// Whether bash ends a word at this offset.
pub fn ends_here(source: &str, offset: usize) -> bool {
    let rest = source.get(offset..).unwrap_or_default();
    let goes_on = rest.starts_with('(') || rest.starts_with("<(") || rest.starts_with(">(");
    !goes_on && (rest.is_empty() || rest.starts_with(SEPARATORS))
}

pub fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// The name of the program that these words run; empty if it is unknown.
pub fn program_of(words: &[Word]) -> &str {
    base_name(words.first().and_then(Option::as_deref).unwrap_or_default())
}

pub fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn may_run_commands(text: &str) -> bool {
    ["`", "$(", "<(", ">("].iter().any(|start| text.contains(start))
}

/// The length of the here-document that `text` starts with, its closing word included. `None` if
/// it could run commands, or if versions of bash would end it in different places.
pub fn heredoc_length(start: &str, strips_tabs: bool, text: &str) -> Option<usize> {
    let unquoted = ['\'', '"'].into_iter().find_map(|it| start.strip_prefix(it)?.strip_suffix(it));
    let delimiter = unquoted.unwrap_or(start);
    if delimiter.is_empty() || !delimiter.chars().all(is_name) {
        return None;
    }
    let mut length = 0;
    for line in text.split('\n') {
        let content = if strips_tabs { line.trim_start_matches('\t') } else { line };
        if content.starts_with(delimiter) {
            return (content == delimiter).then_some(length + line.len());
        }
        let expands = may_run_commands(line) || line.contains("${") || line.contains("$[");
        if unquoted.is_none() && (expands || line.ends_with('\\')) {
            return None;
        }
        length += line.len() + 1;
    }
    None
}

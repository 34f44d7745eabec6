//! The commands and redirections in a piece of bash.
//!
//! tree-sitter gives the structure. It is made for editors and differs from bash at the edges, so
//! whatever it skips is checked here, and each word is read again by bash's own rules.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::programs;
use super::word::{self, Word};
use crate::platform::system;

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 128;
const MAX_WORDS: usize = 500;
/// Recovering from syntax errors takes quadratic time. A round is a hundred steps of the parser.
const MAX_ROUNDS_IN_ERROR: usize = 3;
const PARSE_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct Script {
    pub commands: Vec<Command>,
    pub redirects: Vec<Redirect>,
    /// It does something that no allow rule describes, such as changing a variable.
    pub is_unusual: bool,
    /// It may run commands that are not among `commands`.
    pub is_opaque: bool,
    /// A part of it was not read at all, so it may name any file.
    pub is_incomplete: bool,
}

#[derive(Clone)]
pub struct Command {
    pub text: String,
    /// Such as `CI=1`.
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    /// Nothing stands before it, so it runs once.
    pub is_first: bool,
}

#[derive(Clone)]
pub struct Redirect {
    pub target: Word,
    pub writes: bool,
}

impl Script {
    pub fn parse(source: &str) -> Self {
        let mut reader = Reader { source, script: Self::default(), depth: 0, substitutions: 0 };
        let is_plain = source.len() <= MAX_BYTES
            && !source.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
        // tree-sitter loses the `-` of `python - <<EOF`. Words are read from the real source.
        let patched = || source.replace(" - <", " _ <");
        match is_plain.then(|| syntax_tree(patched().as_bytes())).flatten() {
            Some(tree) => {
                let root = tree.root_node();
                reader.require(!root.has_error());
                reader.require(is_blank(reader.between(0, root.start_byte()), true));
                reader.require(is_blank(reader.between(root.end_byte(), source.len()), true));
                reader.visit(root);
            }
            None => reader.give_up(),
        }
        reader.script
    }
}

fn syntax_tree(source: &[u8]) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let (started, mut rounds_in_error) = (Instant::now(), 0);
    let mut goes_on = |state: &ParseState| {
        rounds_in_error += usize::from(state.has_error());
        let gives_up = rounds_in_error > MAX_ROUNDS_IN_ERROR || started.elapsed() > PARSE_TIMEOUT;
        if gives_up { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut goes_on);
    parser.parse_with_options(
        &mut |at, _| source.get(at..).unwrap_or_default(),
        None,
        Some(options),
    )
}

struct Reader<'a> {
    source: &'a str,
    script: Script,
    depth: usize,
    /// How many substitutions enclose the current node.
    substitutions: usize,
}

impl<'a> Reader<'a> {
    fn visit(&mut self, node: Node) {
        if self.depth >= MAX_DEPTH {
            return self.give_up();
        }
        self.depth += 1;
        match node.kind() {
            "command" => self.command(node),
            "file_redirect" => self.redirect(node),
            "heredoc_redirect" => self.heredoc(node),
            "command_substitution" | "process_substitution" => self.substitution(node),
            "comment" => self.comment(node),
            "variable_name" => {
                self.script.is_unusual |= !programs::is_local_variable(self.text(node))
            }
            "variable_assignment" => {
                self.script.is_unusual |= !programs::is_local_variable(self.assigned_name(node));
                self.word(node);
            }
            "compound_statement" if !self.text(node).starts_with('{') => self.unusual(node),
            "redirected_statement" | "herestring_redirect" | "negated_command" => {
                self.structure(node, false);
            }
            "program" | "list" | "pipeline" | "subshell" | "compound_statement"
            | "if_statement" | "elif_clause" | "else_clause" | "while_statement"
            | "for_statement" | "do_group" => {
                self.structure(node, true);
            }
            kind if word::KINDS.contains(&kind) => _ = self.word(node),
            _ => self.unusual(node),
        }
        self.depth -= 1;
    }

    fn give_up(&mut self) {
        self.require(false);
        self.script.is_incomplete = true;
    }

    /// Visits a node that only arranges others, such as a pipeline.
    fn structure(&mut self, node: Node, may_span_lines: bool) {
        for child in self.children(node, may_span_lines) {
            if child.is_named() {
                self.visit(child);
            } else {
                self.token(child);
            }
        }
    }

    /// Bash takes a keyword or a brace as one only where it stands alone.
    fn token(&mut self, token: Node) {
        if token.kind().starts_with(|c: char| c.is_alphabetic() || "{}!".contains(c)) {
            self.require(word::ends_here(self.source, token.end_byte()));
        }
        // Bash reads `((` as arithmetic, which can run what a variable holds.
        let is_doubled = token.kind().ends_with('(') && self.rest(token).starts_with('(');
        self.require(!is_doubled && self.text(token).trim() == token.kind().trim());
    }

    /// Looks for commands in syntax that no rule can allow, such as `case` or `export`.
    fn unusual(&mut self, node: Node) {
        self.script.is_unusual = true;
        if node.named_child_count() == 0 {
            self.require(!word::may_run_commands(self.text(node)));
        }
        node.named_children(&mut node.walk()).for_each(|child| self.visit(child));
    }

    fn command(&mut self, node: Node) {
        let (mut assignments, mut words) = (Vec::new(), Vec::new());
        for child in self.children(node, false) {
            match child.kind() {
                "variable_assignment" => {
                    self.assigned_name(child);
                    assignments.push(self.word(child));
                }
                "file_redirect" | "herestring_redirect" => self.visit(child),
                _ => words.push(self.word(child)),
            }
        }
        self.require(words.len() <= MAX_WORDS);
        words.truncate(MAX_WORDS);
        let program = words.first().and_then(Option::as_deref);
        self.require(program.is_some_and(|it| !it.contains('=') && !word::RESERVED.contains(&it)));
        let is_first = self.between(0, node.start_byte()).trim().is_empty();
        let text = self.text(node).into();
        self.script.commands.push(Command { text, assignments, words, is_first });
    }

    /// The name that is assigned to. It must be a valid one: to bash, `0a=b` names a program.
    fn assigned_name(&mut self, assignment: Node) -> &'a str {
        let (name, _) = self.text(assignment).split_once('=').unwrap_or_default();
        let name = name.strip_suffix('+').unwrap_or(name);
        self.require(
            name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(word::is_name),
        );
        name
    }

    fn redirect(&mut self, node: Node) {
        let children = self.children(node, false);
        let (operator, target) = match self.without_descriptor(&children) {
            [closes] if closes.kind().ends_with('-') => return,
            [operator, target] if !operator.kind().ends_with('-') => (operator.kind(), *target),
            // Further words belong to the command, though tree-sitter puts them here.
            _ => return self.require(false),
        };
        let target = self.word(target);
        let is_descriptor =
            |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_digit());
        if !operator.ends_with('&') {
            self.script.redirects.push(Redirect { target, writes: operator != "<" });
        } else {
            // Bash expands the word after `>&` a second time, unless it is a number.
            self.require(target.as_deref().is_some_and(is_descriptor));
        }
    }

    fn heredoc(&mut self, node: Node) {
        let children = self.children(node, true);
        let [operator, start, tail @ .., end] = self.without_descriptor(&children) else {
            return self.require(false);
        };
        let (first_line, body) = self.rest(*start).split_once('\n').unwrap_or_default();
        let body_start = start.end_byte() + first_line.len() + 1;
        let length = word::heredoc_length(self.text(*start), operator.kind() == "<<-", body);
        self.require(length.is_some_and(|length| body_start + length == end.end_byte()));
        self.require(!self.between(operator.start_byte(), start.end_byte()).contains('\n'));
        self.require(!first_line.ends_with('\\') && !first_line.contains("<<"));
        // The bash 3 of macOS ends a substitution at a `)` inside a here-document.
        self.require(self.substitutions == 0 || !system::HAS_BASH_3);
        for child in tail.iter().filter(|it| it.is_named() && it.kind() != "heredoc_body") {
            self.require(child.end_byte() < body_start && !word::KINDS.contains(&child.kind()));
            self.visit(*child);
        }
    }

    fn substitution(&mut self, node: Node) {
        self.substitutions += 1;
        if let Some(inner) = self.text(node).trim().strip_prefix('`') {
            // Bash finds the closing backtick before it reads any quote or escape, and takes what
            // lies before it as a script of its own.
            let inner = inner.strip_suffix('`');
            self.require(inner.is_some_and(|it| !it.contains(['`', '\\', '\'', '"', '\n'])));
            let (children, whole) = (self.children(node, false), self.source);
            self.source = self.between(0, node.end_byte().saturating_sub(1));
            children.into_iter().filter(Node::is_named).for_each(|child| self.visit(child));
            self.source = whole;
        } else {
            self.structure(node, true);
        }
        self.substitutions -= 1;
    }

    fn comment(&mut self, node: Node) {
        let before = self.between(0, node.start_byte());
        let starts_a_word = before.is_empty() || before.ends_with([' ', '\t', '\n']);
        self.require(starts_a_word && self.substitutions == 0);
    }

    fn word(&mut self, node: Node) -> Word {
        let substitutions = word::substitutions(node);
        substitutions.iter().for_each(|substitution| self.visit(*substitution));
        let Some(parsed) = word::read(self.source, node.byte_range(), &substitutions) else {
            self.require(false);
            return None;
        };
        self.script.is_unusual |= parsed.is_unusual;
        parsed.word
    }

    /// A node's children. Anything but blanks between them makes the script opaque.
    fn children<'tree>(&mut self, node: Node<'tree>, may_span_lines: bool) -> Vec<Node<'tree>> {
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        let mut reached = node.start_byte();
        for child in &children {
            self.require(is_blank(self.between(reached, child.start_byte()), may_span_lines));
            reached = child.end_byte();
        }
        self.require(is_blank(self.between(reached, node.end_byte()), may_span_lines));
        children
    }

    fn without_descriptor<'b, 'tree>(&mut self, children: &'b [Node<'tree>]) -> &'b [Node<'tree>] {
        match children {
            [descriptor, rest @ ..] if descriptor.kind() == "file_descriptor" => {
                self.require(matches!(self.text(*descriptor).as_bytes(), [b'0'..=b'9']));
                self.require(self.rest(*descriptor).starts_with(['<', '>']));
                rest
            }
            all => all,
        }
    }

    /// Marks the script as opaque unless the condition holds, since bash may read it another way.
    fn require(&mut self, condition: bool) {
        self.script.is_opaque |= !condition;
    }

    fn text(&self, node: Node) -> &'a str {
        self.between(node.start_byte(), node.end_byte())
    }

    fn rest(&self, node: Node) -> &'a str {
        self.between(node.end_byte(), self.source.len())
    }

    fn between(&self, start: usize, end: usize) -> &'a str {
        self.source.get(start..end).unwrap_or_default()
    }
}

/// A line may be continued only after a blank, where it cannot join two words.
fn is_blank(gap: &str, may_span_lines: bool) -> bool {
    gap.split(" \\\n")
        .flat_map(str::chars)
        .all(|c| c == ' ' || c == '\t' || c == '\n' && may_span_lines)
}

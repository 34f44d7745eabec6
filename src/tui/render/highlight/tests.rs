use conformance::testing::assert_generated;
use serde_json::json;

use super::*;
use crate::protocol::acp::{SessionUpdate, ToolCall, ToolKind};
use crate::tui::render::Look;
use crate::tui::theme::Palette;
use crate::tui::transcript::Transcript;

fn theme() -> Theme {
    Palette::default().theme(Some([0; 3]), true)
}

/// Keeps a test from depending on the speed of the machine.
pub fn renew_budget() {
    SPENT.set((Instant::now(), Duration::ZERO));
}

/// The style of `piece` in the last line of `code`.
fn style_of(language: &str, code: &str, piece: &str) -> Style {
    let mut highlighter = Highlighter::new(language);
    let mut spans = Vec::new();
    for line in code.lines() {
        renew_budget();
        spans = highlighter.line(line, &theme());
    }
    spans.iter().find(|span| span.content.contains(piece)).unwrap().style
}

fn is_coloured() -> bool {
    Highlighter::new("sh").line("if true; then :; fi", &theme()).len() > 1
}

#[test]
fn code_takes_the_themes_colours() {
    let theme = theme();
    for (language, code, piece, style) in [
        ("rust", "let a = 1;", "let", theme.keyword),
        ("rs", "let a = 1;", "1", theme.number),
        ("rs", "/* not yet\nclosed", "closed", theme.muted),
        ("js", "a = `not yet\nclosed", "closed", theme.string),
        ("php", "return 1;", "return", theme.keyword),
        ("json", r#"{"key": "value"}"#, "key", theme.secondary),
        ("yaml", "key: 1", "key", theme.secondary),
        ("diff", "+added", "added", theme.success),
        ("unknown", "let a = 1;", "let", Style::new()),
    ] {
        assert_eq!(style_of(language, code, piece), style, "{language}: {code}");
    }
}

#[test]
fn the_usual_names_of_languages_are_known() {
    let names = "rust rs javascript js jsx mjs cjs typescript ts tsx mts go golang c h cpp c++ \
        cc cxx hpp objc java cs csharp dart php proto kotlin kt kts swift scala zig groovy \
        gradle python py pyi ruby rb elixir ex exs perl pl r julia jl nix sh bash zsh fish \
        shell console make Makefile Dockerfile lua haskell hs elm sql json jsonc jsonl json5 \
        yaml yml toml ini conf env hcl tf terraform css scss less html xml svg vue svelte \
        diff patch";
    let unknown = names.split(' ').filter(|name| Highlighter::new(name).parser.is_none());
    assert_eq!(unknown.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn code_is_plain_while_the_budget_is_spent() {
    SPENT.set((Instant::now(), 2 * BUDGET));
    assert!(!is_coloured());
    SPENT.set((Instant::now() - 2 * PERIOD, 2 * BUDGET));
    assert!(is_coloured());
}

#[test]
fn drawing_a_long_running_command_leaves_the_budget_for_what_follows() {
    let look = Look { theme: theme(), width: 80 };
    let command = "if true; then :; fi\n".repeat(5000);
    let call =
        ToolCall::new("a", "Run").kind(ToolKind::Execute).raw_input(json!({"command": command}));
    let mut transcript = Transcript::default();
    transcript.apply(SessionUpdate::ToolCall(call), &look);
    // The first use compiles the grammar.
    assert!(is_coloured());
    renew_budget();
    for _ in 0..20 {
        transcript.live(10, &"".into(), &look);
    }
    assert!(SPENT.get().1 < BUDGET / 2);
}

#[test]
fn the_notice_of_the_grammars_licences_is_current() {
    let mut notice = String::from(
        "# Syntax grammars\n\nkit includes the grammars that the bat project collects, by way of the \
         `two-face` crate. These are the licences among them that ask for a notice.\n\n",
    );
    for licence in two_face::acknowledgement::listing().for_syntaxes() {
        if licence.needs_acknowledgement() {
            licence.write_md(&mut notice);
        }
    }
    assert_generated("NOTICE.md", &notice.replace("\r\n", "\n"));
}

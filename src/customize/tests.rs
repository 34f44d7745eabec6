use std::path::Path;

use conformance::testing::fuzz::{Grammar, YAML_WORDS, fuzz_text};
use conformance::testing::{assert_has, seeded};
use proptest::prelude::*;
use serde_json::Value;

use super::front_matter;
use super::placeholders::fill;

#[test]
fn each_placeholder_takes_its_arguments() {
    let cases = [
        ("$2|$1|${1}st|$3.", "a b", "b|a|ast|."),
        ("$@|$ARGUMENTS|$+", "a  \"b c\"", "a b c|a b c|a b c"),
        ("${@:2}|${@:2:1}|${@:9}|${@:0:1}", "a b c", "b c|b||a"),
        ("$1|$2|$3", "'a b' “c d” \"\"", "a b|c d|"),
        ("$1|$2|$3", r"don't C:\dir it's", r"don't|C:\dir|it's"),
        ("$@", "fn a() {\n    \"b\"\n}", "fn a() {\n    \"b\"\n}"),
        ("`$1` $1\n```\n$1\n```\n~~~\n$@\n~~~\n$1", "a", "`$1` a\n```\n$1\n```\n~~~\n$@\n~~~\na"),
        ("$0 $HOME ${@:x} $", "", "$0 $HOME ${@:x} $"),
        ("No placeholder.", "a b", "No placeholder.\n\na b"),
    ];
    for (template, arguments, expected) in cases {
        assert_eq!(fill(template, arguments).unwrap(), expected);
    }
    assert!(fill("$+", " ").is_err());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_argument_is_never_filled_in_turn(word in "[$@1{}:é`a+]{1,10}") {
        prop_assert_eq!(fill("<$1|$@>", &word).unwrap(), format!("<{word}|{word}>"));
    }

    #[test]
    fn no_word_is_lost(template in "[$@019{}:é`\n ]{0,16}", arguments in "[xé '\"“”]{0,16}") {
        let filled = fill(&format!("$@\n\n{template}"), &arguments).unwrap();
        prop_assert!(filled.matches('x').count() >= arguments.matches('x').count());
    }
}

#[test]
fn fuzz_a_template_takes_any_arguments() {
    let samples = ["Do $1 to ${2}, then ${@:2:1} `$3` $ARGUMENTS\n```\n$@\n```\n$+=a 'b c' “d”"];
    let words = r#"$·${·${@:·}·`·``a·```·~~~·'·"·“·$1·18446744073709551615·="#;
    fuzz_text("placeholders", Grammar::new(samples, words), 10_000, |input| {
        let (template, arguments) = input.split_once('=').unwrap_or((input, ""));
        let filled = fill(template, arguments);
        assert!(template.contains('$') || filled.unwrap().contains(template.trim()));
    });
}

#[test]
fn fuzz_front_matter_leaves_the_body_as_it_was() {
    let samples = [
        "---\nname: a\ndescription: Deploy: staging #1\n  only\nargument-hint: [file]\n---\nBody\n",
        "\n---\ndescription: >\n  Folded\nallowed-tools: [a, b]\n...\n\n# Title\n---\nMore",
    ];
    let words = format!("{YAML_WORDS}·\ndescription: a: b");
    fuzz_text(
        "front matter",
        Grammar::new(samples, &words),
        5000,
        |file| match front_matter::parse::<Value>(Path::new("a.md"), file) {
            Ok((_, body)) => assert!(file.trim_end().ends_with(&body)),
            Err(error) => assert_has(error.to_string(), "a.md"),
        },
    );
}

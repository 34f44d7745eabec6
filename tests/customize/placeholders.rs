use crate::support::seeded;
use kit::customize::placeholders::fill;
use proptest::prelude::*;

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

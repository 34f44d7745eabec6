//! What kit knows of particular programs and variables.

use super::nested::{SHELLS, WRAPPERS, invocations};
use super::syntax::Command;
use super::word::{Word, program_of};
use crate::policy::is_in;
use crate::policy::rules::check_rule;

const MAX_RULE_BYTES: usize = 200;

/// Variables that change how output looks, never what runs.
const HARMLESS_VARIABLES: &str = "CARGO_TERM_COLOR CI COLUMNS FORCE_COLOR LANG LC_ALL NODE_ENV \
    NO_COLOR PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG TZ";

/// Programs that run their input, unless they are given a file or code to run.
const INTERPRETERS: &str = ". bun deno lua node perl php pwsh python Rscript ruby source";

/// Programs that run their input whatever their arguments are, or that change the shell itself.
const NEVER_SUGGESTED: &str = "alias at crontab docker ed enable eval ex gdb hash kubectl let \
    mapfile mysql nvim podman psql read readarray set shopt sqlite3 ssh trap vi vim";

/// What "always" allows with any further arguments; `*` is one word that the rule spells out.
/// Any other command is recorded exactly.
const OPEN_ENDED: &str = "basename, cat, cut, df, diff, dirname, du, echo, false, grep, head, ls, \
    nl, pwd, realpath, rg, sleep, stat, tail, tr, true, wc, which, \
    git add, git blame, git commit, git diff, git log, git ls-files, git rev-parse, git show, \
    git status, \
    cargo bench, cargo build, cargo check, cargo clippy, cargo doc, cargo fmt, cargo nextest, \
    cargo test, cargo tree, go build, go fmt, go test, go vet, dotnet build, dotnet test, \
    npm test, npm run *, pnpm test, pnpm run *, yarn test, yarn run *, bun test, \
    eslint, jest, prettier, tsc, vitest, npx eslint, npx jest, npx prettier, npx tsc, npx vitest, \
    mypy, pytest, ruff, python -m pytest, python3 -m pytest, python -m unittest, \
    python3 -m unittest, uv run pytest";

/// Options that make a command run another program or write a file. A final `*` in a rule does not
/// stand for them.
const UNSAFE_OPTIONS: [(&str, &str); 9] = [
    ("find", "-delete -exec -fls -fprint -ok"),
    ("rg", "--pre --hostname-bin"),
    ("sort", "-o --o --co"),
    ("git blame", "--ou"),
    ("git diff", "--ou"),
    ("git log", "--ou"),
    ("git show", "--ou"),
    ("printf", "-v"),
    ("test", "-v"),
];

/// Whether setting this variable cannot affect a program. Programs read names with capitals or
/// underscores, such as `PATH` and `http_proxy`.
pub fn is_local_variable(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
}

pub fn changes_folder(command: &Command) -> bool {
    command.words.iter().flatten().any(|word| is_in("cd pushd popd", word))
        || is_in(". source eval", program_of(&command.words))
}

/// A command's words, after those of its assignments that matter.
pub fn significant_words(command: &Command) -> impl Iterator<Item = &Word> {
    let matters = |assignment: &&Word| {
        let name = assignment.as_deref().and_then(|it| it.split_once('='));
        !name.is_some_and(|(name, _)| is_in(HARMLESS_VARIABLES, name))
    };
    command.assignments.iter().filter(matters).chain(&command.words)
}

pub fn may_have_unsafe_option(command: &Command, further: &[&Word]) -> bool {
    UNSAFE_OPTIONS.iter().filter(|(start, _)| starts_with(&command.words, start)).any(
        |(_, options)| {
            let is_unsafe = |word: &str| options.split(' ').any(|option| word.starts_with(option));
            further.iter().any(|word| word.as_deref().is_none_or(is_unsafe))
        },
    )
}

fn starts_with(words: &[Word], start: &str) -> bool {
    start.split(' ').enumerate().all(|(index, expected)| match words.get(index) {
        Some(Some(_)) if index == 0 => program_of(words) == expected,
        Some(Some(word)) => word == expected || expected == "*" && !word.starts_with('-'),
        _ => false,
    })
}

/// The narrow rule that "always" records for a command, if any is safe.
pub fn suggest(command: &Command) -> Option<String> {
    let words: Vec<_> = significant_words(command).collect();
    let assignments = words.len() - command.words.len();
    let open = OPEN_ENDED.split(", ").find(|start| starts_with(&command.words, start));
    let open = open.map(|start| assignments + start.split(' ').count());
    let open = open
        .filter(|named| !may_have_unsafe_option(command, words.get(*named..).unwrap_or_default()));
    if open.is_none() && runs_anything(&command.words) {
        return None;
    }
    let quoted = words.iter().take(open.unwrap_or(words.len())).map(|word| {
        let word = word.as_deref().filter(|word| !word.contains(['*', '\n']))?;
        let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,@+%~".contains(c);
        if !word.is_empty() && word.chars().all(is_plain) {
            Some(word.into())
        } else {
            shlex::try_quote(word).ok()
        }
    });
    let pattern = quoted.collect::<Option<Vec<_>>>()?.join(" ");
    let rule = format!("shell({pattern}{})", if open.is_some() { " *" } else { "" });
    (rule.len() <= MAX_RULE_BYTES && check_rule(&rule).is_ok()).then_some(rule)
}

/// Whether this exact command could be made to do something else by what is piped into it.
fn runs_anything(words: &[Word]) -> bool {
    let is_open = |words: &[Word]| {
        let program = program_of(words);
        let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_interpreter =
            [program, unversioned].iter().any(|it| is_in(INTERPRETERS, it) || is_in(SHELLS, it));
        let has_program = match words {
            [_, Some(option), Some(_), ..] if is_in("-c -e -m", option) => true,
            [_, Some(file), ..] => !file.starts_with(['-', '+']) && !file.starts_with("/dev/"),
            _ => false,
        };
        is_in(NEVER_SUGGESTED, program) || is_interpreter && !has_program
    };
    let program = program_of(words);
    is_in(WRAPPERS, program) && !is_in("nice time timeout", program)
        || is_in("uv poetry pipenv npx pnpm bundle", program)
            && (1..words.len()).any(|start| is_open(words.split_at(start).1))
        || invocations(words).skip(1).any(|tail| is_in(WRAPPERS, program_of(tail)))
        || invocations(words).any(is_open)
}

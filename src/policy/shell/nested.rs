//! The commands that other commands run, as behind `sudo`, `xargs` or `bash -c`.

use super::syntax::Script;
use super::word::{Word, program_of};
use crate::policy::is_in;

/// How many scripts within one command are read.
const MAX_SCRIPTS: usize = 8;

/// Programs that run the command named by their arguments.
pub const WRAPPERS: &str = "builtin busybox caffeinate chroot chrt command doas env exec flock \
    ionice nice nohup nsenter parallel pkexec setsid stdbuf strace su sudo taskset time timeout \
    unshare watch xargs";

pub const SHELLS: &str = "ash bash dash fish ksh sh zsh";

/// The named options of a shell that do not change where it gets its code.
const PLAIN_OPTIONS: &str = "--login --noprofile --norc --posix --verbose \
    dotglob errexit extglob globstar noglob nounset nullglob pipefail posix verbose xtrace";

impl Script {
    /// This script together with the scripts that its commands are given to run.
    pub fn with_nested(&self) -> Self {
        let (mut script, mut next, mut room) = (self.clone(), 0, MAX_SCRIPTS);
        while let Some(command) = script.commands.get(next) {
            let given = invocations(&command.words).filter_map(inline_script);
            for source in given.take(room + 1).collect::<Vec<_>>() {
                let Some(source) = source.filter(|_| room > 0) else {
                    script.is_opaque = true;
                    script.is_incomplete |= room == 0;
                    continue;
                };
                room -= 1;
                let inner = Self::parse(&source);
                script.commands.extend(inner.commands);
                script.redirects.extend(inner.redirects);
                script.is_opaque |= inner.is_opaque;
                script.is_incomplete |= inner.is_incomplete;
            }
            next += 1;
        }
        script
    }
}

/// The command itself, and each tail of it that it may run as a command.
pub fn invocations(words: &[Word]) -> impl Iterator<Item = &[Word]> {
    let only_looks = matches!(words, [_, Some(option), ..] if is_in("-v -V", option))
        && program_of(words) == "command";
    let is_wrapper = is_in(WRAPPERS, program_of(words)) && !only_looks;
    let finds = program_of(words) == "find";
    let mut has_program = false;
    (0..words.len()).filter_map(move |start| {
        let (before, tail) = words.split_at(start);
        let starts_command = match (before.last(), tail.first()?) {
            (None, _) => true,
            (Some(Some(option)), _) if finds => {
                option.starts_with("-exec") || option.starts_with("-ok")
            }
            // An unknown word may be the wrapped program, until that has certainly been named.
            (_, None) => is_wrapper && !has_program,
            (Some(previous), Some(word)) => {
                has_program |= word.starts_with(char::is_alphabetic)
                    && !word.contains('=')
                    && !is_in(WRAPPERS, word)
                    && previous.as_deref().is_some_and(|it| !it.starts_with('-'));
                is_wrapper
            }
        };
        starts_command.then_some(tail)
    })
}

/// The shell code that a command is given to run, if it is such a command.
fn inline_script(words: &[Word]) -> Option<Word> {
    let arguments = words.get(1..)?;
    let operands = arguments.strip_prefix(&[Some("--".into())]).unwrap_or(arguments);
    let after = |options: &str| {
        let is_option = |word: &Word| word.as_deref().is_some_and(|word| is_in(options, word));
        arguments.get(arguments.iter().position(is_option)? + 1).cloned()
    };
    match program_of(words) {
        "eval" => {
            let parts: Option<Vec<_>> = operands.iter().map(Option::as_deref).collect();
            Some(parts.map(|parts| parts.join(" ")))
        }
        "trap" => operands.first().cloned(),
        "su" | "flock" => after("-c --command"),
        "env" => after("-S --split-string"),
        "watch" => arguments.iter().flatten().find(|word| word.contains(' ')).cloned().map(Some),
        shell if is_in(SHELLS, shell) => match source_of_code(arguments) {
            Some(Source::Elsewhere) => None,
            Some(Source::Argument(code)) => Some(Some(code.into())),
            None => Some(None),
        },
        _ => None,
    }
}

enum Source<'a> {
    Argument(&'a str),
    /// A file, which rules do not look into, or no code at all.
    Elsewhere,
}

/// Where a shell with these arguments gets its code. `None` if that may be its input.
fn source_of_code(arguments: &[Word]) -> Option<Source<'_>> {
    let (mut rest, mut has_code) = (arguments.iter(), false);
    let mut next = || rest.next()?.as_deref();
    let operand = loop {
        match next()? {
            "--version" | "--help" if !has_code => return Some(Source::Elsewhere),
            "-" | "--" => break next()?,
            long if long.starts_with("--") && is_in(PLAIN_OPTIONS, long) => {}
            long if long.starts_with("--") => return None,
            letters if letters.starts_with(['-', '+']) => {
                // `-s` reads the input, and fish runs what follows `-C`.
                if letters.contains(['s', 'C']) {
                    return None;
                }
                has_code |= letters.contains('c');
                for _ in letters.matches(['o', 'O']) {
                    if !is_in(PLAIN_OPTIONS, next()?) {
                        return None;
                    }
                }
            }
            operand => break operand,
        }
    };
    if has_code {
        return Some(Source::Argument(operand));
    }
    (!operand.starts_with("/dev/") && !operand.starts_with("/proc/")).then_some(Source::Elsewhere)
}

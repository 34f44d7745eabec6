//! The project's scripts that its hooks and servers run.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::platform;
use crate::policy::is_in;
use crate::policy::paths::followed;

const MAX_WORDS: usize = 5000;
const MAX_FOLDERS: usize = 16;

const EXTENSIONS: &str =
    "awk bash cjs fish go jar js lua mjs mk mts php pl ps1 py rb sh ts tsx zsh";

/// Programs that run a file whatever its name.
const INTERPRETERS: &str = ". bash node perl python python3 ruby sh source zsh";

/// Programs that run what a file of a fixed name says.
const RUNNERS: [(&str, &str); 3] = [
    ("make", "GNUmakefile Makefile makefile"),
    ("just", "Justfile justfile"),
    ("bun npm pnpm yarn", "package.json"),
];

/// The scripts under `root` that these texts name. What those scripts run in turn is not followed.
pub fn named_by(texts: &[String], root: &Path, cwd: &Path) -> Result<BTreeSet<PathBuf>> {
    let words: Vec<_> = texts.iter().flat_map(|text| words(text)).collect();
    let distinct: BTreeSet<_> = words.iter().map(String::as_str).collect();
    ensure!(
        distinct.len() <= MAX_WORDS,
        "a config file has more than the limit of {MAX_WORDS} different words"
    );
    // As in `cd tools && ./check.sh`.
    let entered = distinct.iter().filter_map(|word| locate(word, root, root));
    let mut folders: BTreeSet<_> = entered.filter(|path| path.is_dir()).take(MAX_FOLDERS).collect();
    folders.extend([root.into(), cwd.into()]);

    let operands = words.array_windows().filter(|[program, _]| is_in(INTERPRETERS, program));
    let implied =
        RUNNERS.iter().filter(|(programs, _)| distinct.iter().any(|it| is_in(programs, it)));
    let surely_run: BTreeSet<_> = operands
        .map(|[_, file]| file.as_str())
        .chain(implied.flat_map(|(_, files)| files.split(' ')))
        .collect();
    let mut scripts = BTreeSet::new();
    for word in distinct.union(&surely_run) {
        let found = folders.iter().filter_map(|folder| locate(word, folder, root));
        scripts.extend(
            found.filter(|it| it.is_file() && (surely_run.contains(word) || is_script(it))),
        );
    }
    Ok(scripts)
}

/// Whether a regular file looks as if it is meant to be run.
pub fn is_script(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_executable = || path.metadata().is_ok_and(|it| platform::files::is_executable(&it));
    let has_shebang = || {
        let mut start = [0; 2];
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
    };
    // On a Windows drive every file is executable.
    is_in(EXTENSIONS, &extension) || extension.is_empty() && is_executable() || has_shebang()
}

/// Every way in which a path may be written in `text`.
fn words(text: &str) -> Vec<String> {
    let unquoted = text.replace(['"', '\''], "");
    let pieces = unquoted.split(|c: char| c.is_whitespace() || "`;|&()<>=".contains(c));
    let mut words: Vec<_> = pieces.filter(|piece| !piece.is_empty()).map(String::from).collect();
    let whole = shlex::split(text).into_iter().flatten().chain([text.into()]);
    words.extend(whole.filter(|word| word.contains(' ')));
    words
}

/// Any variable at the start of `word` is taken for the folder, as `$KIT_PROJECT_DIR` is.
fn locate(word: &str, folder: &Path, root: &Path) -> Option<PathBuf> {
    let relative = match word.strip_prefix('$') {
        Some(expanded) => expanded.split_once('/')?.1,
        None => word,
    };
    let path = folder.join(relative);
    path.exists().then(|| followed(&path)).filter(|path| path.starts_with(root))
}

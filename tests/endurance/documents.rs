//! A project's files. Each version of one names itself at both ends and shifts all that lies
//! between, so that no mix of two versions can pass for either.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::support::*;

pub const SMALL: &str = "small.txt";
pub const HARD_LINKED: &str = "hard-linked.txt";
const LINKED: &str = "linked.txt";
pub const NAMES: [&str; 4] = [SMALL, "large.txt", LINKED, HARD_LINKED];
const LINK_TARGET: &str = "real/target.txt";
const TWIN: &str = "real/twin.txt";
/// Holds the files that are created on the way.
const FRESH: &str = "fresh";

#[derive(Clone)]
pub struct Documents {
    project: PathBuf,
    small_body: String,
    large_body: String,
}

impl Documents {
    pub fn create(rig: &Rig, large_bytes: usize) -> Self {
        let body = |bytes: usize| (0..bytes / 64).map(|line| format!("{line:.>63}\n")).collect();
        let documents =
            Self { project: rig.cwd.clone(), small_body: body(640), large_body: body(large_bytes) };
        rig.write(LINK_TARGET, "");
        symlink(LINK_TARGET, rig.path(LINKED)).unwrap();
        fs::hard_link(rig.write(HARD_LINKED, ""), rig.path(TWIN)).unwrap();
        NAMES.iter().for_each(|name| _ = rig.write(name, documents.content(name, 0)));
        documents
    }

    /// The arguments of a `write` of a file that does not exist yet.
    pub fn creation(&self, version: usize) -> Value {
        self.writing(&format!("{FRESH}/{version}.txt"), version)
    }

    pub fn writing(&self, name: &str, version: usize) -> Value {
        json!({"path": name, "content": self.content(name, version)})
    }

    pub fn editing(&self, name: &str, version: usize) -> Value {
        let old = ends(self.version(name).unwrap_or_default());
        let pairs = old.into_iter().zip(ends(version));
        let edits = pairs.map(|(old, new)| json!({"old_text": old, "new_text": new}));
        json!({"path": name, "edits": edits.collect::<Value>()})
    }

    pub fn version(&self, name: &str) -> Option<usize> {
        version_of(&fs::read_to_string(self.project.join(name)).ok()?)
    }

    /// Returns the instant that an edit reaches the disk, or gives up: it may have done so already.
    pub fn wait_for_a_write(&self) {
        let changed = |name| fs::metadata(self.project.join(name)).unwrap().modified().unwrap();
        let stamps = || [".", "real", HARD_LINKED].map(changed);
        let (before, began) = (stamps(), Instant::now());
        while stamps() == before && began.elapsed() < Duration::from_millis(300) {
            std::thread::sleep(Duration::from_micros(50));
        }
    }

    /// The files that are not wholly one version, or no longer linked.
    pub fn broken(&self) -> impl Iterator<Item = String> {
        let all = NAMES.map(String::from).into_iter().chain(self.fresh_names());
        let torn = all.filter(|name| {
            let whole = self.content(name, self.version(name).unwrap_or_default());
            fs::read(self.project.join(name)).ok().is_none_or(|found| found != whole.as_bytes())
        });
        let inode = |name| fs::metadata(self.project.join(name)).map(|it| it.ino()).ok();
        let links = [(LINKED, LINK_TARGET), (HARD_LINKED, TWIN)].into_iter();
        let cut = links.filter(move |(name, other)| inode(*name) != inode(*other));
        torn.chain(cut.map(|(name, other)| format!("{name} has parted from {other}")))
    }

    /// Every file in the project that nobody asked for, and every draft or temporary file of kit's
    /// own. It removes them.
    pub fn take_strays(&self, rig: &Rig) -> Vec<String> {
        let known = NAMES.into_iter().chain([LINK_TARGET, TWIN]).map(String::from);
        let known: Vec<_> = known.chain(self.fresh_names()).map(|name| rig.path(name)).collect();
        let all = ignore::WalkBuilder::new(&rig.root).standard_filters(false).build().flatten();
        let strays = all.filter(|entry| !entry.path().is_dir()).filter(|entry| {
            let name = entry.file_name().to_string_lossy();
            if entry.path().starts_with(&rig.home) {
                name.starts_with(".tmp") || name.contains("draft")
            } else {
                !known.iter().any(|path| path == entry.path())
            }
        });
        let remove = |entry: ignore::DirEntry| {
            fs::remove_file(entry.path()).unwrap();
            entry.path().strip_prefix(&rig.root).unwrap().display().to_string()
        };
        strays.map(remove).collect()
    }

    fn fresh_names(&self) -> impl Iterator<Item = String> {
        let entries = fs::read_dir(self.project.join(FRESH)).into_iter().flatten().flatten();
        let names = entries.map(|entry| format!("{FRESH}/{}", entry.file_name().display()));
        names.filter(|name| name.ends_with(".txt"))
    }

    fn content(&self, name: &str, version: usize) -> String {
        let is_large = name != SMALL && NAMES.contains(&name);
        let [top, bottom] = ends(version);
        [top.as_str(), if is_large { &self.large_body } else { &self.small_body }, &bottom].concat()
    }
}

/// The version that a text begins with.
pub fn version_of(text: &str) -> Option<usize> {
    text.strip_prefix("top ")?.split_once(' ')?.0.parse().ok()
}

fn ends(version: usize) -> [String; 2] {
    [format!("top {version} {}\n", "=".repeat(1 + version % 31)), format!("bottom {version}\n")]
}

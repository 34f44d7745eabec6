//! `kit setup`: adding kit to an editor's settings, with every other byte left as it is.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};

use crate::base::{Environment, files};
use crate::client::console::print;
use crate::platform::system;
use crate::protocol::Launch;
use crate::workspace::files::replace;

const BOM: &str = "\u{feff}";
const MAX_SETTINGS: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The editor
    #[arg(ignore_case = true)]
    editor: Editor,
    /// The settings file, if it is not in the usual place
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Editor {
    Zed,
    Jetbrains,
    Vscode,
}

pub fn run(Args { editor, file }: Args, launch: Launch) -> Result<()> {
    let path = file.map_or_else(|| editor.settings_file(&launch.env), |it| launch.dir.join(it));
    let program = path_to_kit(&launch)?;
    let changed = editor.add(&program, &path);
    let changed = changed.with_context(|| format!("{} was left as it is", path.display()))?;
    let outcome = if changed { "Added kit to" } else { "kit is already in" };
    Ok(print(format!("{outcome} {}.\n{}", path.display(), editor.next_step()))?)
}

impl Editor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Zed => "Zed",
            Self::Jetbrains => "JetBrains",
            Self::Vscode => "VS Code",
        }
    }

    pub fn settings_file(self, env: &Environment) -> PathBuf {
        match (self, system::FOLLOWS_XDG) {
            (Self::Zed, true) => env.config_home().join("zed/settings.json"),
            (Self::Zed, false) => env.home().join(".config/zed/settings.json"),
            (Self::Jetbrains, _) => env.home().join(".jetbrains/acp.json"),
            (Self::Vscode, true) => env.config_home().join("Code/User/settings.json"),
            (Self::Vscode, false) => {
                env.home().join("Library/Application Support/Code/User/settings.json")
            }
        }
    }

    /// The program that the editor starts as kit, if any.
    pub fn configured_command(self, env: &Environment) -> Result<Option<String>> {
        let text = files::read_text(&self.settings_file(env))?.unwrap_or_default();
        let root = parse(&text)?;
        let inside = |object: CstObject, name| last_property(&object, name)?.object_value();
        let agents = root.object_value().and_then(|top| inside(top, self.agents_key()));
        Ok(agents.and_then(|agents| command_of(&inside(agents, "kit")?)))
    }

    fn agents_key(self) -> &'static str {
        if self == Self::Vscode { "acp.agents" } else { "agent_servers" }
    }

    fn next_step(self) -> &'static str {
        match self {
            Self::Zed => "In Zed's agent panel, start a new thread with kit.",
            Self::Jetbrains => "In the AI Chat window, choose kit.",
            Self::Vscode => "Install the extension formulahendry.acp-client, and connect to kit.",
        }
    }

    /// Makes the editor's settings start `program` as an agent. Returns whether the file changed.
    fn add(self, program: &str, path: &Path) -> Result<bool> {
        let old = files::read_up_to(path, MAX_SETTINGS)?;
        let whole = str::from_utf8(old.as_deref().unwrap_or_default());
        let whole = whole.ok().filter(|text| !text.contains('\0'));
        let whole = whole.context("it is not UTF-8; save it in that encoding")?;
        let (bom, text) = whole.strip_prefix(BOM).map_or(("", whole), |text| (BOM, text));

        let root = parse(text)?;
        let top = root.object_value_or_create().context("it does not hold a JSON object")?;
        let entry = object_in(&object_in(&top, self.agents_key())?, "kit")?;
        let known = command_of(&entry);
        if let Some(other) =
            known.as_ref().filter(|it| *it != program && !Path::new(it).ends_with("kit"))
        {
            bail!("its entry for kit starts `{other}`; remove that entry first");
        }
        if self == Self::Zed && last_property(&entry, "type").is_none() {
            entry.append("type", "custom".into());
        }
        match last_property(&entry, "command") {
            Some(_) if known.as_deref() == Some(program) => {}
            Some(command) => command.set_value(program.into()),
            None => drop(entry.append("command", program.into())),
        }
        if last_property(&entry, "args").is_none() {
            entry.append("args", CstInputValue::Array(vec!["acp".into()]));
            object_in(&entry, "env")?;
        }

        let new = format!("{bom}{root}");
        if new != whole {
            parse(&root.to_string()).context("its layout is unusual; add kit by hand")?;
            save(path, old.as_deref(), new.as_bytes())?;
        }
        Ok(new != whole)
    }
}

/// Accepts comments and trailing commas, as editors do, and nothing looser.
fn parse(text: &str) -> Result<CstRootNode> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(text, &options).context("it is not valid JSON")
}

/// Where a name is repeated, editors take the last.
fn last_property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|it| it.decoded_name().as_deref() == Some(name))
}

/// The object under `name`, which is created if it is missing or null.
fn object_in(parent: &CstObject, name: &str) -> Result<CstObject> {
    let Some(property) = last_property(parent, name) else {
        return Ok(parent.object_value_or_set(name));
    };
    let is_usable =
        |it: jsonc_parser::cst::CstNode| it.as_object().is_some() || it.as_null_keyword().is_some();
    ensure!(property.value().is_some_and(is_usable), "its `{name}` is not an object");
    Ok(property.object_value_or_set())
}

fn command_of(entry: &CstObject) -> Option<String> {
    last_property(entry, "command")?.value()?.as_string_lit()?.decoded_value().ok()
}

/// An absolute path, since an editor may not have the shell's PATH. A link on that PATH is preferred,
/// since a package manager may keep the real file in a folder that changes with each version.
fn path_to_kit(launch: &Launch) -> Result<String> {
    let real = std::env::current_exe().and_then(fs::canonicalize);
    let real = real.context("cannot find kit's own program")?;
    let on_path = which::which_in("kit", launch.env.get("PATH"), &launch.dir).ok();
    let is_same = |it: &PathBuf| it.is_absolute() && it.canonicalize().is_ok_and(|it| it == real);
    let path = on_path.filter(is_same).unwrap_or(real);
    path.into_os_string().into_string().ok().context("the path to kit is not valid Unicode")
}

/// Replaces a user's file whole or not at all, through any links, with its mode kept.
pub(super) fn save(path: &Path, old: Option<&[u8]>, new: &[u8]) -> Result<()> {
    let write = || {
        let (folder, name) = path.parent().zip(path.file_name()).context("it names no file")?;
        fs::create_dir_all(folder)?;
        let mut target = folder.canonicalize()?.join(name);
        if target.is_symlink() {
            target = target.canonicalize().context("it is a link to a missing file")?;
        }
        anyhow::Ok(replace(&target, old, Some(new), None)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

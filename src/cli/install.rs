//! `kit install`: extensions from a git repository.

use anyhow::{Context, Result, ensure};

use super::terminal::{confirm, is_attended};
use crate::base::text;
use crate::client::console::print;
use crate::customize::extensions::packages::{Package, PackageStore};
use crate::policy::project_of;
use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// The repository, with #BRANCH, #TAG or #COMMIT if need be; or an installed package's name
    #[arg(value_name = "GIT-URL")]
    target: String,
    /// Install in this project's .kit/git, not among your own
    #[arg(short = 'l', id = "in_project")]
    in_project: bool,
    /// Update an installed package
    #[arg(short, long)]
    update: bool,
    /// Take all of its extensions without asking
    #[arg(long)]
    all: bool,
    /// Remove an installed package
    #[arg(long, conflicts_with_all = ["update", "all"])]
    uninstall: bool,
}

pub async fn run(args: Args, launch: Launch) -> Result<()> {
    let store = store(args.in_project, &launch)?;
    let (target, revision) = match args.target.rsplit_once('#') {
        Some((target, revision)) => (target, Some(revision)),
        None => (args.target.as_str(), None),
    };
    let url = absolute_address(target, &launch)?;
    let folder = store.folder_for(&url)?;
    let name = folder.file_name().unwrap_or_default().display();
    let old = Package::read(folder.clone());
    let is_address = target.contains(['/', ':']);
    if let Some(old) = old.as_ref().ok().filter(|_| is_address) {
        let known = &old.record.url;
        ensure!(
            *known == url,
            "{name} is installed from {known}; `kit install --uninstall {name}`"
        );
    }
    ensure!(
        folder.exists() || !(args.update || args.uninstall),
        "{name} is not installed; `kit extensions list` shows what is, and -l means the project's"
    );
    if args.uninstall {
        store.remove(&folder)?;
        return Ok(print(format!("Removed {name}."))?);
    }
    ensure!(args.update || !folder.exists(), "{name} is already installed; -u updates it");
    let old = if args.update { Some(old?.record) } else { None };

    let url = old.as_ref().map_or(&url, |old| &old.url);
    let revision = revision.or_else(|| old.as_ref()?.revision.as_deref());
    let mut staged = store.fetch(url, revision, &launch.env).await?;
    let offered = staged.package.offered_names();
    ensure!(!offered.is_empty(), "{url} has no .lua file, in extensions/ or at its top");
    let chosen = match &old {
        _ if args.all => offered,
        Some(old) => offered.into_iter().filter(|it| old.extensions.contains(it)).collect(),
        None => choose(offered)?,
    };
    ensure!(!chosen.is_empty(), "none of its extensions is chosen; --all takes them all");
    let names = chosen.join(", ");
    staged.package.record.extensions = chosen;
    staged.install(&folder).context("nothing was changed")?;
    print(format!(
        "Installed {names} from {}\n  in {}",
        staged.package.origin(),
        folder.display()
    ))?;
    Ok(print("Extensions run with your rights. A new session or /reload-ext loads them.")?)
}

fn store(in_project: bool, launch: &Launch) -> Result<PackageStore> {
    if !in_project {
        return Ok(PackageStore::of_user(&launch.env));
    }
    let root = project_of(&launch.dir, &launch.env);
    ensure!(root != launch.env.home(), "your home folder is not a project; leave out -l");
    Ok(PackageStore::of_project(&root))
}

/// Turns a relative path or a bare `host/repository` into an address that works from any folder.
fn absolute_address(target: &str, launch: &Launch) -> Result<String> {
    if let Ok(url) = url::Url::parse(target) {
        let has_secret = url.password().is_some()
            || url.scheme().starts_with("http") && !url.username().is_empty();
        ensure!(!has_secret, "the address is recorded, so let git's credential helper sign in");
        return Ok(target.into());
    }
    if let Ok(folder) = launch.env.absolute(target, &launch.dir).canonicalize() {
        return Ok(folder.display().to_string());
    }
    let is_host =
        |first: &str| first.contains('.') && !first.starts_with('.') && !first.contains(':');
    let lacks_scheme = target.split_once('/').is_some_and(|(first, _)| is_host(first));
    Ok(if lacks_scheme { format!("https://{target}") } else { target.into() })
}

fn choose(offered: Vec<String>) -> Result<Vec<String>> {
    if offered.len() == 1 {
        return Ok(offered);
    }
    let labels: Vec<_> = offered.iter().map(|name| text::one_line(name, 80)).collect();
    ensure!(is_attended(), "it has {}; choose in a terminal, or give --all", labels.join(", "));
    let mut chosen = Vec::new();
    for (name, label) in offered.into_iter().zip(labels) {
        if confirm(&format!("Install {label}?"))? {
            chosen.push(name);
        }
    }
    Ok(chosen)
}

//! `kit update`. Whatever installed kit does the work, and replaces the program only at the end.

mod origin;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
pub(super) use origin::Origin;
use origin::{CargoInstall, Release, Source};
use serde::Deserialize;

use super::programs;
use crate::base::http::Network;
use crate::base::{Environment, text};
use crate::client::console::print;
use crate::config::Config;
use crate::daemon::program::{VERSION, is_newer};
use crate::github::Api;
use crate::protocol::Launch;
use crate::workspace::process::Program;

#[derive(clap::Args)]
pub struct Args {
    /// Change nothing, and exit 1 if there is an update
    #[arg(long)]
    check: bool,
}

enum UpdateStatus {
    Current,
    /// Holds the name of the newer release or commit.
    Behind(String),
    /// Holds the tag or commit that the user chose to install.
    Pinned(String),
    /// The source is a folder or a registry, which kit cannot compare itself with.
    Unknown,
}

pub async fn run(args: Args, launch: Launch) -> Result<ExitCode> {
    let env = &launch.env;
    let Some(origin) = Origin::of_this_program(env)? else {
        let unknown = "neither cargo nor kit's installer put this kit here; \
                       update it the way that you installed it";
        return if args.check { done(unknown) } else { bail!(unknown) };
    };
    let this = format!("kit {VERSION}, {origin},");
    match origin.update_status(&launch).await? {
        UpdateStatus::Current => return done(&format!("{this} is up to date.")),
        UpdateStatus::Pinned(to) => {
            return done(&format!("{this} is pinned to {to}. To move on, install it again."));
        }
        UpdateStatus::Unknown if args.check => {
            return done(&format!("{this} cannot be checked. `kit update` builds it again."));
        }
        UpdateStatus::Behind(newer) if args.check => {
            print(format!("{this} can be updated to {newer}. Run `kit update`."))?;
            return Ok(ExitCode::FAILURE);
        }
        UpdateStatus::Behind(_) | UpdateStatus::Unknown => {}
    }
    let argv = match &origin {
        Origin::Cargo(install) => install.command(),
        Origin::Release(release) => vec![release.updater.display().to_string()],
    };
    // It runs in `/`, so that the current project's toolchain file and cargo config do not apply.
    let installer = Program { argv, cwd: Some("/".into()), ..Program::default() };
    programs::show(installer, env).await.context("kit was not updated")?;
    done("kit is updated. Sessions and daemons that are running keep the old version.")
}

fn done(message: &str) -> Result<ExitCode> {
    print(message)?;
    Ok(ExitCode::SUCCESS)
}

impl Origin {
    /// The name of a newer release or commit, if one is known.
    pub async fn available_update(&self, launch: &Launch) -> Result<Option<String>> {
        let UpdateStatus::Behind(newer) = self.update_status(launch).await? else {
            return Ok(None);
        };
        Ok(Some(newer))
    }

    async fn update_status(&self, launch: &Launch) -> Result<UpdateStatus> {
        match self {
            Self::Cargo(install) => install.update_status(&launch.env).await,
            Self::Release(release) => release.update_status(launch).await,
        }
    }
}

impl CargoInstall {
    async fn update_status(&self, env: &Environment) -> Result<UpdateStatus> {
        let Source::Git { url, reference, commit } = &self.source else {
            return Ok(UpdateStatus::Unknown);
        };
        let followed = match reference {
            None => "HEAD".into(),
            Some((kind, name)) if kind == "branch" => format!("refs/heads/{name}"),
            Some((_, name)) => return Ok(UpdateStatus::Pinned(name.clone())),
        };
        let argv = ["git", "ls-remote", "--", url.as_str(), &followed].map(String::from).into();
        let git = Program { argv, cwd: Some("/".into()), ..Program::default() };
        let listed = programs::output(git, env, &[]).await.context("cannot look for an update")?;
        let listed = String::from_utf8_lossy(&listed);
        let tip = listed.lines().find_map(|line| line.strip_suffix(&format!("\t{followed}")));
        Ok(match tip.with_context(|| format!("the source no longer has {followed}"))? {
            tip if tip == commit => UpdateStatus::Current,
            tip => UpdateStatus::Behind(format!("commit {}", text::head(tip, 10))),
        })
    }

    fn command(&self) -> Vec<String> {
        let mut argv = Vec::from(["cargo", "install", "--locked"].map(String::from));
        argv.push(format!("--root={}", self.root.display()));
        match &self.source {
            Source::Git { url, reference, .. } => {
                argv.push(format!("--git={url}"));
                argv.extend(reference.iter().map(|(kind, name)| format!("--{kind}={name}")));
            }
            Source::Folder(path) => argv.push(format!("--path={}", path.display())),
            Source::Registry(index) => argv.push(format!("--index={index}")),
        }
        let options = &self.options;
        argv.extend(options.features.iter().map(|feature| format!("--features={feature}")));
        argv.extend(options.all_features.then(|| "--all-features".into()));
        argv.extend(options.no_default_features.then(|| "--no-default-features".into()));
        argv.extend(options.profile.iter().map(|profile| format!("--profile={profile}")));
        argv.push("kit".into());
        argv
    }
}

impl Release {
    async fn update_status(&self, launch: &Launch) -> Result<UpdateStatus> {
        #[derive(Deserialize)]
        struct Latest {
            tag_name: String,
        }
        // A broken config must not stand in the way of an update.
        let plain = |_| Network { env: launch.env.clone(), ..Network::default() };
        let network = Config::load(launch).map_or_else(plain, |config| config.network());
        let api = Api::new(&network, &self.repository, None)?;
        let latest = api.get(&["releases", "latest"].map(String::from)).await;
        let Latest { tag_name } = latest.context("cannot look for an update")?;
        Ok(if is_newer(&tag_name) { UpdateStatus::Behind(tag_name) } else { UpdateStatus::Current })
    }
}

//! `kit github install`: writes the workflow that answers `/kit` comments.

use std::fs;

use anyhow::{Context, Result, ensure};
use url::Url;

use crate::base::files::project_root;
use crate::cli::programs;
use crate::cli::project::user_models;
use crate::cli::terminal::{confirm, is_attended};
use crate::cli::update::Origin;
use crate::client::console::print;
use crate::model::providers::Models;
use crate::protocol::Launch;
use crate::workspace::process::Program;

const WORKFLOW: &str = ".github/workflows/kit.yml";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Replace the workflow if there is one
    #[arg(long)]
    force: bool,
    /// Do not offer to store the model's key as a secret, with gh
    #[arg(long)]
    no_secret: bool,
    /// Where the runner gets kit; end it with #TAG or #COMMIT to pin one [default: where this kit came from]
    #[arg(long, value_name = "GIT-URL")]
    source: Option<String>,
}

pub async fn run(args: Args, launch: Launch) -> Result<()> {
    let root = project_root(&launch.dir);
    ensure!(root.join(".git").exists(), "this folder is not in a git repository");
    let path = root.join(WORKFLOW);
    ensure!(args.force || !path.exists(), "{WORKFLOW} already exists; --force replaces it");

    let (source, revision) = source(args.source, &launch)?;
    let models = user_models(&launch)?;
    let (model, secret) = choose_model(&models, &launch)?;
    let mut workflow = include_str!("workflow.yml").to_owned();
    for (placeholder, value) in
        [("SOURCE", &source), ("REVISION", &revision), ("MODEL", &model), ("SECRET", &secret)]
    {
        // Anything else could be read as YAML, or as one of the workflow's expressions.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/:._-+~%@".contains(c);
        ensure!(value.chars().all(is_plain), "{value:?} cannot be written into a workflow");
        workflow = workflow.replace(&format!("@{placeholder}@"), value);
    }
    let old = fs::read(&path).ok();
    crate::cli::setup::save(&path, old.as_deref(), workflow.as_bytes())?;

    print(format!("Wrote {WORKFLOW}, which uses {model}."))?;
    let is_stored = !args.no_secret && offer_to_store(&secret, &launch).await?;
    print("Next:")?;
    if !is_stored {
        print(format!("  - Store the model's key: gh secret set {secret}"))?;
    }
    print("  - In Settings > Actions > General, let workflows create pull requests.")?;
    print("  - Push the workflow to the default branch, and comment `/kit REQUEST` on an issue.")?;
    Ok(())
}

/// The git address that the runner builds kit from, and the commit or tag.
fn source(given: Option<String>, launch: &Launch) -> Result<(String, String)> {
    const NEEDED: &str = "give --source with the https address of a git repository that holds kit";
    let written = match given {
        Some(given) => given,
        None => Origin::of_this_program(&launch.env)?
            .and_then(|origin| origin.git_source())
            .with_context(|| format!("this kit was not installed from an address; {NEEDED}"))?,
    };
    let url = Url::parse(&written).ok().filter(|url| url.scheme() == "https");
    let mut url = url.with_context(|| format!("a runner cannot fetch {written}; {NEEDED}"))?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "the source's address holds a sign-in, which does not belong in a workflow; {NEEDED}"
    );
    let revision = url.fragment().filter(|it| !it.is_empty()).unwrap_or("HEAD").to_owned();
    url.set_fragment(None);
    Ok((url.into(), revision))
}

/// The workflow's model, and the name of the variable that holds its key.
fn choose_model(models: &Models, launch: &Launch) -> Result<(String, String)> {
    let preferred = models.preferred().or_else(|| models.default_model("anthropic"));
    let mut id = preferred.context("name a model with --model")?;
    if !launch.flags.contains_key("model") && is_attended() {
        id = dialoguer::Input::new().with_prompt("Model").default(id).interact_text()?;
    }
    let info = models.describe(&id)?;
    let variables = models.accounts().status(&info.provider).map(|status| status.variables);
    // GitHub does not let a secret's name start with `GITHUB_`.
    let variable = variables.into_iter().flatten().find(|name| !name.starts_with("GITHUB_"));
    let variable = variable.with_context(|| {
        format!("a runner cannot be given a key to {id}; name a hosted model with --model")
    })?;
    Ok((id.trim().into(), variable))
}

/// Offers to store the key as a secret of the repository, and returns whether it was stored.
async fn offer_to_store(secret: &str, launch: &Launch) -> Result<bool> {
    let has_gh = programs::is_installed("gh", launch);
    let Some(key) = launch.env.get(secret).filter(|_| has_gh && is_attended()) else {
        return Ok(false);
    };
    if !confirm(&format!("Store your {secret} as a secret of this repository?"))? {
        return Ok(false);
    }
    let argv = ["gh", "secret", "set", secret].map(String::from).into();
    let gh = Program { argv, cwd: Some(launch.dir.clone()), ..Program::default() };
    let stored = programs::output(gh, &launch.env, key.as_bytes()).await;
    if let Err(error) = &stored {
        print(format!("The secret was not stored: {error:#}"))?;
    }
    Ok(stored.is_ok())
}

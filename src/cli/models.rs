//! `kit models`: lists models and their providers.

use std::io;

use anyhow::{Result, ensure};

use super::project::user_models;
use super::terminal::print_table;
use crate::client::console::say;
use crate::model::ModelInfo;
use crate::model::providers::Models;
use crate::protocol::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// List this provider's models, whether or not you have a key to it
    provider: Option<String>,
    /// List every provider, with those that kit cannot reach
    #[arg(long, conflicts_with = "provider")]
    all: bool,
}

pub async fn run(args: Args, launch: Launch) -> Result<()> {
    let models = user_models(&launch)?;
    match args.provider {
        _ if args.all => list_providers(&models)?,
        Some(provider) => {
            let listed = models.offered_by(&provider).await?;
            ensure!(!listed.is_empty(), "kit found no models of `{provider}` that call tools");
            list_models(&listed)?;
        }
        None => {
            let mut listed = models.usable();
            for found in models.discover().await {
                listed.retain(|known| known.id() != found.id());
                listed.push(found);
            }
            if listed.is_empty() {
                list_providers(&models)?;
                say("\nNo provider is connected yet: run `kit auth login`.");
            } else {
                list_models(&listed)?;
                say("\nThese are ready to use. `kit models --all` lists every provider.");
            }
        }
    }
    Ok(())
}

fn list_models(models: &[ModelInfo]) -> io::Result<()> {
    let row = |model: &ModelInfo| {
        let price = model.prices.first().map(|it| format!("{} / {}", it.input, it.output));
        let media = [
            (model.takes_images, "images"),
            (model.takes_pdf, "pdf"),
            (model.takes_audio, "audio"),
        ];
        let media: Vec<_> = media.iter().filter(|(takes, _)| *takes).map(|(_, it)| *it).collect();
        [
            model.id(),
            format!("{}k", model.context / 1000),
            price.unwrap_or_default(),
            media.join(","),
            model.thinking_levels.join(","),
        ]
    };
    print_table(["MODEL", "CONTEXT", "$/M IN / OUT", "TAKES", "THINKING"], models.iter().map(row))
}

fn list_providers(models: &Models) -> io::Result<()> {
    let supported = models.accounts().providers().into_iter().map(|provider| {
        let state = if provider.key.is_some() { "connected" } else { "" };
        let variable = provider.variables.into_iter().next().unwrap_or_default();
        [provider.id, provider.name, variable, state.into()]
    });
    let unsupported = models.accounts().unsupported_providers().into_iter();
    let unsupported = unsupported.map(|(id, name)| [id, name, "", "not supported"].map(Into::into));
    print_table(["PROVIDER", "NAME", "KEY VARIABLE", "STATE"], supported.chain(unsupported))
}

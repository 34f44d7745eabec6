//! All that a session reads from disk or starts: rules, instructions, hooks, extensions and MCP
//! servers. It loads after the session has opened, so that opening is instant.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;

use super::extensions::ExtensionHost;
use super::project::Project;
use super::{LiveUpdate, commands};
use crate::config::Config;
use crate::customize::extensions::Extensions;
use crate::customize::{AgentProfile, Customizations};
use crate::mcp::{self, Mcp};
use crate::model::providers::Models;
use crate::policy::Policy;
use crate::policy::trust::{Inspection, Trust};
use crate::workspace::files;

pub struct Setup {
    pub config: Arc<Config>,
    pub models: Arc<Models>,
    pub policy: Arc<Policy>,
    pub custom: Customizations,
    pub extensions: Extensions,
    pub mcp: Mcp,
    /// The project's own files, as they were when they were trusted and loaded.
    pub trusted: Option<Inspection>,
    /// The project's own files, if they were not loaded and the user has yet to be asked.
    pub unasked: Mutex<Option<Inspection>>,
}

/// The part of loading that blocks on the disk.
struct FromDisk {
    config: Arc<Config>,
    trust: Trust,
    custom: Customizations,
    /// What was done about writes that a crash had cut short.
    recovered: Vec<String>,
}

impl Setup {
    /// `config` is the user's own. `trusted` is what the user has just said yes to.
    #[tracing::instrument(name = "setup", level = "debug", skip_all)]
    pub async fn load(
        project: &Project,
        config: Arc<Config>,
        trusted: Option<Inspection>,
    ) -> Result<Self> {
        let cwd = project.params.cwd.clone();
        let FromDisk { config, trust, custom, recovered } =
            tokio::task::spawn_blocking(move || FromDisk::read(&cwd, config, trusted)).await??;
        let policy = Arc::new(Policy::new(project.workspace.clone(), &config)?);
        let models = Arc::new(Models::new(config.clone()));
        let secrets = models.secrets();
        project.processes.configure(&config.settings, &secrets.variables);
        project.conversation.journal().redact(&secrets.values);

        let host = ExtensionHost::new(project, &project.conversation, None);
        let spawn = |program| project.processes.spawn(program);
        let (extensions, failures) =
            Extensions::start(&custom.extensions, &spawn, &host, &commands::reserved_names()).await;
        // Without a user to read the warning, a guard that failed to load would guard nothing.
        if project.is_unattended() && extensions.lacks_guard_among(&custom.extensions) {
            bail!("{}", failures.join("\n"));
        }
        for warning in
            [&recovered, &config.warnings, &custom.warnings, &failures].into_iter().flatten()
        {
            project.conversation.warn(warning);
        }

        let mcp = start_mcp(project, &config, trust.trusted_root());
        let (trusted, unasked) = match trust {
            Trust::NotNeeded => (None, None),
            Trust::Granted(inspection) => (Some(inspection), None),
            Trust::Missing(inspection) => (None, Some(inspection)),
        };
        let unasked = Mutex::new(unasked);
        Ok(Self { config, models, policy, custom, extensions, mcp, trusted, unasked })
    }

    pub fn agent_named(&self, name: &str) -> Result<&AgentProfile> {
        let agents = &self.custom.agents;
        agents.iter().find(|agent| agent.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
            anyhow!("there is no agent named {name:?}; the agents are {}", names.join(", "))
        })
    }
}

impl FromDisk {
    fn read(cwd: &Path, config: Arc<Config>, trusted: Option<Inspection>) -> Result<Self> {
        let trust = match trusted {
            Some(inspection) => Trust::Granted(inspection),
            None => Trust::resolve(cwd, &config.env, &config.settings)?,
        };
        let root = trust.trusted_root();
        let config = config.with_project(root)?;
        let custom = Customizations::load(&config, cwd, root, &commands::reserved_names())?;
        Ok(Self { recovered: files::recover(&config.env), config, trust, custom })
    }
}

fn start_mcp(project: &Project, config: &Config, trusted_project: Option<&Path>) -> Mcp {
    let conversation = project.conversation.clone();
    let frontend = conversation.frontend.clone();
    let (processes, host) = (project.processes.clone(), conversation.clone());
    let context = mcp::ClientContext {
        spawn: Box::new(move |program| processes.spawn(program)),
        network: config.network(),
        host: Some(host),
        warn: Arc::new(move |text| conversation.warn(&text)),
        commands_changed: Arc::new(move || frontend.update(LiveUpdate::CommandsChanged)),
    };
    let from_client = &project.params.mcp_servers;
    let entries = mcp::entries(config, trusted_project, from_client, &*context.warn);
    Mcp::start(entries, context, project.workspace.storage.clone())
}

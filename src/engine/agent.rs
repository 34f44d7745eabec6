//! One model at work on one conversation: a session's main agent, or one of its subagents.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::Result;

use super::conversation::Conversation;
use super::model_selection::ModelSelection;
use super::project::Project;
use super::setup::Setup;
use crate::customize::AgentProfile;
use crate::journal::Choices;
use crate::workspace::files::Files;

pub struct Agent {
    pub project: Arc<Project>,
    pub conversation: Arc<Conversation>,
    pub model: ModelSelection,
    /// Each agent has its own, because it tracks which files this model has seen.
    pub files: Arc<Files>,
    /// What it runs as, if it is a subagent.
    pub subagent: Option<AgentProfile>,
    /// The hooks have been told that the session has started.
    pub has_started: AtomicBool,
    rejections: AtomicU64,
}

impl Agent {
    pub fn main(project: Arc<Project>) -> Self {
        Self::new(project.clone(), project.conversation.clone(), project.choices(), None)
    }

    pub fn subagent(
        project: Arc<Project>,
        conversation: Conversation,
        profile: AgentProfile,
    ) -> Self {
        let choices = conversation.journal().entries().choices().clone();
        Self::new(project, Arc::new(conversation), choices, Some(profile))
    }

    fn new(
        project: Arc<Project>,
        conversation: Arc<Conversation>,
        choices: Choices,
        subagent: Option<AgentProfile>,
    ) -> Self {
        Self {
            model: ModelSelection::new(project.clone(), conversation.clone(), choices),
            files: Arc::new(Files::new(project.workspace.clone())),
            project,
            conversation,
            subagent,
            has_started: AtomicBool::new(false),
            rejections: AtomicU64::new(0),
        }
    }

    /// How many questions about its calls, or its subagents', have got no yes.
    pub fn rejections(&self) -> u64 {
        self.rejections.load(Ordering::Relaxed)
    }

    pub fn add_rejections(&self, count: u64) {
        self.rejections.fetch_add(count, Ordering::Relaxed);
    }

    /// The named agent that it runs as, if any.
    pub fn profile(&self, setup: &Setup) -> Result<Option<AgentProfile>> {
        match &self.subagent {
            Some(profile) => Ok(Some(profile.clone())),
            None => self.project.main_profile(setup),
        }
    }
}

//! Work that surrounds every call. The hooks are a stage too, in `engine/hooks.rs`.

use std::sync::Arc;

use async_trait::async_trait;

use super::ActiveCall;
use crate::base::text;
use crate::engine::agent::Agent;
use crate::engine::attachments::describe_images;
use crate::engine::setup::Setup;
use crate::engine::window::bytes_in;
use crate::engine::window::view::View;
use crate::model::Part;
use crate::policy::Access;
use crate::tools::Output;

#[async_trait]
pub trait Stage: Send + Sync {
    /// Runs before the policy judges the call, and may rewrite or refuse it.
    async fn before(&self, _call: &mut ActiveCall) {}

    /// Runs after a call that ran, unless the turn was cancelled, and may change its output.
    async fn after(&self, call: &ActiveCall, output: &mut Output);
}

/// Gives the model the instructions of each folder that a call has read or changed a file in.
pub struct FolderInstructions {
    pub agent: Arc<Agent>,
    pub setup: Arc<Setup>,
}

#[async_trait]
impl Stage for FolderInstructions {
    async fn after(&self, call: &ActiveCall, output: &mut Output) {
        if output.failed {
            return;
        }
        for path in call.accesses.iter().filter_map(Access::path) {
            for instructions in self.setup.custom.instructions_for(path) {
                self.post(instructions);
            }
        }
    }
}

impl FolderInstructions {
    fn post(&self, instructions: String) {
        let conversation = &self.agent.conversation;
        let window = self.agent.model.ready().map_or(u64::MAX, |model| model.info.context);
        if instructions.len() > bytes_in(window / 4) {
            let start = text::one_line(&instructions, 120);
            return conversation.warn(&format!(
                "These instructions are too long for this model, and are left out: {start}"
            ));
        }
        let part = Part::Text(instructions);
        if !View::of(conversation.journal().entries()).has_note(&part) {
            conversation.inbox.post_pinned(part);
        }
    }
}

/// Puts the images of a result into words, for a model that cannot see.
pub struct ImageDescriptions(pub Arc<Agent>);

#[async_trait]
impl Stage for ImageDescriptions {
    async fn after(&self, _: &ActiveCall, output: &mut Output) {
        describe_images(&self.0, &mut output.parts).await;
    }
}

//! The engine: sessions, and the loop that runs their turns. It knows no wire, ACP type or screen.
//!
//! [`Session`] is all that the server sees. A prompt's way through it starts in
//! `session/prompt.rs`, and the loop is in `turn/mod.rs`.

mod agent;
mod attachments;
mod choices;
mod commands;
mod conversation;
mod extensions;
mod frontend;
mod gate;
mod hooks;
mod inbox;
mod input;
mod model_selection;
mod navigation;
mod plan;
mod project;
mod questions;
mod request;
mod runner;
mod session;
mod setup;
mod subagents;
mod title;
mod tool_host;
mod tool_set;
mod trust;
mod turn;
mod window;

pub use choices::{Choice, ModelOptions, Options};
pub use commands::{CommandListing, reserved_names as reserved_commands};
pub use frontend::{Answer, AnswerKind, ClientId, LiveUpdate, Question};
pub use input::{Input, Piece};
pub use navigation::{fork, tree};
pub use session::{PromptOutcome, Sender, Session, SessionParams, Subscriber};
pub use turn::StopReason;

/// The request itself was wrong, as against something going wrong with it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

//! The engine: a session, and the loop that runs its turns. It knows no wire, ACP type or screen.

mod attachments;
mod clearance;
mod compaction;
mod extensions;
mod frontend;
mod gate;
mod history;
mod host;
mod input;
mod navigation;
mod prefix;
mod project;
mod questions;
mod repetition;
mod request;
mod selection;
mod session;
mod subagents;
mod submission;
mod turn;

pub use extensions::Commanded;
pub use frontend::*;
pub use input::{Input, Piece, shell_command};
pub use navigation::{Destination, excerpt};
pub use project::{Opening, Project, Setup};
pub use session::Session;
pub use turn::{Stop, Turn};

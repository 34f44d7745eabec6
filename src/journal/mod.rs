//! The append-only record of a session. Model requests and client replay are two views of it.

mod card;
mod event;

pub use card::*;
pub use event::*;

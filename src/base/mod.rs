//! Plumbing that every layer shares. It knows nothing of agents.

pub mod callback;
mod environment;
pub mod files;
pub mod http;
pub mod text;

pub use environment::Environment;

//! Plumbing that every layer shares. It knows nothing of agents.

pub mod callback;
pub mod diff;
mod environment;
pub mod files;
pub mod http;
pub mod json;
mod mask;
pub mod text;

#[cfg(test)]
mod tests;

pub use environment::Environment;
pub use mask::Mask;

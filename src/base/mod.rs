//! Plumbing that every layer shares. It knows nothing of agents.

pub mod callback;
pub mod diff;
mod environment;
pub mod files;
pub mod http;
pub mod json;
mod keyed_locks;
mod mask;
pub mod text;

#[cfg(test)]
mod tests;

pub use environment::Environment;
pub use keyed_locks::KeyedLocks;
pub use mask::Mask;

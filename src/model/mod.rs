//! Language models: what is said to them, how they are reached, and which one to use.
//!
//! [`providers::Models`] resolves a model's id to a [`Model`], with its address, key and options.
//! [`Model::complete`] sends it a [`Request`], in whichever protocol it speaks.

mod description;
pub mod media;
mod message;
pub mod providers;
mod request;
mod retry;
pub mod schema;
mod wires;

#[cfg(test)]
mod tests;

pub use description::*;
pub use message::*;
pub use request::*;

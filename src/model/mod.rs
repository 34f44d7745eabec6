//! Language models: what is said to them, how they are reached, and which one to use.

mod description;
mod exchange;
pub mod media;
mod message;
pub mod providers;
pub mod schema;
mod wires;

pub use description::*;
pub use exchange::*;
pub use message::*;

mod agents;
mod appearance;
mod composer;
mod input;
mod lifecycle;
mod pickers;
mod questions;
pub mod terminal;
mod transcript;

mod agents;
mod appearance;
mod composer;
mod lifecycle;
mod pickers;
mod questions;
mod rendering;
pub mod terminal;
mod transcript;

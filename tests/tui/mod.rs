mod agents;
mod appearance;
mod composer;
mod lifecycle;
mod pickers;
mod questions;
mod terminal;
mod transcript;

mod commands;
mod generated;
mod layers;
mod properties;

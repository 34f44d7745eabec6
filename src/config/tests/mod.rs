mod generated;
mod layers;
mod properties;

mod fetch;
mod modes;
mod rules;
mod side_doors;
mod trust;

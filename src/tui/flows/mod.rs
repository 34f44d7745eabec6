//! Exchanges with the user that take several steps, each written as one async function.

pub mod accounts;
pub mod branches;
pub mod choices;
pub mod daemons;
pub mod elicitation;
pub mod paths;
pub mod permission;
pub mod sessions;
pub mod subagents;

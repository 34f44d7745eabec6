//! The README and docs/: their examples work, their links lead somewhere, and what is generated is
//! current.

mod commands;
mod files;
mod links;
#[cfg(feature = "remote")]
mod shell;

use conformance::testing::manual::*;
use conformance::testing::repository;
use pulldown_cmark::{Event, Tag};

use crate::support::*;

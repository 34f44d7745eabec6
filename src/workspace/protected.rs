//! The places that tools and sandboxed commands must leave alone.

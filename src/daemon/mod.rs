//! The same ACP server, for sessions that outlive their window.

//! The loopback page that a browser sign-in returns to.

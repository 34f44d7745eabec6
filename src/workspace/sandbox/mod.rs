//! Confining commands.

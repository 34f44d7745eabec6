//! The front end that answers `/kit` comments on GitHub.

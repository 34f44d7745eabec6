//! Sessions on other machines, over iroh. iroh proves the host's identity, and this module decides
//! which clients may connect. Nothing touches the network until the user pairs.

mod client;
mod code;
mod host;
mod link;
mod pairing;
mod state;

#[cfg(test)]
mod tests;

pub use client::{connect, pair};
pub use host::Host;
pub use pairing::Pairing;
pub(super) use pairing::register;
pub use state::{Client, clients, fingerprint, forget, hosts, own_fingerprint, revoke};

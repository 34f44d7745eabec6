//! Sessions on other machines, over iroh. iroh proves who the host is; who may come in is decided
//! here. Nothing touches the network until the user pairs.

mod client;
mod code;
mod host;
mod link;
mod pairing;
mod records;

#[cfg(test)]
mod tests;

pub use client::{connect, pair};
pub use host::Host;
pub use pairing::Pairing;
pub(super) use pairing::register;
pub use records::{Client, clients, fingerprint, forget, hosts, own_fingerprint, revoke};

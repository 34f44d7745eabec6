//! What differs among operating systems.
//!
//! This is the lowest layer, and imports nothing else of kit's. Each item is named for its purpose,
//! so that another system can be served here without a change to the callers. The only other code
//! that calls the system directly is the sandbox and the launcher, in `workspace`.

pub mod files;
pub mod process;
pub mod socket;
mod staged_file;
pub mod stdio;
mod stop_signal;
pub mod system;
pub mod terminal;

pub use staged_file::StagedFile;
pub use stop_signal::StopSignal;

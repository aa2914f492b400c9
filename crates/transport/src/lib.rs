//! Streaming to and from object stores and volumes, in bounded memory.

pub mod blob;
mod directory;
mod endpoint;
mod error;
mod folder;
mod parts;
mod roots;
pub mod s3;
mod store;
mod stream;
pub mod volume;

pub use error::{Error, Result, describe};
pub use folder::{Entry, Files, Folder};
pub use stream::{Destination, Download, Upload};

/// An empty one counts as unset.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok();
    value.filter(|value| !value.trim().is_empty())
}

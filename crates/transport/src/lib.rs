//! Streaming to and from S3 and volumes, in bounded memory.

mod directory;
mod error;
mod folder;
pub mod s3;
mod stream;
pub mod volume;

pub use error::{Error, Result, describe};
pub use folder::{Entry, Files, Folder};
pub use stream::{Destination, Download, Upload};

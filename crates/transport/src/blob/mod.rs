//! Objects in Google Cloud Storage and Azure Blob Storage, through `object_store`.

mod azure;
mod client;
mod explain;
mod google;
mod prefix;
mod upload;

pub use azure::{Azure, AzureCredentials};
pub use google::Google;
pub use prefix::Download;
pub use upload::{Destination, Upload};

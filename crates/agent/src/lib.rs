//! The programs that run beside etcd: the snapshot Job and the restore's init containers.
//! They have no Kubernetes client: the environment instructs them, and they answer with a
//! [`backup::Report`].

mod install;
mod integrity;
mod outcome;
mod restore;
mod settings;
mod snapshot;
mod stop;
mod store;

pub use install::{InstallToolsArgs, install_tools};
pub use restore::{RestoreArgs, restore};
pub use snapshot::{SnapshotArgs, snapshot};

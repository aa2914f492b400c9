//! The programs that run beside etcd: the snapshot Job, the change log, the restore's init
//! containers, the drill and the inspection of a volume. They have no Kubernetes client: the
//! environment instructs them, and they answer with a [`backup::Report`].

// The futures of a standby nest deeper than the compiler follows by default.
#![recursion_limit = "256"]

mod catalog;
mod change_log;
mod checksum;
mod clouds;
mod codec;
mod idle;
mod inspect;
mod install;
mod integrity;
mod listen;
mod options;
mod outcome;
mod prune;
mod restore;
mod settings;
mod snapshot;
mod stop;
mod store;
mod survey;

pub use change_log::{ChangeLogArgs, change_log};
pub use idle::{IdleArgs, idle};
pub use inspect::{InspectVolumeArgs, inspect_volume};
pub use install::{InstallToolsArgs, install_tools};
pub use restore::{
    DiffArgs, DrillArgs, KeyLogArgs, RestoreArgs, UndoArgs, diff, drill, key_log, restore, undo,
};
pub use snapshot::{SnapshotArgs, snapshot};
pub use survey::{SurveyArgs, survey};

//! The programs that run beside etcd: the snapshot Job, the change log, the restore's init
//! containers, the drill and the inspection of a volume. They have no Kubernetes client: the
//! environment instructs them, and they answer with a [`backup::Report`].

mod catalog;
mod change_log;
mod checksum;
mod clouds;
mod codec;
mod idle;
mod inspect;
mod install;
mod integrity;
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
pub use restore::{DrillArgs, RestoreArgs, drill, restore};
pub use snapshot::{SnapshotArgs, snapshot};
pub use survey::{SurveyArgs, survey};

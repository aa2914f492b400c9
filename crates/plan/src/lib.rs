//! Every decision about a cluster, as a pure function from what was observed to what to do.
//! No I/O and no clock: time and fresh names are inputs.
//!
//! Data goes one way, and a folder imports only from those before it: `input`, `output`, `facts`,
//! `assess`, `gate`, `steps`, `converge`, `report`. docs/architecture.md says what each does.

mod assess;
mod converge;
mod decide;
mod facts;
mod gate;
mod input;
mod jobs;
pub mod key_restore;
mod output;
mod report;
mod request;
pub mod snapshot;
mod steps;

pub use assess::fit::asks_for_more;
pub use assess::space::asked_quota;
pub use backup::Following;
pub use decide::{Plan, of_failed_observation, plan};
pub use facts::consent;
pub use facts::login::credentials;
pub use facts::reach::outside;
pub use facts::sources::{
    certificate_names, inherited_services, secret_names, user_secret_names, uses_cert_manager,
};
pub use facts::{Credentials, Outside};
pub use gate::{Disruption, Disruptive};
pub use input::drain::is_draining;
pub use input::nodes::selects;
pub use input::quota::fits_in_place_of;
pub use input::roles::add_grant;
pub use input::secret::pair_entries;
pub use input::{
    Accounts, AgentView, Amounts, CertificateView, Comparison, Content, Counted, Defragmentation,
    Disk, Endpoint, Entries, Entry, Failure, Grants, Handshake, Hash, InheritedPod, KeyHistory,
    Kind, Lockout, MemberListAges, MemberMetrics, MemberView, Meta, Migration, NodeView, Nodes,
    Objects, Observed, OutsideView, PodView, Port, Probe, Role, Seal, SecretView, SnapshotView,
    Task, TerminationMessage, Trouble, Trust, Undecodable, VolumeView, VoterReading,
};
pub use output::{
    AccountChange, Action, Call, Chain, Compare, Discard, Draft, Edit, Event, Flush, Fresh,
    HandshakeRequest, Next, Object, ReadVoters, Target, Wait, patch,
};
pub use pod::tokens::KEY as TOKEN_KEY;
pub use pod::{ETCD_CONTAINER, Images, Site, StartTasks};
pub use report::progress::WORKING_TOWARDS;
pub use report::unseen::of_undecodable;
pub use request::Request;

//! Every reason for which a Pod is deleted with no permit from the gate.

/// Completes "Deleted Pod x: ".
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Discard {
    #[strum(to_string = "the cluster is paused")]
    Paused,
    #[strum(to_string = "the cluster is being recovered")]
    Fenced,
    #[strum(to_string = "it has ended")]
    Ended,
    #[strum(to_string = "its list of peers is out of date")]
    OldPeers,
    #[strum(to_string = "its first start failed, and cannot be repeated in this Pod")]
    SealedTooSoon,
    #[strum(to_string = "it is down, and the spec has changed")]
    Outdated,
    #[strum(to_string = "it is down, and does not trust the only usable certificates")]
    Distrustful,
    #[strum(to_string = "it keeps failing, and only a Pod of this operator's says why")]
    Inherited,
    #[strum(to_string = "its etcd hangs")]
    Hung,
    #[strum(to_string = "its member has left the cluster")]
    Departed,
    #[strum(to_string = "the recovery that it worked for has ended")]
    SpentTask,
    #[strum(to_string = "its change log or drill is over, or is out of date")]
    Agent,
}

//! What status says about the database's size.

use api::Reason;

use crate::assess::space::{self, WARN_PERCENT};
use crate::assess::{Assessment, defrag_policy};
use crate::facts::Member;
use crate::input::Probe;
use crate::output::Verdict;

pub fn advice_when_full(cluster: &Assessment) -> String {
    let advice = match (
        space::defrag_would_be_enough(cluster),
        defrag_policy::is_automatic(cluster),
    ) {
        _ if space::fits(cluster) => "the alarm is being disarmed",
        (true, true) => {
            "a defragmentation is enough, and the operator sees to it (kubectl get etcddefrags)"
        }
        (true, false) => {
            "a defragmentation is enough, so create an EtcdDefrag with rule.all, or set spec.defrag.enabled"
        }
        (false, _) if space::may_compact(cluster) => {
            "the operator compacts its history, so if this lasts it is full of live keys: delete some, or raise spec.options.quotaBackendBytes"
        }
        (false, _) => {
            "raise spec.options.quotaBackendBytes or, if it is full of history, set spec.options.autoCompactionRetention; the operator then clears the alarm"
        }
    };
    format!("the database is full, and etcd refuses writes; {advice}")
}

/// The SpaceAvailable condition. None while no member answers.
pub fn verdict(cluster: &Assessment) -> Option<Verdict> {
    space::voters(cluster).next()?;
    let volume_is_filling = |(member, probe): (&Member, &Probe)| {
        space::room_on_volume(member)
            .is_some_and(|room| probe.database_bytes > room / 100 * WARN_PERCENT)
    };
    Some(if space::is_full(cluster) {
        Verdict(false, Reason::NoSpace, advice_when_full(cluster))
    } else if space::voters(cluster)
        .any(|(member, probe)| space::is_above(probe.database_bytes, WARN_PERCENT, member))
    {
        let advice = "the database is past 80% of its quota; if this lasts, raise spec.options.quotaBackendBytes, or keep less history with spec.options.autoCompactionRetention";
        Verdict(false, Reason::QuotaNearlyFull, advice.into())
    } else if space::voters(cluster).any(volume_is_filling) {
        let advice = "the database is past 80% of the room that etcd's log leaves on its volume, and a full disk stops etcd; raise spec.storage.size";
        Verdict(false, Reason::QuotaExceedsVolume, advice.into())
    } else {
        Verdict(
            true,
            Reason::WithinQuota,
            "the database is under 80% of its quota and of the room on its volume".into(),
        )
    })
}

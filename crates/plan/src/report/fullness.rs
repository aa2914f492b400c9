//! What status says about the database's size.

use api::Reason;

use crate::assess::{Assessment, defrag_policy, space};
use crate::output::Verdict;

const WARN_PERCENT: i64 = 80;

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
        (false, _) => {
            "raise spec.options.quotaBackendBytes or, if it is full of history, set spec.options.autoCompactionRetention; the operator then clears the alarm"
        }
    };
    format!("the database is full, and etcd refuses writes; {advice}")
}

/// The SpaceAvailable condition. None while no member answers.
pub fn verdict(cluster: &Assessment) -> Option<Verdict> {
    space::voters(cluster).next()?;
    let (quota, capacity) = (
        space::asked_quota(&cluster.spec.settings),
        space::capacity(&cluster.spec.settings)?,
    );
    Some(if space::is_full(cluster) {
        Verdict(false, Reason::NoSpace, advice_when_full(cluster))
    } else if space::voters(cluster)
        .any(|(member, probe)| space::is_above(probe.database_bytes, WARN_PERCENT, member))
    {
        let advice = "the database is past 80% of its quota; set spec.options.autoCompactionRetention, or raise spec.options.quotaBackendBytes";
        Verdict(false, Reason::QuotaNearlyFull, advice.into())
    } else if quota.saturating_add(space::LOG_BYTES) > capacity {
        let advice = format!(
            "a quota of {quota} bytes and 384 MB of log do not fit in {capacity} bytes, so the disk would fill first, which stops etcd; \
             raise spec.storage.size, or lower spec.options.quotaBackendBytes"
        );
        Verdict(false, Reason::QuotaExceedsVolume, advice)
    } else {
        Verdict(
            true,
            Reason::WithinQuota,
            "the database is under 80% of a quota that fits its volume".into(),
        )
    })
}

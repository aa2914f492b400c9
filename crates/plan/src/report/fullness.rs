//! What status says about the database's size.

use api::Reason;

use crate::assess::space::{self, WARN_PERCENT};
use crate::assess::{Assessment, defrag_policy};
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

/// The SpaceAvailable condition. None while nothing is known of any member.
pub fn verdict(cluster: &Assessment) -> Option<Verdict> {
    if let Some(member) = cluster.members.iter().find(|it| space::has_full_volume(it)) {
        let advice = format!(
            "{} has no space left on its volume; raise {}",
            member.name,
            size_field(cluster)
        );
        return Some(Verdict(false, Reason::QuotaExceedsVolume, advice));
    }
    space::voters(cluster).next()?;
    let filling = space::voters(cluster)
        .find(|(member, probe)| space::volume_is_filling(cluster, member, probe));
    Some(if space::is_full(cluster) {
        Verdict(false, Reason::NoSpace, advice_when_full(cluster))
    } else if space::voters(cluster)
        .any(|(member, probe)| space::is_above(probe.database_bytes, WARN_PERCENT, member))
    {
        let advice = "the database is past 80% of its quota; if this lasts, raise spec.options.quotaBackendBytes, or keep less history with spec.options.autoCompactionRetention";
        Verdict(false, Reason::QuotaNearlyFull, advice.into())
    } else if let Some((member, probe)) = filling {
        let or_shorten_log = match space::log_bytes(cluster, member, probe) > space::LOG_BYTES {
            true => ", or shorten the log with a lower spec.options.snapshotCount",
            false => "",
        };
        let advice = format!(
            "the database and etcd's log take over 80% of a volume, and a full disk stops etcd; raise {}{or_shorten_log}",
            size_field(cluster)
        );
        Verdict(false, Reason::QuotaExceedsVolume, advice)
    } else {
        Verdict(
            true,
            Reason::WithinQuota,
            "the database is under 80% of its quota and of the room on its volume".into(),
        )
    })
}

fn size_field(cluster: &Assessment) -> &'static str {
    match cluster.spec.settings.storage.grow_up_to {
        Some(_) => {
            "spec.storage.growUpTo, or spec.storage.size past the size that the volumes have"
        }
        None => "spec.storage.size",
    }
}

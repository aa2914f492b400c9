//! Warnings from the members' own metrics.

use api::Reason;

use crate::assess::Assessment;
use crate::facts::Member;
use crate::input::MemberMetrics;
use crate::output::Verdict;

/// Fewer could be one hiccup of an idle member.
const MIN_SLOW_SYNCS: u64 = 5;

const MIN_ELECTIONS: u64 = 3;

fn all<'a>(cluster: &'a Assessment) -> impl Iterator<Item = (&'a Member<'a>, &'a MemberMetrics)> {
    cluster.members.iter().filter_map(|member| {
        Some((
            member,
            cluster.seen.member_metrics.get(&member.pod?.meta.uid)?,
        ))
    })
}

/// The DiskFast condition. None while there are no figures.
pub fn disk(cluster: &Assessment) -> Option<Verdict> {
    all(cluster).next()?;
    let is_slow = |(_, it): &(&Member, &MemberMetrics)| {
        it.slow_syncs >= MIN_SLOW_SYNCS && it.slow_syncs.saturating_mul(100) > it.syncs
    };
    let slow = Vec::from_iter(
        all(cluster)
            .filter(is_slow)
            .map(|(member, _)| member.name.as_str()),
    );
    let advice = || {
        format!(
            "over 1% of the log's syncs on {} took more than 128 ms in the last five minutes; give etcd a faster disk, or one of its own",
            slow.join(", ")
        )
    };
    Some(match slow.is_empty() {
        true => fast(),
        false => Verdict(false, Reason::SlowDisk, advice()),
    })
}

pub fn fast() -> Verdict {
    Verdict(
        true,
        Reason::NoSlowSyncs,
        "no member has reported a slow disk".into(),
    )
}

/// The LeaderStable condition. The operator's own handovers do not count.
pub fn leader(cluster: &Assessment) -> Option<Verdict> {
    let elections = all(cluster)
        .map(|(_, it)| it.leader_changes.saturating_sub(it.handovers))
        .max()?;
    let advice = "the leader has changed three times or more in five minutes; check the members' disks, CPU and network, \
                  or raise heartbeat-interval and election-timeout in spec.options.extraFlags";
    Some(match elections < MIN_ELECTIONS {
        true => stable(),
        false => Verdict(false, Reason::FrequentElections, advice.into()),
    })
}

pub fn stable() -> Verdict {
    Verdict(
        true,
        Reason::FewElections,
        "no member has reported frequent elections".into(),
    )
}

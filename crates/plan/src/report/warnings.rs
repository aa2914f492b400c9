//! Conditions that warn, and leave Ready alone.

use api::{ConditionType, EtcdClusterStatus, Reason, Version};

use crate::assess::{Assessment, versions};
use crate::facts::{Member, miscount};
use crate::input::Counted;
use crate::output::Verdict;
use crate::report::{adopted, backup_health, expiry, fullness, member_metrics, placement};

/// Each is true while all is well, and stands while there is nothing to go by.
pub fn all(
    cluster: &Assessment,
    old: &EtcdClusterStatus,
) -> [(ConditionType, Option<Verdict>); 11] {
    let is_new = |kind: ConditionType| kind.find(&old.conditions).is_none();
    let at_first = |kind, verdict: fn() -> Verdict| {
        (is_new(kind) && cluster.member_list.is_some() && !cluster.is_paused()).then(verdict)
    };
    // Few clusters ever have cause for these, so they appear with their first warning.
    let rare = |kind, verdict: Option<Verdict>| (kind, verdict.filter(|it| !it.0 || !is_new(kind)));
    [
        (ConditionType::CertificatesValid, expiry::verdict(cluster)),
        (
            ConditionType::BackupHealthy,
            backup_health::verdict(cluster),
        ),
        (
            ConditionType::SingleHistory,
            backup_health::lineage(cluster),
        ),
        (ConditionType::MembersSealed, adopted::sealed(cluster)),
        (ConditionType::SpaceAvailable, fullness::verdict(cluster)),
        (
            ConditionType::DiskFast,
            member_metrics::disk(cluster)
                .or_else(|| at_first(ConditionType::DiskFast, member_metrics::fast)),
        ),
        (
            ConditionType::LeaderStable,
            member_metrics::leader(cluster)
                .or_else(|| at_first(ConditionType::LeaderStable, member_metrics::stable)),
        ),
        (ConditionType::MembersSpread, placement::verdict(cluster)),
        rare(ConditionType::VersionTested, Some(version_tested(cluster))),
        rare(ConditionType::VotersChecked, voters_checked(cluster)),
        (ConditionType::DataTakenUp, data_taken_up(cluster)),
    ]
}

/// The condition DataTakenUp.
fn data_taken_up(cluster: &Assessment) -> Option<Verdict> {
    let message = "this cluster runs on the volumes and the data of an earlier EtcdCluster of its name; to start empty, delete it together with its volumes, and create it again";
    (cluster.has_taken_up_data() && !cluster.mode.is_halted && !cluster.is_taking_over)
        .then(|| Verdict(true, Reason::EarlierVolumes, message.into()))
}

/// The condition VersionTested.
fn version_tested(cluster: &Assessment) -> Verdict {
    let asked = Version::parse(&cluster.spec.settings.version);
    let newest = cluster
        .members
        .iter()
        .filter_map(versions::version)
        .chain(asked)
        .max();
    let tested = backup::NEWEST_TESTED;
    match newest.filter(|it| it.minor() > tested) {
        Some(untested) => Verdict(
            false,
            Reason::UntestedVersion,
            format!(
                "this operator is tested with etcd up to {tested}, and not with {untested}; it runs and restores snapshots of that version, but neither recovers fromSurvivor nor replays the change log; upgrade the operator"
            ),
        ),
        None => Verdict(
            true,
            Reason::Tested,
            "this operator is tested with the etcd version".into(),
        ),
    }
}

/// The condition VotersChecked.
fn voters_checked(cluster: &Assessment) -> Option<Verdict> {
    let failure = |member: &Member| {
        let why = match &miscount::readings(cluster, member).pop()?.counted {
            Counted::Voters(_) => return None,
            Counted::NotLogged => {
                "it logs no voters; remove log-level from spec.options.extraFlags"
            }
            Counted::Unreadable(why) => why,
        };
        let message = format!(
            "the log of {} cannot show whether etcd 3.6 has brought old voters back: {why}",
            member.name
        );
        Some(Verdict(false, Reason::LogUnreadable, message))
    };
    let mut checked = cluster
        .members
        .iter()
        .filter(|it| miscount::is_checked(cluster, it));
    checked.find_map(failure).or_else(|| {
        let message = "each member's log shows the voters that it counts".into();
        (cluster.member_list.is_some() && miscount::pending_check(cluster).is_none())
            .then_some(Verdict(true, Reason::LogsRead, message))
    })
}

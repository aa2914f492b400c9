//! Wakes a member that etcd leaves stuck after sending it the database.
//!
//! etcd moves its applied index only for log entries, not for a snapshot. A starting member that
//! has just received one can so take itself for over 5,000 entries behind, and then refuses its own
//! request to be published. It serves no one until any entry arrives, and an idle cluster has none.

use crate::cluster::Cluster;
use crate::member::Member;
use crate::steps;

/// Most members answer sooner, and one that is stuck only asks again after 7 s.
const SILENT_SECONDS: i64 = 5;

/// The voter to commit an entry through, if one is needed.
pub fn due(cluster: &Cluster) -> Option<String> {
    let may_be_stuck = |member: &&Member| {
        let since = member.lasting_pod().and_then(|pod| pod.running_since);
        let ran = since.map(|since| cluster.seen.now.duration_since(since).as_secs());
        member.entry.is_some()
            && member.is_down()
            && !member.answers()
            && ran >= Some(SILENT_SECONDS)
    };
    let silent = cluster.members.iter().find(may_be_stuck)?;
    steps::via(cluster, &silent.name).map(Into::into)
}

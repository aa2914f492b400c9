//! Conditions that warn, and leave Ready alone.

use api::EtcdClusterStatus;

use crate::cluster::Cluster;
use crate::conditions::{self, Verdict};
use crate::takeover::held;
use crate::voters::miscount;
use crate::{backups, certificates, space, versions, vitals};

/// Each is true while all is well, and stands while there is nothing to go by.
pub fn all(cluster: &Cluster, old: &EtcdClusterStatus) -> [(&'static str, Option<Verdict>); 9] {
    let is_new = |kind| conditions::find(&old.conditions, kind).is_none();
    let at_first = |kind, verdict: fn() -> Verdict| {
        (is_new(kind) && cluster.roster.is_some() && !cluster.is_paused()).then(verdict)
    };
    // Few clusters ever have cause for these, so they appear with their first warning.
    let rare = |kind, verdict: Option<Verdict>| (kind, verdict.filter(|it| !it.0 || !is_new(kind)));
    [
        ("CertificatesValid", certificates::verdict(cluster)),
        (backups::HEALTHY, backups::verdict(cluster)),
        (backups::SINGLE_HISTORY, backups::lineage(cluster)),
        (held::SEALED, held::sealed(cluster)),
        ("SpaceAvailable", space::verdict(cluster)),
        (
            "DiskFast",
            vitals::disk(cluster).or_else(|| at_first("DiskFast", vitals::fast)),
        ),
        (
            "LeaderStable",
            vitals::leader(cluster).or_else(|| at_first("LeaderStable", vitals::stable)),
        ),
        rare("VersionTested", Some(versions::verdict(cluster))),
        rare("VotersChecked", miscount::verdict(cluster)),
    ]
}

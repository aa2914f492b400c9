//! What is said of a cluster that follows another's backups, and serves no one.

use api::{Reason, StandbyStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use crate::assess::problems;
use crate::output::Verdict;
use crate::report::Summary;

impl Summary<'_> {
    /// What it last said stands while it does not answer, so that its lag grows.
    pub(super) fn standby_status(&self) -> Option<StandbyStatus> {
        let Some(said) = &self.cluster.seen.standby else {
            return self
                .old
                .standby
                .clone()
                .filter(|_| self.cluster.is_standby());
        };
        let time = said.time.parse::<Timestamp>().ok();
        (self.cluster.is_standby() && said.revision > 0).then(|| StandbyStatus {
            revision: said.revision,
            time: time
                .and_then(|it| Timestamp::from_second(it.as_second()).ok())
                .map(Time),
            cluster_id: said.cluster_id.clone(),
        })
    }

    pub(super) fn standby_verdict(&self) -> Option<Verdict> {
        let cluster = self.cluster;
        let source = cluster.restore.as_ref().filter(|_| cluster.is_standby())?;
        let why = match &cluster.seen.standby {
            Some(said) if said.trouble.is_none() && said.revision > 0 => {
                let message =
                    format!("it follows {source}, and serves no one until it is promoted");
                return Some(Verdict(false, Reason::Following, message));
            }
            Some(said) => said
                .trouble
                .clone()
                .unwrap_or("it is fetching a snapshot".into()),
            None => problems::and(
                "it gives the operator no answer on port 2381",
                &self.ailments,
            ),
        };
        Some(Verdict(
            false,
            Reason::NotFollowing,
            format!("the standby is not following {source}: {why}"),
        ))
    }
}

//! What each member's etcd does at its next start.

use backup::SMALL_DATABASE_BYTES;
use pod::StartTasks;

use crate::assess::{defrag, space};
use crate::converge::Upkeep;
use crate::facts::{Facts, Member};
use crate::input::{Disk, PodView, Trouble};

impl Upkeep<'_> {
    /// `pod` is None for a Pod that is being created. Only a new Pod is told to defragment, so a
    /// Pod that has been told so and serves has done it.
    pub(super) fn start_tasks(&self, pod: Option<&PodView>) -> StartTasks {
        let is_marked = defrag::size_before_restart(self.cluster, self.member).is_some();
        StartTasks {
            check: may_check(self.cluster) && !pod.is_some_and(|it| self.is_kept_out(it)),
            defragment: is_marked && pod.is_none_or(PodView::defragments_at_start),
        }
    }

    /// etcd's check has stopped it beside a voter whose data is known to be wrong. That voter cannot
    /// be removed until enough of the others run.
    fn is_kept_out(&self, pod: &PodView) -> bool {
        let is_wrong = |it: &Member| it.identity.differs;
        matches!(&pod.trouble, Some(Trouble::Crashed { message, .. }) if message.disk == Some(Disk::Inconsistent))
            && self.member.is_voter()
            && !is_wrong(self.member)
            && self.cluster.voters().any(|it| is_wrong(it) && it.answers())
    }
}

/// Whether a starting member may have all its peers scan their data. If not, the operator compares
/// their snapshots after the start.
fn may_check(cluster: &Facts) -> bool {
    let mut tasks = cluster.members.iter().filter_map(|it| it.pod?.start_tasks);
    let was_on = tasks.all(|it| it.check);
    // A size that hovers at the limit must not turn it on and off.
    let limit = if was_on {
        SMALL_DATABASE_BYTES
    } else {
        SMALL_DATABASE_BYTES / 2
    };
    space::most_used(cluster).map_or(was_on, |used| used <= limit)
}

//! When the operator asks for a defragmentation by itself.

use api::{DefragPhase, DefragRule, EtcdDefrag, Schedule};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use pod::metadata::has_labels;

use crate::assess::{defrag, space};
use crate::facts::{Facts, Member};
use crate::input::remembered;
use crate::output::Problem;

const MINUTE: i64 = 60;

const HOUR: i64 = 60 * MINUTE;

const LONGEST_PAUSE: i64 = 6 * HOUR;

pub fn is_automatic(cluster: &Facts) -> bool {
    let is_adopted = || {
        cluster
            .members
            .iter()
            .any(|it| it.identity.adopted_at.is_some())
    };
    cluster.spec.defrag.enabled.unwrap_or_else(|| !is_adopted())
}

pub fn is_met(rule: &DefragRule, member: &Member) -> bool {
    let Some(probe) = member.probe else {
        return false;
    };
    let free = u64::try_from(probe.database_bytes - probe.used_bytes).unwrap_or(0);
    let size = |size: &Option<Quantity>, default: u64| {
        size.as_ref().and_then(api::bytes).unwrap_or(default)
    };
    let percent = rule
        .quota_usage_above
        .as_ref()
        .and_then(|it| it.trim_end_matches('%').parse().ok());
    rule.all
        || free > size(&rule.free_space_above, 200 << 20)
        || (percent.is_some_and(|it| space::is_above(probe.database_bytes, it, member))
            && free >= size(&rule.min_reclaim, 32 << 20))
}

/// The last time in the schedule, if there is one.
pub fn check_schedule(cluster: &Facts) -> Result<Option<Timestamp>, Problem> {
    let text = cluster.spec.defrag.schedule.trim();
    if text.is_empty() {
        return Ok(None);
    }
    let latest = Schedule::parse(text)
        .and_then(|it| it.latest(cluster.seen.now).ok_or("no day matches".into()));
    latest.map(Some).map_err(|why| Problem::InvalidSchedule {
        field: "spec.defrag.schedule",
        why,
    })
}

/// The operator's own, newest first.
fn history<'a>(cluster: &Facts<'a>) -> Vec<&'a EtcdDefrag> {
    let mut own = Vec::from_iter(
        cluster
            .seen
            .objects
            .defrags
            .iter()
            .map(|it| &**it)
            .filter(|it| has_labels(&it.metadata)),
    );
    own.sort_by_key(|it| std::cmp::Reverse((it.creation_timestamp(), it.name_any())));
    own
}

fn failed_in_a_row(cluster: &Facts) -> usize {
    let finished = history(cluster)
        .into_iter()
        .filter(|it| remembered::defrag_has_ended(it));
    finished
        .take_while(|it| remembered::defrag_phase(it) == Some(DefragPhase::Failed))
        .count()
}

fn is_needed(cluster: &Facts) -> bool {
    match space::is_full(cluster) {
        true => space::defrag_would_be_enough(cluster),
        false => {
            space::is_tight(cluster)
                || cluster
                    .voters()
                    .any(|member| is_met(&cluster.spec.defrag.rule, member))
        }
    }
}

/// What to say once two in a row have failed, for as long as one is still needed.
pub fn failures(cluster: &Facts) -> Option<String> {
    let last = history(cluster)
        .into_iter()
        .find(|it| remembered::defrag_has_ended(it))?;
    let why = remembered::defrag_message(last)?;
    (is_automatic(cluster) && failed_in_a_row(cluster) >= 2 && is_needed(cluster))
        .then(|| format!("defragmentation keeps failing, and is tried less and less often; {why}"))
}

pub fn is_due(cluster: &Facts) -> bool {
    let is_idle = defrag::unfinished(cluster.seen).is_empty() && cluster.is_whole();
    if !is_idle || !is_automatic(cluster) || !is_needed(cluster) {
        return false;
    }
    let (now, is_full) = (cluster.seen.now.as_second(), space::is_full(cluster));
    let last = history(cluster).first().copied();
    let began = last
        .and_then(|it| it.creation_timestamp())
        .map(|it| it.0.as_second());
    let ended = last
        .and_then(remembered::defrag_ended_at)
        .map(|it| it.as_second());
    let has_paused = |seconds| ended.is_none_or(|ended| now - ended >= seconds);
    let failed = failed_in_a_row(cluster).min(10);
    let has_room = cluster.voters().all(|it| {
        it.probe
            .is_some_and(|probe| space::has_room_for_copy(it, probe))
    });
    // Writes are refused meanwhile, so a larger volume must help soon.
    let longest = if is_full && has_room {
        5 * MINUTE
    } else {
        LONGEST_PAUSE
    };
    match check_schedule(cluster) {
        _ if failed > 0 && !has_paused(longest.min(MINUTE << (failed - 1))) => false,
        _ if is_full => has_paused(MINUTE),
        Ok(Some(time)) => now - time.as_second() < HOUR && began < Some(time.as_second()),
        // A sole member serves no one while it works.
        Ok(None) => cluster.voters().count() > 1 && (failed > 0 || has_paused(HOUR)),
        Err(_) => false,
    }
}

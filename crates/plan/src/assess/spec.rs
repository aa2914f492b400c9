//! Finds what the spec asks for that cannot be done, and the settings to go by instead.

use api::{Medium, MemberSettings};

use crate::assess::{Preparation, defrag_policy, join, shrink, space, versions, window};
use crate::facts::{Facts, Member, ownership, slots};
use crate::output::Problem;

/// The settings that every member should have.
pub struct Goal {
    pub settings: MemberSettings,
    pub digest: u64,
    /// The spec cannot be taken yet, so `settings` stand in for it, and no working member gets
    /// them.
    pub is_stand_in: bool,
    pub preparation: Preparation,
}

pub struct SpecCheck {
    pub goal: Goal,
    pub problems: Vec<Problem>,
    pub is_halted: bool,
}

pub fn check(cluster: &Facts) -> SpecCheck {
    let asked = &cluster.spec.settings;
    let template_fault = pod::template::check(asked)
        .err()
        .or_else(|| mixed_tokens(cluster))
        .or_else(|| node_dns(cluster))
        .or_else(|| shrink::objection_in_memory(cluster))
        .or_else(|| outgrown_quota(cluster));
    let stand_in = template_fault
        .as_ref()
        .and_then(|_| with_working_templates(cluster));
    let is_known = |it: &&Member| cluster.id.is_some() || it.identity.held_for.is_some();
    let first = cluster.members.first().filter(is_known);
    // Each problem, and whether it halts the cluster.
    let found = [
        (late_auto_tls(cluster), false),
        (slots::check(cluster).err().map(Problem::InvalidSpec), false),
        (join::recent_failure(cluster), false),
        // A standby may go on following, but a promotion must not begin.
        (shared_folder(cluster), !cluster.is_standby()),
        (medium_mismatch(cluster), true),
        (template_fault.map(Problem::InvalidSpec), stand_in.is_none()),
        (defrag_policy::check_schedule(cluster).err(), false),
        (window::check(cluster).err(), false),
        (shrink::objection(cluster).map(Problem::InvalidSpec), false),
        (peer_tls_mismatch(cluster), true),
        (first.and_then(|it| unmeant_volumes(cluster, it)), true),
    ];
    let is_ambiguous = |it: &Problem| matches!(it, Problem::AmbiguousVolumes { .. });
    let is_halted = cluster.misfits.iter().any(is_ambiguous)
        || found
            .iter()
            .any(|(problem, halts)| problem.is_some() && *halts);

    let has_bad_template = stand_in.is_some();
    let settings = stand_in.unwrap_or_else(|| asked.clone());
    let version = first
        .and_then(|_| versions::review(cluster, &settings, is_halted))
        .unwrap_or_default();
    let is_stand_in = has_bad_template || version.stand_in.is_some();
    let settings = version.stand_in.unwrap_or(settings);
    SpecCheck {
        goal: Goal {
            digest: pod::settings_digest(&settings),
            settings,
            is_stand_in,
            preparation: version.preparation,
        },
        problems: found
            .into_iter()
            .filter_map(|(it, _)| it)
            .chain(version.problem)
            .collect(),
        is_halted,
    }
}

/// Once promoted it would store beside the source, and no restore could choose between the two.
fn shared_folder(cluster: &Facts) -> Option<Problem> {
    let source = cluster
        .restore
        .as_ref()
        .filter(|_| cluster.has_followed())?
        .source
        .as_ref()?;
    let places = cluster.spec.backup.iter().flat_map(api::Backup::places);
    let mut own = places.map(|it| {
        it.spec
            .folder(cluster.parent.namespace, cluster.parent.name)
    });
    let followed = source.below("").to_string();
    // The source may also be one history in that folder.
    let holds_it = |it: &api::Location| {
        let rest = followed.strip_prefix(&it.to_string());
        it.shares_holder_with(source)
            && rest.is_some_and(|it| {
                it.is_empty() || it.strip_prefix('/').and_then(api::Id::typed).is_some()
            })
    };
    own.find(holds_it).map(|it| {
        Problem::InvalidSpec(format!(
            "a standby cannot back up to {it}, which it follows; set spec.backup.folder to another"
        ))
    })
}

fn mixed_tokens(cluster: &Facts) -> Option<String> {
    let is_simple = pod::tokens::are_set_to_simple;
    let mut signing = cluster.members.iter().filter(|it| it.identity.signs_tokens);
    let would_change = signing.any(|member| {
        let has = member.object.map(|it| is_simple(&it.spec.settings));
        has.is_some_and(|it| it != is_simple(&cluster.spec.settings))
    });
    (would_change && !cluster.is_paused()).then(|| {
        "a roll between signed and simple tokens would let anyone guess a token; take back the change to auth-token, or make it while spec.replicas is 0".into()
    })
}

/// It is accepted where a member has it already, since some nodes do use Kubernetes' DNS.
fn node_dns(cluster: &Facts) -> Option<String> {
    let uses_it = |it: &MemberSettings| {
        it.pod_template
            .spec
            .get("dnsPolicy")
            .is_some_and(|it| it == "Default")
    };
    let mut has = cluster.members.iter().filter_map(|it| it.object);
    let is_new = cluster.members.is_empty() && !cluster.has_formed()
        || has.clone().next().is_some() && !has.any(|it| uses_it(&it.spec.settings));
    (uses_it(&cluster.spec.settings) && is_new && cluster.spec.advertise.is_none()).then(|| {
        "spec.podTemplate.spec.dnsPolicy Default asks the node's DNS, which does not know the members' names; remove it, and add servers under dnsConfig if need be".into()
    })
}

/// A quota that followed `growUpTo` falls with it, which the user may not have meant.
fn outgrown_quota(cluster: &Facts) -> Option<String> {
    let asked = &cluster.spec.settings;
    let quota = space::asked_quota(asked);
    let is_outgrown = space::voters(cluster).any(|(member, probe)| {
        let has = member.object.map(|it| &it.spec.settings);
        has.is_some_and(|it| it.storage.grow_up_to.is_some() && space::asked_quota(it) > quota)
            && probe.database_bytes > quota / 100 * space::WARN_PERCENT
    });
    (is_outgrown && asked.options.quota_backend_bytes.is_none()).then(|| {
        format!(
            "with this spec.storage.growUpTo the quota would fall to {} GiB, which is too little for the database; set spec.options.quotaBackendBytes",
            quota >> 30
        )
    })
}

fn late_auto_tls(cluster: &Facts) -> Option<Problem> {
    let why =
        "the annotation peer-auto-tls cannot be added to a cluster that has members; remove it";
    (cluster.asks_for_auto_tls() && !cluster.has_peer_tls())
        .then(|| Problem::InvalidSpec(why.into()))
}

fn medium_mismatch(cluster: &Facts) -> Option<Problem> {
    let wants_memory = cluster.spec.settings.storage.medium == Medium::Memory;
    let differs = |member: &Member| member.identity.in_memory != wants_memory;
    cluster
        .members
        .iter()
        .any(differs)
        .then_some(Problem::MediumMismatch)
}

fn peer_tls_mismatch(cluster: &Facts) -> Option<Problem> {
    let has_tls = |it: &Member| it.identity.has_peer_tls() && !it.identity.peer_auto_tls;
    let mut members = cluster.members.iter();
    let why = if cluster.spec.peer_tls().is_none() {
        members.any(has_tls).then_some("the members use peer TLS; set spec.tls.peer, or delete the volumes if an earlier cluster of this name left them")?
    } else if members.clone().all(has_tls) {
        return None;
    } else if members.any(|it| it.identity.peer_auto_tls) {
        "members with peer-auto-tls cannot talk to those with spec.tls.peer; remove that field, and restore a snapshot into a new cluster that has it"
    } else {
        cluster.object.is_shared().then_some("peer TLS cannot be added while others may run members; remove spec.tls.peer, or retire those members and remove bootstrap.join, advertise and externalMembers")?
    };
    Some(Problem::PeerTlsMismatch(why))
}

/// The spec with the templates of a member that works, for a new member to take after.
fn with_working_templates(cluster: &Facts) -> Option<MemberSettings> {
    let copies = cluster
        .members
        .iter()
        .filter_map(|it| Some((it.is_down(), &it.object?.spec.settings)));
    let (_, kept) = copies
        .filter(|(_, it)| pod::template::check(it).is_ok())
        .min_by_key(|(is_down, _)| *is_down)?;
    let mut settings = cluster.spec.settings.clone();
    settings.pod_template.spec = kept.pod_template.spec.clone();
    settings.options.extra_flags = kept.options.extra_flags.clone();
    settings.storage.volume_claim_template.spec = kept.storage.volume_claim_template.spec.clone();
    if shrink::objection_in_memory(cluster).is_some() {
        settings.storage.size = kept.storage.size.clone();
    }
    if outgrown_quota(cluster).is_some() {
        settings.storage.grow_up_to = kept.storage.grow_up_to.clone();
        settings.options.quota_backend_bytes = kept.options.quota_backend_bytes;
    }
    Some(settings)
}

/// Why a new EtcdCluster must not take up the volumes that an earlier one left.
fn unmeant_volumes(cluster: &Facts, first: &Member) -> Option<Problem> {
    let members = || cluster.members.iter();
    if cluster.reported_id().is_some()
        || members().any(|it| ownership::is_attached(cluster.parent, it))
    {
        return None;
    }
    if members().any(Member::volume_is_going) {
        return Some(Problem::VolumesBeingDeleted);
    }
    if cluster.spec.join().is_some()
        && members().all(|it| it.identity.side.is_none() && it.identity.slot.is_none())
    {
        return Some(Problem::JoinOverData);
    }
    let is_standing_order = cluster
        .spec
        .restore()
        .is_some_and(api::Restore::is_standing_order);
    let asked = cluster
        .birth()
        .filter(|it| !is_standing_order && Some(it) != first.identity.born_from.as_ref())?;
    Some(Problem::RestoreOverData {
        asked,
        namespace: cluster.parent.namespace.into(),
        cluster: cluster.parent.name.into(),
    })
}

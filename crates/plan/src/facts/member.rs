//! One member, joined from its objects, its answer to our probe and etcd's list.

use api::{Identity, State};
use k8s_openapi::jiff::Timestamp;

use crate::input::{Entry, MemberView, Meta, PodView, Probe, VolumeView, remembered};

#[derive(Clone, Debug)]
pub struct Member<'a> {
    pub name: String,
    /// The furthest of the stored copies.
    pub identity: Identity,
    pub volume: Option<&'a VolumeView>,
    pub object: Option<&'a MemberView>,
    pub pod: Option<&'a PodView>,
    /// Only an answer that provably came from this member.
    pub probe: Option<&'a Probe>,
    /// It answered only that the operator must log in.
    pub denies_us: bool,
    pub entry: Option<&'a Entry>,
    /// Something that is not ours has the name of one of its objects, so it is left alone.
    pub obstructed: bool,
    /// Its Pod belongs to a deleted EtcdCluster, and will be collected at any moment.
    pub pod_is_doomed: bool,
}

impl<'a> Member<'a> {
    pub fn new(name: String, identity: Identity) -> Self {
        Self {
            name,
            identity,
            volume: None,
            object: None,
            pod: None,
            probe: None,
            denies_us: false,
            entry: None,
            obstructed: false,
            pod_is_doomed: false,
        }
    }

    /// Takes in another copy of the identity. A crash between two writes leaves them unequal.
    pub fn merge(&mut self, copy: &Identity) {
        let Identity {
            replace,
            keep_volume,
            differs,
            standby,
            ..
        } = self.identity;
        let mut unknown = copy.unknown.clone();
        unknown.append(&mut self.identity.unknown);
        if copy.state > self.identity.state {
            self.identity = copy.clone();
        }
        self.identity.unknown = unknown;
        self.identity.replace = replace || copy.replace;
        self.identity.keep_volume = keep_volume || copy.keep_volume;
        self.identity.differs = differs || copy.differs;
        self.identity.standby = standby || copy.standby;
    }

    pub fn holders(&self) -> impl Iterator<Item = &'a Meta> {
        let volume = self.volume.map(|volume| &volume.meta);
        let object = self.object.map(|object| &object.meta);
        [volume, object, self.pod.map(|pod| &pod.meta)]
            .into_iter()
            .flatten()
    }

    pub fn state(&self) -> State {
        self.identity.state
    }

    pub fn has_departed(&self) -> bool {
        self.state() >= State::Retired
    }

    pub fn is_voter(&self) -> bool {
        self.entry.is_some_and(|entry| !entry.learner)
    }

    /// A PersistentVolumeClaim that was deleted lasts only for as long as a Pod uses it.
    pub fn volume_is_going(&self) -> bool {
        self.volume.is_some_and(|volume| volume.meta.is_deleting())
    }

    pub fn data_goes_with_pod(&self) -> bool {
        self.identity.in_memory || self.volume_is_going()
    }

    /// Its Pod, unless that is on its way out.
    pub fn lasting_pod(&self) -> Option<&'a PodView> {
        self.pod
            .filter(|pod| !pod.meta.is_deleting() && !self.pod_is_doomed)
    }

    /// etcd runs there, whatever it said.
    pub fn answers(&self) -> bool {
        self.probe.is_some() || self.denies_us
    }

    /// It has just served a linearizable read.
    pub fn is_in_quorum(&self) -> bool {
        self.probe.is_some_and(|probe| probe.member_list.is_some())
    }

    /// In quorum, with the right data, and with nothing about to stop it.
    pub fn is_healthy(&self) -> bool {
        self.is_in_quorum() && !self.identity.differs && self.lasting_pod().is_some()
    }

    /// Healthy, and reachable through the client Service.
    pub fn is_ready(&self) -> bool {
        self.is_healthy() && self.pod.is_some_and(|pod| pod.is_ready() && pod.serving)
    }

    /// Our own failed probe is not enough: the fault may be in our network. Kubernetes, or its
    /// peers' hashes, must say so.
    pub fn is_down(&self) -> bool {
        self.identity.differs
            || (!self.is_healthy() && self.lasting_pod().is_none_or(|pod| !pod.is_ready()))
    }

    pub fn down_for(&self, now: Timestamp, seconds: i64) -> bool {
        let since = self.pod.and_then(|pod| pod.unready_since);
        self.is_down() && since.is_some_and(|since| now.duration_since(since).as_secs() >= seconds)
    }
}

/// Best effort: a failed or empty answer keeps the last value.
pub fn running_version<'a>(member: &Member<'a>) -> &'a str {
    let answered = member
        .probe
        .map(|probe| probe.version.as_str())
        .filter(|version| !version.is_empty());
    answered
        .or(member.object.map(remembered::member_version))
        .unwrap_or_default()
}

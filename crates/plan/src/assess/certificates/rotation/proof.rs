//! Learns from handshakes what the members really serve, and what they really take.

use api::names;
use tls::Pair;

use crate::assess::certificates::rotation;
use crate::assess::{Certificates, Rotation};
use crate::facts::{Facts, Leaves, Material};
use crate::input::{Handshake, Kind, PodView, Port};
use crate::output::{Action, Edit, HandshakeRequest, Problem, Snag, Target, Wait};

/// The latest handshake with the process that runs now.
pub fn handshake<'a>(cluster: &Facts<'a>, pod: &PodView, port: Port) -> Option<&'a Handshake> {
    let mut all = cluster.seen.handshakes.iter();
    all.find(|it| {
        it.port == port && it.pod_uid == pod.meta.uid && Some(it.running_since) == pod.running_since
    })
}

impl Rotation<'_> {
    /// Go may refuse a chain that passes our checks, so the members themselves are asked.
    pub(super) fn check_proofs(
        &self,
        port: Port,
        current: &Material,
        shown: &[Pair],
    ) -> Result<(), Snag> {
        let has_known_issuer = |pair: &Pair| {
            current
                .leaves
                .iter()
                .flat_map(Leaves::all)
                .any(|old| old.leaf().has_same_issuer(pair.leaf()))
        };
        for (member, pod) in self
            .listening(port)
            .filter(|(_, pod)| pod.trust.on(port).is_some())
        {
            for pair in shown {
                let verdict = handshake(self.cluster, pod, port)
                    .and_then(|it| it.verdicts.get(&pair.leaf().id));
                let member_name = member.name.clone();
                match verdict {
                    Some(Some(true)) => {}
                    Some(Some(false)) => {
                        let subject = pair.leaf().subject.clone();
                        return Err(Problem::CertificateRejected {
                            member: member_name,
                            port,
                            subject,
                        }
                        .into());
                    }
                    // Silence must not hold up a renewal until the certificate has expired.
                    Some(None)
                        if member.is_down()
                            || has_known_issuer(pair)
                            || !self.is_usable(current) => {}
                    _ => {
                        return Err(Wait::Proof {
                            member: member_name,
                            port: port.number(),
                        }
                        .into());
                    }
                }
            }
        }
        Ok(())
    }

    /// Shakes hands with each member until it shows what the Secret holds, and never at rest.
    pub(super) fn watch(
        &mut self,
        port: Port,
        current: &Material,
        on_trial: Option<Vec<Pair>>,
        state: &mut Certificates,
    ) {
        let (cluster, now) = (self.cluster, self.cluster.seen.now);
        let stored = current.leaves.as_ref().map(|it| it.served.leaf());
        for (member, pod) in self.listening(port) {
            let last = handshake(cluster, pod, port);
            let served = last.and_then(|it| it.served.as_ref());
            if let Some((served, stored)) = served
                .zip(stored)
                .filter(|(served, stored)| served.id != stored.id)
            {
                self.behind.insert(&member.name);
                if !rotation::is_alike(served, stored) || !served.is_valid_at(now) {
                    state.note(Wait::Served {
                        member: member.name.clone(),
                        port,
                    });
                }
            }
            let is_due = last.is_none_or(|last| {
                let verdicts = Vec::from_iter(
                    on_trial
                        .iter()
                        .flatten()
                        .map(|it| last.verdicts.get(&it.leaf().id)),
                );
                let is_open = served.map(|it| it.id) != stored.map(|it| it.id)
                    || verdicts.iter().flatten().any(|it| **it != Some(true));
                // A refusal may be for a clock that is behind.
                let is_hopeless = verdicts.contains(&Some(&Some(false)))
                    || (served.is_none() && member.is_down());
                let pause = if is_hopeless { 10 } else { 1 };
                state.expects_change |= is_open && !is_hopeless;
                verdicts.contains(&None)
                    || (is_open && now.duration_since(last.at).as_secs() >= pause)
            });
            if is_due {
                let usual =
                    || Vec::from_iter(current.leaves.as_ref().and_then(|it| it.dialling.clone()));
                state.handshakes.push(HandshakeRequest {
                    member: member.name.clone(),
                    port,
                    identities: on_trial.clone().unwrap_or_else(usual),
                });
            }
        }
    }

    /// Left alone, a kubelet takes a minute or more to refresh a Secret's files.
    pub(super) fn hurry_kubelets(&self, state: &mut Certificates) {
        let served =
            [&state.client, &state.peer].map(|it| it.leaves.as_ref().map(|it| it.served.leaf().id));
        let mark = || names::digest(&format!("{served:?}")).to_string();
        for (_, pod) in self
            .running()
            .filter(|(member, _)| self.behind.contains(member.name.as_str()))
        {
            if pod.renewed != Some(mark()) {
                state.chains.push(vec![Action::Edit(
                    Target::of(Kind::Pod, &pod.meta),
                    vec![Edit::Renewed(mark())],
                )]);
            }
        }
    }
}

//! Adds up what Pods ask for, as the scheduler and quotas do.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

/// Thousandths of each resource, by its name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Amounts(BTreeMap<String, u128>);

type Listed = BTreeMap<String, Quantity>;

impl Amounts {
    pub fn of(listed: &Listed) -> Self {
        let each = listed
            .iter()
            .filter_map(|(name, it)| Some((name.clone(), api::thousandths(it)? as u128)));
        Self(each.collect())
    }

    /// A limit stands in for a request that is left out.
    pub fn requested_by(pod: &PodSpec) -> Self {
        Self::of_pod(pod, |it| {
            it.limits
                .iter()
                .chain(&it.requests)
                .flat_map(Listed::clone)
                .collect()
        })
    }

    pub fn limited_for(pod: &PodSpec) -> Self {
        Self::of_pod(pod, |it| it.limits.clone().unwrap_or_default())
    }

    fn of_pod(pod: &PodSpec, pick: fn(&ResourceRequirements) -> Listed) -> Self {
        let of = |it: &Container| Self::of(&it.resources.as_ref().map(pick).unwrap_or_default());
        let (mut lasting, mut peak) = (Self::default(), Self::default());
        for container in pod.init_containers.iter().flatten() {
            let with_it = lasting.clone().plus(&of(container));
            match container.restart_policy.as_deref() {
                Some("Always") => lasting = with_it,
                _ => peak = peak.combine(&with_it, u128::max),
            }
        }
        let running = pod
            .containers
            .iter()
            .fold(lasting, |sum, it| sum.plus(&of(it)));
        let whole = Self::of(&pod.resources.as_ref().map(pick).unwrap_or_default());
        let overhead = pod.overhead.as_ref().map(Self::of).unwrap_or_default();
        running
            .combine(&peak, u128::max)
            .combine(&whole, u128::max)
            .plus(&overhead)
    }

    pub fn get(&self, name: &str) -> u128 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn plus(self, other: &Self) -> Self {
        self.combine(other, u128::saturating_add)
    }

    fn combine(mut self, other: &Self, how: fn(u128, u128) -> u128) -> Self {
        for (name, amount) in &other.0 {
            self.0.insert(name.clone(), how(self.get(name), *amount));
        }
        self
    }

    /// The resources of which this has more.
    pub fn above<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let more = self
            .0
            .iter()
            .filter(|(name, amount)| **amount > other.get(name));
        more.map(|(name, _)| name.as_str())
    }
}

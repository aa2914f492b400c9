//! Reads a quota's refusal of a Pod. The refusal has the amounts after a LimitRange's defaults and
//! whatever a webhook adds, which nothing else shows before the Pod exists.

use k8s_openapi::api::core::v1::PodSpec;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::input::Amounts;

/// Whether the refused Pod fits the quota once `old` has given its share back.
pub fn fits_in_place_of(refusal: &str, old: &PodSpec) -> bool {
    let Some([requested, used, limited]) = amounts(refusal) else {
        return false;
    };
    let (requests, limits) = (Amounts::requested_by(old), Amounts::limited_for(old));
    let share = |name: &str| match name.strip_prefix("limits.") {
        _ if name == "pods" || name == "count/pods" => 1000,
        Some(resource) => limits.get(resource),
        None => requests.get(name.trim_start_matches("requests.")),
    };
    let both = requested.plus(&used);
    let mut exceeded = both.above(&limited);
    exceeded.all(|name| both.get(name).saturating_sub(share(name)) <= limited.get(name))
}

/// From `exceeded quota: q, requested: pods=1,cpu=2, used: pods=3,cpu=6, limited: pods=3,cpu=6`.
fn amounts(refusal: &str) -> Option<[Amounts; 3]> {
    let (_, rest) = refusal.split_once("exceeded quota: ")?;
    let (_, rest) = rest.split_once(", requested: ")?;
    let (requested, rest) = rest.split_once(", used: ")?;
    let (used, limited) = rest.split_once(", limited: ")?;
    Some([requested, used, limited].map(|list| {
        let pairs = list.split(',').filter_map(|it| it.split_once('='));
        Amounts::of(
            &pairs
                .map(|(name, it)| (name.into(), Quantity(it.into())))
                .collect(),
        )
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_old_pods_own_share_is_given_back() {
        let resources =
            serde_json::json!({"requests": {"cpu": "100m"}, "limits": {"memory": "512Mi"}});
        let old = serde_json::json!({"containers": [{"name": "etcd", "resources": resources}]});
        let old = serde_json::from_value(old).unwrap();
        for (requested, used, limited, fits) in [
            ("pods=1", "pods=3", "pods=3", true),
            ("pods=1", "pods=3", "pods=2", false),
            ("cpu=150m", "cpu=300m", "cpu=350m", true),
            (
                "requests.cpu=151m",
                "requests.cpu=300m",
                "requests.cpu=350m",
                false,
            ),
            (
                "requests.memory=1Gi",
                "requests.memory=512Mi",
                "requests.memory=1Gi",
                true,
            ),
            (
                "limits.memory=2Gi,pods=1",
                "limits.memory=512Mi,pods=1",
                "limits.memory=1Gi,pods=1",
                false,
            ),
            ("limits.cpu=1", "limits.cpu=0", "limits.cpu=900m", false),
        ] {
            let refusal = format!(
                r#"pods "a" is forbidden: exceeded quota: q, requested: {requested}, used: {used}, limited: {limited}"#
            );
            assert_eq!(fits_in_place_of(&refusal, &old), fits, "{refusal}");
        }
        assert!(!fits_in_place_of(
            "failed quota: q: must specify limits.cpu",
            &old
        ));
    }
}

//! What the Go operator's objects say about a member.

use api::names;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pod::metadata::annotation;

/// The annotations of a member that was itself migrated, from a StatefulSet.
#[derive(Clone, Debug, Default)]
pub struct Migration {
    /// The headless Service in its URLs.
    pub service: Option<String>,
    /// Its data directory, below the volume's root.
    pub subpath: Option<String>,
}

impl Migration {
    /// The Go operator ignores a subpath that is not one plain name, so its members do not use it.
    pub fn of(meta: &ObjectMeta) -> Self {
        let is_plain = |text: &&str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
                && !text.contains("..")
        };
        Self {
            service: annotation(meta, names::HEADLESS_SERVICE_ANNOTATION)
                .filter(|it| names::is_cluster_name(it))
                .map(Into::into),
            subpath: annotation(meta, names::DATA_SUBPATH_ANNOTATION)
                .filter(is_plain)
                .map(Into::into),
        }
    }
}

/// A member's Pod whose flags are fixed, so that it cannot be sealed.
#[derive(Clone, Debug, Default)]
pub struct InheritedPod {
    pub serves_tls: bool,
    pub subdomain: Option<String>,
    /// Where its data would be with the volume mounted as we mount it.
    pub data_dir: Option<String>,
}

impl InheritedPod {
    pub fn of(pod: &Pod) -> Option<Self> {
        let spec = pod.spec.as_ref()?;
        let etcd = spec
            .containers
            .iter()
            .find(|it| it.name == pod::ETCD_CONTAINER)?;
        let words = || etcd.command.iter().chain(&etcd.args).flatten();
        if words().any(|word| word == pod::STATE_FLAG) {
            return None;
        }
        let flag = |start| {
            words()
                .filter_map(|word| word.strip_prefix(start))
                .next_back()
        };
        let data_dir = || {
            let mount = etcd
                .volume_mounts
                .iter()
                .flatten()
                .find(|it| it.name == "data")?;
            let below =
                flag("--data-dir=")?.strip_prefix(mount.mount_path.trim_end_matches('/'))?;
            let parts = [
                pod::DATA_DIR,
                mount.sub_path.as_deref().unwrap_or_default(),
                below.trim_matches('/'),
            ];
            let path = Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join("/");
            ((below.is_empty() || below.starts_with('/')) && !path.contains('$')).then_some(path)
        };
        Some(Self {
            serves_tls: flag("--listen-client-urls=").is_some_and(|it| it.starts_with("https:")),
            subdomain: spec.subdomain.clone(),
            data_dir: data_dir(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn data_dir(mount: serde_json::Value, flag: &str) -> Option<String> {
        let pod = json!({"spec": {"containers": [{"name": "etcd", "args": [flag], "volumeMounts": [mount]}]}});
        InheritedPod::of(&serde_json::from_value(pod).unwrap())
            .unwrap()
            .data_dir
    }

    #[test]
    fn the_data_directory_is_found_below_any_mount() {
        let at = |path| json!({"name": "data", "mountPath": path});
        let below = json!({"name": "data", "mountPath": "/d", "subPath": "x"});
        for (mount, flag, expected) in [
            (
                at("/var/lib/etcd"),
                "--data-dir=/var/lib/etcd",
                Some("/var/lib/etcd"),
            ),
            (
                at("/var/run/etcd/"),
                "--data-dir=/var/run/etcd/default.etcd/",
                Some("/var/lib/etcd/default.etcd"),
            ),
            (below, "--data-dir=/d/y", Some("/var/lib/etcd/x/y")),
            (at("/d"), "--data-dir=/data", None),
            (at("/d"), "--data-dir=/d/$(NAME)", None),
        ] {
            assert_eq!(data_dir(mount, flag).as_deref(), expected, "{flag}");
        }
    }

    #[test]
    fn a_subpath_that_the_go_operator_ignores_is_ignored() {
        let subpath = |text: &str| {
            let annotations = Some([(names::DATA_SUBPATH_ANNOTATION.into(), text.into())].into());
            Migration::of(&ObjectMeta {
                annotations,
                ..ObjectMeta::default()
            })
            .subpath
        };
        assert_eq!(subpath("default.etcd").as_deref(), Some("default.etcd"));
        assert_eq!(
            ["", "../x", "a/b", ".hidden", "a..b"].map(subpath),
            [const { None }; 5]
        );
    }
}

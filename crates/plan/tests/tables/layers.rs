//! Holds the planner's source to the direction in which its data goes.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may import only from those before it.
const LAYERS: [&str; 14] = [
    "input",
    "output",
    "jobs",
    "snapshot",
    "key_restore",
    "facts",
    "assess",
    "gate",
    "steps",
    "converge",
    "report",
    "request",
    "decide",
    "lib",
];

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    entries
        .flat_map(|it| if it.is_dir() { files_in(&it) } else { vec![it] })
        .collect()
}

/// Each file's path below `src`, and its code without comments or tests.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.lines().take_while(|it| *it != "#[cfg(test)]");
        let code = Vec::from_iter(lines.filter(|it| !it.trim().starts_with("//")));
        (
            path.strip_prefix(&root).unwrap().display().to_string(),
            code.join("\n"),
        )
    };
    files_in(&root).into_iter().map(read).collect()
}

fn first_word(text: &str) -> &str {
    text.split(|it: char| !it.is_alphanumeric() && it != '_')
        .next()
        .unwrap()
}

#[test]
fn a_folder_imports_only_from_those_before_it() {
    let rank = |name: &str| LAYERS.iter().position(|it| *it == name);
    let mut imports = 0;
    for (path, code) in sources() {
        let own = rank(first_word(&path)).unwrap_or_else(|| panic!("{path} is in no layer"));
        assert!(!code.contains("super::"), "{path} must import by `crate::`");
        for used in code.split("crate::").skip(1).map(first_word) {
            assert!(
                rank(used).is_some_and(|it| it <= own),
                "{path} may not use crate::{used}"
            );
            imports += 1;
        }
    }
    assert!(imports > 100, "the imports were not found");
}

#[test]
fn stored_status_is_read_in_one_place() {
    // These read what Kubernetes reports, or the truth value of a condition.
    let exempt = [
        "input/remembered.rs",
        "input/nodes.rs",
        "input/pods.rs",
        "input/pod_status.rs",
        "input/views.rs",
        "output/conditions.rs",
    ];
    for (path, code) in sources() {
        let mut fields = code
            .split('.')
            .filter(|it| !it.starts_with("status("))
            .map(first_word);
        assert!(
            exempt.contains(&path.as_str()) || fields.all(|it| it != "status"),
            "{path} must read status through input/remembered.rs"
        );
    }
}

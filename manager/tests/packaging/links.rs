//! The links between the manual's pages.

use std::collections::BTreeSet;
use std::fs;

use crate::{read, root};

fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").step_by(2)
}

/// Of the headings, as GitHub makes them.
pub fn anchors(page: &str) -> BTreeSet<String> {
    let headings = prose(page).flat_map(str::lines);
    let anchor = |heading: &str| {
        let mut text = heading.trim_start_matches(['#', ' ']).to_lowercase();
        text.retain(|it| it.is_alphanumeric() || " -_".contains(it));
        text.replace(' ', "-")
    };
    BTreeSet::from_iter(headings.filter(|it| it.starts_with('#')).map(anchor))
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let files = fs::read_dir(root().join("docs")).unwrap();
    let mut pages = Vec::from_iter(files.map(|it| it.unwrap().path()));
    pages.retain(|it| it.extension().is_some_and(|it| it == "md"));
    pages.push(root().join("README.md"));
    let mut broken = Vec::new();
    for page in &pages {
        let text = read(page);
        let links = prose(&text).flat_map(|it| it.split("](").skip(1));
        let links = links.filter_map(|it| it.split(')').next());
        for link in links.filter(|it| !it.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = match file {
                "" => page.clone(),
                file => page.with_file_name(file),
            };
            if !file.exists() || !(anchor.is_empty() || anchors(&read(&file)).contains(anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

//! The manual's table of promises and their scenarios.

use crate::{read, run};

#[test]
fn each_promise_names_real_scenarios_and_ci_runs_one_of_them() {
    let (page, mut promises) = (read("docs/promises.md"), Vec::new());
    let tests = run("grep", &["-rh", "-B1", "^async fn", "e2e/tests"]).unwrap();
    let is_in_ci = |name: &str| {
        let before = tests.split_once(&format!("\nasync fn {name}("));
        let (before, _) = before.unwrap_or_else(|| panic!("there is no scenario {name}"));
        !before.lines().last().unwrap().starts_with("#[ignore")
    };
    for row in page.lines() {
        let mut cells = row.split('|').skip(1);
        if let Some(Ok(promise)) = cells.next().map(|it| it.trim().parse::<u8>()) {
            let names = cells.next().unwrap().split('`').skip(1).step_by(2);
            assert!(
                names.filter(|it| is_in_ci(it)).count() > 0,
                "CI runs no scenario of promise {promise}"
            );
            promises.push(promise);
        }
    }
    assert_eq!(promises, Vec::from_iter(1..=12));
}

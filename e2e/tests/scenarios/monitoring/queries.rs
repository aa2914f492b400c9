//! The queries that the chart ships, and the series that each one names.

use serde_json::Value;

use super::prometheus::Chart;

pub fn of_alerts(chart: &Chart) -> Vec<String> {
    let rules = chart.find("PrometheusRule")["spec"]["groups"][0]["rules"].as_array();
    rules.unwrap().iter().map(|it| text(&it["expr"])).collect()
}

/// With its variables filled in as Grafana would, for one namespace.
pub fn of_dashboard(chart: &Chart, namespace: &str) -> Vec<String> {
    let file = text(&chart.find("ConfigMap")["data"]["etcd-operator.json"])
        .replace("$namespace", namespace)
        .replace("$etcd_cluster", ".+")
        .replace("$__rate_interval", "1m");
    let dashboard: Value = serde_json::from_str(&file).unwrap();
    let all = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let panels = all(&dashboard["panels"]).into_iter();
    let targets = panels.flat_map(|it| all(&it["targets"]));
    let variables = all(&dashboard["templating"]["list"]).into_iter();
    let variables = variables.filter(|it| it["type"] == "query").map(|it| {
        let call = text(&it["query"]);
        let arguments = call.strip_prefix("label_values(").unwrap();
        let (series, label) = arguments.trim_end_matches(')').rsplit_once(", ").unwrap();
        format!("count by ({label}) ({series})")
    });
    Vec::from_iter(targets.map(|it| text(&it["expr"])).chain(variables))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

/// Each metric that a query names, with its matchers. Those on a reason or a phase are left out,
/// since a cluster has only one at a time.
pub fn selectors(query: &str) -> Vec<String> {
    let is_word = |it: char| it.is_ascii_alphanumeric() || it == '_';
    let (mut rest, mut found) = (query, Vec::new());
    while let Some(start) = rest.find(is_word) {
        let end = rest[start..].find(|it| !is_word(it));
        let (word, after) = rest[start..].split_at(end.unwrap_or(rest.len() - start));
        rest = after;
        let is_operator = ["and", "or", "unless"].contains(&word);
        let is_function = ["(", "by "]
            .iter()
            .any(|it| after.trim_start().starts_with(it));
        if ["by", "on", "group_left"].contains(&word) {
            rest = after.split_once(')').unwrap().1;
        } else if let Some(inside) = after.strip_prefix('{') {
            let matchers;
            (matchers, rest) = inside.split_once('}').unwrap();
            let mut matchers = Vec::from_iter(matchers.split(", "));
            matchers.retain(|it| !it.starts_with("reason") && !it.starts_with("phase"));
            found.push(format!("{word}{{{}}}", matchers.join(",")));
        } else if !is_operator && !is_function && !word.starts_with(|it: char| it.is_numeric()) {
            found.push(word.into());
        }
    }
    assert!(!found.is_empty(), "{query}");
    found
}

/// The labels that a query groups or joins by.
pub fn grouping_labels(query: &str) -> Vec<&str> {
    let lists = ["by (", "on (", "group_left ("].map(|start| query.split(start).skip(1));
    let lists = lists.into_iter().flatten();
    Vec::from_iter(lists.flat_map(|it| it.split(')').next().unwrap().split(", ")))
}

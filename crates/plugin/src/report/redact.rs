//! Takes secrets out of a report, in two ways that back each other up: by where a value stands or
//! how it looks, and by its being the value of a Secret.

use std::collections::BTreeSet;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::forecast::LAST_APPLIED;

const HIDDEN: &str = "<redacted>";
/// A shorter value would match all over, and its places would give it away.
const LEAST_BYTES: usize = 5;
const SIGNS: [&str; 11] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
    "authorization",
    "cookie",
];
/// Entries of Secrets that tell nothing which the objects do not.
const PUBLIC_ENTRIES: [&str; 5] = ["endpoints", "host", "port", "username", "rotation"];
/// The variables that the operator sets, or that tune etcd. No other one's value is shown.
const KNOWN_VARIABLES: [&str; 6] = [
    "S3_",
    "ETCD_",
    "GOMEMLIMIT",
    "GOMAXPROCS",
    "GOGC",
    "SNAPSHOT_",
];

#[derive(Default)]
pub struct Redactor {
    values: BTreeSet<String>,
}

fn is_secret_name(name: &str) -> bool {
    let letters = name.to_lowercase().replace(['-', '_', '.'], "");
    // These name a Secret or a file, or tell clusters apart.
    let is_reference = ["name", "file", "path", "clustertoken"]
        .iter()
        .any(|it| letters.ends_with(it));
    let last_word = name
        .rsplit(['-', '_', '.'])
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let ends_like_one = ["pass", "pwd", "dsn"].contains(&last_word.as_str())
        || (last_word == "key" && !["key", "s3key"].contains(&letters.as_str()));
    !is_reference && (ends_like_one || SIGNS.iter().any(|it| letters.contains(it)))
}

/// Calls `found` with each text that stands in a secret's place, and whether its name says that it
/// is one.
fn visit(value: &mut Value, found: &mut impl FnMut(&mut String, bool)) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                match (key.as_str(), field) {
                    ("env" | "httpHeaders", Value::Array(pairs)) => {
                        for pair in pairs {
                            let name = pair["name"].as_str().unwrap_or_default();
                            let is_secret = is_secret_name(name)
                                || pair["value"].as_str().is_some_and(|it| is_login(name, it));
                            let is_known = KNOWN_VARIABLES.iter().any(|it| name.starts_with(it));
                            if let Some(Value::String(text)) =
                                pair.get_mut("value").filter(|_| is_secret || !is_known)
                            {
                                found(text, is_secret);
                            }
                        }
                    }
                    (key, Value::String(text)) if is_secret_name(key) && !text.is_empty() => {
                        found(text, true)
                    }
                    (_, field) => visit(field, found),
                }
            }
        }
        Value::Array(items) => {
            let (mut follows_flag, mut follows_user) = (false, false);
            for item in items {
                match item {
                    Value::String(word)
                        if (follows_flag && !word.starts_with('-'))
                            || (follows_user && word.contains(':')) =>
                    {
                        found(word, true)
                    }
                    Value::String(word) if is_secret_argument(word) => {
                        let start = word.find('=').map_or(0, |at| at + 1);
                        let mut value = word.split_off(start);
                        found(&mut value, true);
                        *word += &value;
                    }
                    _ => visit(item, found),
                }
                follows_user = item.as_str().is_some_and(|it| is_login(it, ":"));
                follows_flag = item.as_str().is_some_and(is_secret_flag);
            }
        }
        _ => {}
    }
}

fn is_secret_flag(word: &str) -> bool {
    word.starts_with('-') && !word.contains(['=', ' ']) && is_secret_name(word)
}

/// One whole word of a command, so its value runs to its end.
fn is_secret_argument(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(flag, value)| is_secret_flag(flag) && !is_harmless(value))
}

/// As in `--user root:password`.
fn is_login(name: &str, value: &str) -> bool {
    let name = name.to_lowercase();
    (name == "-u" || name.ends_with("-user") || name.ends_with("_user")) && value.contains(':')
}

fn is_harmless(value: &str) -> bool {
    let is_file = value.starts_with('/') && value.ends_with(".key");
    value.is_empty() || is_file || value.starts_with("$(") || value == HIDDEN
}

/// The secrets in free text: `name=value`, `name: value`, `--name value`, a URL's user, and an age
/// identity.
fn suspects(text: &str) -> Vec<&str> {
    let is_gap = |c: char| c.is_whitespace() || "\"'\\,&?;".contains(c);
    let words = Vec::from_iter(text.split(is_gap).filter(|it| !it.is_empty()));
    let is_before_quote = |word| {
        text.split(word)
            .skip(1)
            .any(|rest| rest.starts_with(['"', '\'', '\\']))
    };
    let mut found = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let next = words
            .get(index + 1)
            .copied()
            .filter(|it| !it.starts_with('-'));
        match word
            .split_once('=')
            .filter(|(name, value)| is_secret_name(name) || is_login(name, value))
        {
            Some((_, "")) if is_before_quote(word) => found.extend(next),
            Some((_, value)) => found.push(value),
            None if is_secret_flag(word) || *word == "Bearer" => found.extend(next),
            None => found.extend(next.filter(|it| is_login(word, it))),
        }
        // Not "Secret: name", which is how messages name one.
        match word
            .split_once(':')
            .filter(|(name, _)| name.ends_with("token") || name.ends_with("assword"))
        {
            Some((_, "")) => found.extend(next),
            Some((_, value)) => found.push(value),
            None => {}
        }
        found.extend(word.find("AGE-SECRET-KEY-").map(|start| &word[start..]));
    }
    for rest in text.split("://").skip(1) {
        let authority = rest
            .split(|c: char| c.is_whitespace() || "/\"".contains(c))
            .next();
        found.extend(authority.and_then(|it| Some(it.rsplit_once('@')?.0)));
    }
    found.retain(|it| !is_harmless(it));
    found
}

fn without_pem(text: &str) -> String {
    let mut blocks = text.split("-----BEGIN ");
    let mut kept = blocks.next().unwrap_or_default().to_owned();
    for block in blocks {
        let rest = block
            .split_once("-----END ")
            .and_then(|(_, end)| end.split_once("-----"));
        kept += HIDDEN;
        kept += rest.unwrap_or_default().1;
    }
    kept
}

fn each_text(value: &mut Value, change: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|it| each_text(it, change)),
        Value::Object(fields) => {
            // These repeat the rest of the object, out of reach of the rules here.
            let is_copy = |it: &Value| it.as_str().is_some_and(|it| it.contains("\"apiVersion\""));
            fields.retain(|key, it| key != LAST_APPLIED && key != "managedFields" && !is_copy(it));
            fields.values_mut().for_each(|it| each_text(it, change));
        }
        _ => {}
    }
}

impl Redactor {
    pub fn learn_entry(&mut self, key: &str, bytes: &[u8]) {
        if !PUBLIC_ENTRIES.contains(&key) {
            self.learn(&String::from_utf8_lossy(bytes));
        }
    }

    pub fn learn_from(&mut self, object: &Value) {
        let mut object = object.clone();
        visit(&mut object, &mut |text, is_secret| {
            if is_secret {
                self.learn(text);
            }
        });
        each_text(&mut object, &mut |text| {
            suspects(text).into_iter().for_each(|it| self.learn(it))
        });
    }

    /// Also as a log would have it: line by line, escaped for JSON, or in base64.
    fn learn(&mut self, value: &str) {
        let lines = value
            .lines()
            .map(str::trim)
            .filter(|it| !it.starts_with("-----"));
        let is_word = |it: &str| ["false", "simple", "enabled", "disabled"].contains(&it);
        for form in lines
            .chain([value])
            .filter(|it| it.trim().len() >= LEAST_BYTES && !is_word(it))
        {
            let quoted = [json!(form), json!(ByteString(form.into()))].map(|it| it.to_string());
            self.values
                .extend(quoted.map(|it| it[1..it.len() - 1].to_owned()));
            self.values.insert(form.trim().into());
        }
    }

    pub fn object(&self, mut object: Value) -> Value {
        visit(&mut object, &mut |text, _| *text = HIDDEN.into());
        each_text(&mut object, &mut |text| *text = self.text(text));
        object
    }

    pub fn log(&self, log: &str) -> String {
        let mut lines = String::new();
        for line in log.lines() {
            let mut line = line.to_owned();
            if let Ok(mut record @ Value::Object(_)) = serde_json::from_str(&line) {
                let mut has_secret = false;
                visit(&mut record, &mut |text, _| {
                    (*text, has_secret) = (HIDDEN.into(), true)
                });
                if has_secret {
                    line = record.to_string();
                }
            }
            lines += &line;
            lines.push('\n');
        }
        self.text(&lines)
    }

    fn text(&self, text: &str) -> String {
        let mut text = without_pem(text);
        let mut values =
            Vec::from_iter(self.values.iter().filter(|it| text.contains(*it)).cloned());
        // The longest first, or one that holds another would be left in part.
        values.sort_by_key(|it| std::cmp::Reverse(it.len()));
        for value in values {
            text = text.replace(&value, HIDDEN);
        }
        let lines = text.split_inclusive('\n');
        let hide = |line: &str| {
            suspects(line)
                .into_iter()
                .fold(line.to_owned(), |line, it| line.replace(it, HIDDEN))
        };
        lines.map(hide).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_keeps_its_settings_and_loses_every_leak() {
        let pod = json!({
            "metadata": {"annotations": {LAST_APPLIED: "leak-1", "example.com/api-token": "leak-2",
                "ca": "-----BEGIN CERTIFICATE-----\nleak-3\n-----END CERTIFICATE-----\n"}},
            "spec": {"clusterToken": "kept-1", "volumes": [{"secret": {"secretName": "kept-2"}}], "containers": [{
                "command": ["etcd", "--initial-cluster-token=kept-3", "--key-file=kept-4", "--password", "leak-4", "--api-key=leak-5"],
                "args": ["sh", "-c", "DB_PASS='leak-6' curl https://user:leak-7@kept-5/x?token=leak-8"],
                "env": [{"name": "GOMEMLIMIT", "value": "kept-6"}, {"name": "ETCD_PASSWORD", "value": "leak-9"},
                    {"name": "ANYTHING", "value": "leak-10"}, {"name": "A", "valueFrom": {"secretKeyRef": {"key": "kept-7"}}}],
            }]},
        });
        let mut redactor = Redactor::default();
        redactor.learn_from(&pod);
        let text = redactor.object(pod).to_string();
        assert!(!text.contains("leak"), "{text}");
        assert_eq!(text.matches("kept-").count(), 7, "{text}");
        assert_eq!(
            redactor.log("saw leak-9 and leak-5"),
            "saw <redacted> and <redacted>\n"
        );
    }

    #[test]
    fn logins_go_in_every_spelling() {
        let pod = json!({
            "annotations": {"kapp.k14s.io/original": r#"{"apiVersion":"v1","a":"leak"}"#},
            "command": ["--user=root:leak", "--user", "root:leak1", "--password=a;leak", "https://u:a,leak@host"],
            "env": [{"name": "ETCD_USER", "value": "root:leak2"}],
        });
        let log =
            "authenticate:<name:root simple_token:leak >\npassword: leak\netcdctl --user root:leak";
        let text = Redactor::default().object(pod).to_string() + &Redactor::default().log(log);
        assert!(!text.contains("leak"), "{text}");
    }

    #[test]
    fn etcds_own_words_stay() {
        let log = "etcd_snap_bucket{le=\"0.001\"} 1\nclient-key=, ca = a, client-key=/tls/peer.key\n{\"discovery-token\":\"\"}\n";
        let mut redactor = Redactor::default();
        redactor.learn_from(&json!({"env": [{"name": "S3_KEY", "value": "etcd_snap"}]}));
        assert_eq!(redactor.log(log), log);
    }

    #[test]
    fn a_log_loses_the_values_of_secrets_in_any_form() {
        let mut redactor = Redactor::default();
        redactor.learn_entry("password", "pä\"ss word\n".as_bytes());
        redactor.learn_entry("host", b"etcd-client");
        let log = "pä\"ss word\n{\"a\":\"pä\\\"ss word\"}\ncMOkInNzIHdvcmQ=\n{\"token\":\"abc.12\"}\n\
            AGE-SECRET-KEY-1ABC etcd-client\n-----BEGIN PRIVATE KEY-----\ncut short";
        let expected = "#\n{\"a\":\"#\"}\n#\n{\"token\":\"#\"}\n# etcd-client\n#";
        assert_eq!(redactor.log(log), expected.replace('#', HIDDEN));
    }
}

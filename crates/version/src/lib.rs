//! etcd's release numbers, for the operator and its agents alike.

use std::fmt;

/// An etcd release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

/// A release line such as 3.6. The storage format changes only between these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Minor(pub u32, pub u32);

impl Minor {
    pub fn next(self) -> Self {
        Self(self.0, self.1.saturating_add(1))
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl Version {
    /// Takes `3.6.18` and `v3.6.18`, and drops a suffix such as `-rc.0` from what etcd reports.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let release = text.strip_prefix('v').unwrap_or(text);
        let mut numbers = release.split(['-', '+']).next()?.split('.');
        let mut next = || numbers.next()?.parse().ok();
        let version = Self(next()?, next()?, next()?);
        numbers.next().is_none().then_some(version)
    }

    pub fn minor(self) -> Minor {
        Minor(self.0, self.1)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_versions_as_they_are_typed_and_reported() {
        for text in ["3.6.18", "v3.6.18", "3.6.18-rc.0", " v3.6.18-rc.1\n"] {
            assert_eq!(Version::parse(text), Some(Version(3, 6, 18)));
        }
        for text in [
            "",
            "3",
            "3.6",
            "3.6.x",
            "-3.6.1",
            "3.6.18.1",
            "latest",
            "3.6.99999999999",
        ] {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }
}

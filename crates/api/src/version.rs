use std::fmt;

/// An etcd release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    /// Takes `3.6.18` and `v3.6.18`, and drops a suffix such as `-rc.0` from what etcd reports.
    pub fn parse(text: &str) -> Option<Self> {
        let release = text.strip_prefix('v').unwrap_or(text);
        let mut numbers = release.split(['-', '+']).next()?.split('.');
        let mut next = || numbers.next()?.parse().ok();
        let version = Self(next()?, next()?, next()?);
        numbers.next().is_none().then_some(version)
    }

    pub fn minor(self) -> (u32, u32) {
        (self.0, self.1)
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
        for text in ["3.6.18", "v3.6.18", "3.6.18-rc.0"] {
            assert_eq!(Version::parse(text), Some(Version(3, 6, 18)));
        }
        for text in ["", "3.6", "3.6.18.1", "latest", "3.6.99999999999"] {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }
}

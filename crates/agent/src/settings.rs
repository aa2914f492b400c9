//! Reads options. Each is optional to clap, so that a missing one ends in a report and not in a
//! usage message that no one sees.

use transport::{Error, Result};

/// An empty value means unset.
pub fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.trim().is_empty())
}

pub fn required<'a>(value: &'a Option<String>, variable: &str) -> Result<&'a str> {
    given(value).ok_or_else(|| Error::Permanent(format!("{variable} is empty or unset; set it")))
}

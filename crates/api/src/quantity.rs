use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

/// A size in bytes, rounded up. The API server rewrites `1.5Gi` as `1536Mi`, so sizes cannot be
/// compared as text.
pub fn bytes(quantity: &Quantity) -> Option<u64> {
    Some((thousandths(quantity)? / 1e3).ceil() as u64)
}

/// A whole number, as Kubernetes keeps no finer part of any amount.
pub fn thousandths(quantity: &Quantity) -> Option<f64> {
    let text = quantity.0.as_str();
    let split = text.find(char::is_alphabetic).unwrap_or(text.len());
    let (number, suffix) = text.split_at(split);
    let power =
        |letter: &str| Some("KMGTPE".find(letter).filter(|_| letter.len() == 1)? as i32 + 1);
    let scale = match suffix {
        "" => 1.0,
        "m" => 1e-3,
        "k" => 1e3,
        _ => match (suffix.strip_suffix('i'), power(suffix)) {
            (Some(letter), _) => 1024_f64.powi(power(letter)?),
            (None, Some(power)) => 1000_f64.powi(power),
            (None, None) => 10_f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
        },
    };
    // Thousandths first, so that the error in 1.1 * 1e9 does not round up to another byte.
    Some((number.parse::<f64>().ok()? * scale * 1e3).round())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_sizes_are_equal_however_they_are_written() {
        let size = |text: &str| bytes(&Quantity(text.into()));
        assert_eq!(size("1Gi"), Some(1 << 30));
        for (typed, stored) in [
            ("1.5Gi", "1536Mi"),
            ("1.1G", "1100M"),
            ("1.1Gi", "1181116006400m"),
            ("2e9", "2G"),
            ("1000000", "1000k"),
        ] {
            assert!(size(typed).is_some());
            assert_eq!(size(typed), size(stored), "{typed}");
        }
        for text in ["", "Gi", "1GB", "1i", "1é"] {
            assert_eq!(size(text), None, "{text}");
        }
    }
}

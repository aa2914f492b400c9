//! Signs a token as etcd does with `sign-method=HS256`.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use ring::hmac;

use crate::Sensitive;

const LIFETIME_SECONDS: i64 = 3600;

/// Its auth revision is the oldest there is, so etcd takes it for administration, and refuses to
/// read or write keys with it.
pub fn root_token(key: &Sensitive, now: Timestamp) -> Sensitive {
    let expiry = now.as_second() + LIFETIME_SECONDS;
    let claims = format!(r#"{{"username":"root","revision":1,"exp":{expiry}}}"#);
    let parts = [r#"{"alg":"HS256","typ":"JWT"}"#, &claims];
    let signed = parts.map(|it| URL_SAFE_NO_PAD.encode(it)).join(".");
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.expose().as_bytes());
    let signature = URL_SAFE_NO_PAD.encode(hmac::sign(&key, signed.as_bytes()));
    Sensitive::new(&format!("{signed}.{signature}"))
}

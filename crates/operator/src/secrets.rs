//! Fills in the keys, certificates and passwords that a draft of a Secret asks for.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use plan::{Content, Draft, Fresh, pair_entries};

/// As in a merge patch, None takes an entry away.
pub fn data(draft: &Draft) -> Result<BTreeMap<String, Option<ByteString>>, tls::Error> {
    let mut entries = draft.entries.clone();
    for fresh in &draft.fresh {
        match fresh {
            Fresh::Leaf {
                stem,
                request,
                signer,
            } => entries.extend(pair_entries(stem, &tls::issue(request, signer)?)),
            Fresh::Authority { request, key } => entries.extend(pair_entries(
                "tls",
                &tls::self_signed(request, key.as_ref())?,
            )),
            Fresh::TokenKey => {
                _ = entries.insert(
                    plan::TOKEN_KEY.into(),
                    Content::Text(tls::random_token_key()?),
                )
            }
            Fresh::Password => {
                _ = entries.insert("password".into(), Content::Text(tls::random_password()?))
            }
        }
    }
    let mut data = BTreeMap::from_iter(draft.dropped.iter().map(|name| (name.clone(), None)));
    for (name, content) in entries {
        data.extend(
            content
                .to_text()
                .map(|it| (name, Some(ByteString(it.into())))),
        );
    }
    Ok(data)
}

//! Reads a range of keys from etcd, a few megabytes at a time.

use etcd_client::{Client, GetOptions, GetResponse, KvClient};
use membership::is_too_large;

const FIRST_PAGE_KEYS: usize = 8;
const PAGE_BYTES: usize = 4 << 20;
const MAX_PAGE_BYTES: usize = 16 << 20;

pub struct Pages {
    kv: KvClient,
    /// `None` after the last page.
    from: Option<Vec<u8>>,
    end: Vec<u8>,
    limit: usize,
    most_keys: usize,
    /// 0 for the latest.
    pub revision: i64,
}

impl Pages {
    /// Of the keys that begin with `prefix`, with up to `most_keys` in a page.
    pub fn new(client: &Client, prefix: &[u8], revision: i64, most_keys: usize) -> Self {
        let mut end = prefix.to_vec();
        while end.pop_if(|it| *it == u8::MAX).is_some() {}
        // To etcd, a zero byte is the first key of all, and as an end it is none.
        match end.last_mut() {
            Some(last) => *last += 1,
            None => end.push(0),
        }
        Self {
            kv: client.kv_client().max_decoding_message_size(MAX_PAGE_BYTES),
            from: Some(if prefix.is_empty() {
                vec![0]
            } else {
                prefix.to_vec()
            }),
            end,
            limit: FIRST_PAGE_KEYS,
            most_keys,
            revision,
        }
    }

    pub async fn next(&mut self) -> Result<Option<GetResponse>, etcd_client::Error> {
        while let Some(from) = &self.from {
            let options = GetOptions::new()
                .with_range(self.end.clone())
                .with_revision(self.revision);
            match self
                .kv
                .get(from.clone(), Some(options.with_limit(self.limit as i64)))
                .await
            {
                Ok(page) => {
                    let keys = page.kvs();
                    self.from = keys
                        .last()
                        .filter(|_| page.more())
                        .map(|it| [it.key(), &[0]].concat());
                    let bytes: usize = keys
                        .iter()
                        .map(|it| it.key().len() + it.value().len())
                        .sum();
                    self.limit = (PAGE_BYTES * keys.len() / bytes.max(1))
                        .clamp(1, self.most_keys.min(self.limit * 2));
                    return Ok(Some(page));
                }
                Err(error) if is_too_large(&error) && self.limit > 1 => {
                    self.limit = self.limit.div_ceil(8)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}

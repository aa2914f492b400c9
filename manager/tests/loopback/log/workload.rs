//! Seeded writes of every kind that makes a revision.

use std::collections::BTreeMap;

use etcd_client::{Client, DeleteOptions, LeaseGrantOptions, PutOptions, Txn, TxnOp};
use fastrand::Rng;

use super::pause;

pub struct Workload {
    pub rng: Rng,
    client: Client,
    /// Every lease that was granted, with its TTL.
    pub leases: BTreeMap<i64, i64>,
}

impl Workload {
    pub fn new(client: &Client, seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            client: client.clone(),
            leases: BTreeMap::new(),
        }
    }

    fn key(&mut self) -> Vec<u8> {
        vec![self.rng.u8(b'a'..=b'e'), 0, self.rng.u8(..20), 255]
    }

    fn value(&mut self) -> Vec<u8> {
        let mut value = vec![0; self.rng.usize(..2_000) >> self.rng.u32(..12)];
        self.rng.fill(&mut value);
        value
    }

    pub async fn run(&mut self, steps: usize) {
        for step in 0..steps {
            let (key, value) = (self.key(), self.value());
            let put = TxnOp::put(key.clone(), value.clone(), None);
            let delete = |options| TxnOp::delete(key.clone(), options);
            let nested = |operation| TxnOp::txn(Txn::new().and_then([operation]));
            let operations = match step % 12 {
                0 => {
                    let put = |n| TxnOp::put([key[0], 1, n], self.value(), None);
                    (0..200).map(put).collect()
                }
                1 | 2 => {
                    let ttl = if step % 12 == 1 {
                        1
                    } else {
                        self.rng.i64(500..900)
                    };
                    let options = PutOptions::new().with_lease(self.grant(ttl).await);
                    vec![TxnOp::put(key, value, Some(options))]
                }
                3 => vec![TxnOp::delete(
                    [key[0], 1],
                    Some(DeleteOptions::new().with_prefix()),
                )],
                4 => vec![delete(None)],
                // The two ways to put and delete one key in one revision, and both at once.
                5 => vec![nested(put), nested(delete(None))],
                6 | 7 => {
                    for key in ["x", "y", "z"] {
                        self.client.put(key, "old", None).await.unwrap();
                    }
                    let onward = TxnOp::delete("x", Some(DeleteOptions::new().with_from_key()));
                    let mut operations = vec![put, onward, nested(TxnOp::put("y", value, None))];
                    operations.extend((step % 12 == 7).then(|| nested(TxnOp::delete("y", None))));
                    operations
                }
                8 if self.rng.u8(..3) == 0 => {
                    let lease = *self.rng.choice(self.leases.keys()).unwrap();
                    // It may have expired.
                    let _ = self.client.lease_revoke(lease).await;
                    continue;
                }
                _ => vec![put],
            };
            self.client
                .txn(Txn::new().and_then(operations))
                .await
                .unwrap();
            pause(5).await;
        }
    }

    pub async fn grant(&mut self, ttl: i64) -> i64 {
        let id = self.rng.i64(..);
        let options = Some(LeaseGrantOptions::new().with_id(id));
        let granted = self.client.lease_grant(ttl, options).await.unwrap();
        self.leases.insert(id, granted.ttl());
        id
    }
}

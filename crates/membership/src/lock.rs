//! A lock among the operators of one etcd. Only one of them can grant a lease with a given ID, and
//! a lease without keys changes no revision.

use etcd_client::LeaseGrantOptions;

use crate::{Connection, Error, WRITE_TIMEOUT, within};

/// "etcd-op!" in ASCII. Operators of every release must agree on it.
const LEASE: i64 = 0x6574_6364_2d6f_7021;

impl Connection {
    pub async fn lock(&self, seconds: i64) -> Result<(), Error> {
        let (mut client, id) = (
            self.client.lease_client(),
            LeaseGrantOptions::new().with_id(LEASE),
        );
        within(WRITE_TIMEOUT, client.grant(seconds, Some(id)))
            .await
            .map(drop)
    }

    /// A lease has no owner, so this and [`Self::unlock`] are only for one who surely still holds
    /// it.
    pub async fn renew_lock(&self) -> Result<(), Error> {
        within(WRITE_TIMEOUT, self.client.lease_client().keep_alive(LEASE))
            .await
            .map(drop)
    }

    pub async fn unlock(&self) -> Result<(), Error> {
        within(WRITE_TIMEOUT, self.client.lease_client().revoke(LEASE))
            .await
            .map(drop)
    }
}

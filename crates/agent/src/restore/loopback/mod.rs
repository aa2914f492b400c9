//! Runs the etcd image's own etcd on scratch data, as a cluster of one that only we can reach.

mod process;

use std::time::Duration;

use etcd_client::{Client, StatusResponse};
use tokio::fs::File;
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::time::{sleep, timeout};
use transport::{Error, Result};

use super::WRITE_BUFFER_BYTES;
use super::data_dir::DataDir;
use crate::integrity::{Damage, Verifier};
use crate::snapshot::access::Access;
use crate::snapshot::member::{Unfit, reason};
use crate::snapshot::source::Source;
pub use process::Etcd;

/// Short, since leases run from the moment that etcd leads until a snapshot begins. Each then has
/// its whole time to live again, and a second more.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const STATUS_DEADLINE: Duration = Duration::from_secs(10);
/// Lets an etcd that broke off a call finish dying, as its log says more than the call's error.
const EXIT_GRACE: Duration = Duration::from_secs(2);

pub struct Server {
    url: String,
    access: Access,
    patience: Duration,
}

impl Etcd {
    /// Does `work` and stops etcd. If the data is what ends etcd first, `unusable` words the error.
    pub async fn run<T>(
        mut self,
        work: impl AsyncFnOnce(&Server) -> Result<T>,
        unusable: impl Fn(String) -> Error,
    ) -> Result<T> {
        let server = Server {
            url: self.url.clone(),
            access: self.access.clone(),
            patience: self.patience,
        };
        let work = async {
            let outcome = work(&server).await;
            if let Err(Error::Retryable(_)) = outcome {
                sleep(EXIT_GRACE).await;
            }
            outcome
        };
        tokio::select! {
            outcome = work => outcome,
            error = self.failure(unusable) => Err(error),
        }
    }
}

impl Server {
    pub async fn until(&self, holds: impl Fn(&StatusResponse) -> bool) -> Result<Client> {
        timeout(self.patience, self.poll(holds)).await.map_err(|_| {
            Error::Permanent(format!(
                "the etcd on loopback did not serve within {} s; check the container's CPU limit \
                 and the volume, or use another member or backup",
                self.patience.as_secs()
            ))
        })
    }

    async fn poll(&self, holds: impl Fn(&StatusResponse) -> bool) -> Client {
        loop {
            let ask = async {
                let mut client = self.access.connect(&self.url).await?;
                Ok::<_, Unfit>((client.status().await?, client))
            };
            match timeout(STATUS_DEADLINE, ask).await {
                Ok(Ok((status, client))) if holds(&status) => return client,
                _ => sleep(POLL_INTERVAL).await,
            }
        }
    }

    pub async fn until_leading(&self) -> Result<Client> {
        self.until(|status| status.leader() != 0).await
    }

    /// Into the scratch download of `data_dir`.
    pub async fn save_snapshot(&self, data_dir: &DataDir) -> Result<()> {
        let path = data_dir.scratch_download();
        let unwritable = |error| Error::writing(&path, &error);
        let damaged = |damage: Damage| {
            Error::Retryable(format!(
                "the snapshot of the working copy was not used, as {damage}; check the volume"
            ))
        };
        let mut source = Source::first_fit(&[&self.url], &self.access).await?;
        let file = File::from_std(data_dir.create_download().await?);
        let mut file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        let mut verifier = Verifier::new();
        while let Some(message) = source.read().await? {
            verifier.update(message.blob()).map_err(damaged)?;
            file.write_all(message.blob()).await.map_err(unwritable)?;
        }
        verifier.finish().map_err(damaged)?;
        file.flush().await.map_err(unwritable)
    }
}

/// Words for a call that failed.
pub fn cannot(what: &str) -> impl Fn(etcd_client::Error) -> Error {
    move |error| {
        Error::Retryable(format!(
            "the etcd on loopback could not {what} ({}); \
             check the container's memory limit and the volume",
            reason(&error)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_etcd_that_never_serves_is_given_up_on() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server {
            url: format!("http://{}", silent.local_addr().unwrap()),
            access: Access::default(),
            patience: Duration::from_millis(50),
        };
        let Err(Error::Permanent(why)) = server.until_leading().await else {
            panic!("it did not give up for good");
        };
        assert!(why.contains("did not serve"), "{why}");
    }
}

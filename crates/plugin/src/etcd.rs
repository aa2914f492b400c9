//! Connects to each member through a tunnel, logs in where etcd asks for that, and hears how it is.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use api::names;
use futures::future::{join_all, try_join_all};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use membership::{Access, Connection, Error, Member, Status};
use plan::PodView;
use tls::{Certificate, Sensitive};

use crate::keys::{self, Keys};
use crate::target::Target;
use crate::tunnel::Tunnel;

pub struct Etcd {
    pub keys: Keys,
    /// One for each Pod whose etcd is running.
    pub links: Vec<Link>,
    /// The user and password that etcd took, if it wanted any.
    pub login: Option<(String, Sensitive)>,
    /// Why it took none.
    lockout: Option<String>,
    access: Access,
}

pub struct Link {
    pub name: String,
    pub tunnel: Tunnel,
    pub has_tls: bool,
    is_ready: bool,
    pub served: Option<Certificate>,
    connection: Result<Connection, Error>,
    pub status: Option<Status>,
    /// Read after a linearizable read, so it proves a quorum.
    pub member_list: Option<Vec<Member>>,
    error: Option<Error>,
}

/// Puts a deadline on a call that `membership` does not have.
pub async fn within<T>(
    seconds: u64,
    call: impl Future<Output = Result<T, etcd_client::Error>>,
) -> Result<T, Error> {
    let answer = tokio::time::timeout(Duration::from_secs(seconds), call).await;
    Ok(answer.map_err(|_| Error::Unanswered("timed out".into()))??)
}

impl Etcd {
    pub async fn of(target: &Target<'_>) -> Result<Self> {
        Self::reach(target, &target.pods().await?).await
    }

    /// A member that does not answer is no failure.
    pub async fn reach(target: &Target<'_>, pods: &[Pod]) -> Result<Self> {
        let keys = Keys::find(target, pods).await?;
        let mut access = Access::default();
        let config = tls::client_config(&keys.authorities, keys.identity.as_ref());
        access.tls = config.ok().map(Arc::new);
        let running = pods.iter().filter(|pod| is_running(pod));
        let links =
            try_join_all(running.map(|pod| Link::open(target, pod, &keys, &access))).await?;
        let mut etcd = Self {
            keys,
            links,
            login: None,
            lockout: None,
            access,
        };
        join_all(etcd.links.iter_mut().map(Link::ask)).await;
        let is_told_to = target.global().credentials_secret.is_some();
        if is_told_to || etcd.links.iter().any(Link::is_denied) {
            match etcd.log_in().await {
                Ok(()) => {
                    let able = etcd.links.iter_mut().filter(|it| it.answers());
                    join_all(able.map(Link::ask)).await;
                }
                // The certificate may have more rights than the user meant to use.
                Err(why) if is_told_to => bail!("cannot log in to {}: {why}", target.name),
                Err(why) => etcd.lockout = Some(why),
            }
        }
        Ok(etcd)
    }

    async fn log_in(&mut self) -> Result<(), String> {
        let able = self.links.iter().filter(|it| it.answers());
        let able = Vec::from_iter(able.filter_map(|it| it.connection.as_ref().ok()));
        if able.is_empty() {
            return Ok(());
        }
        for (user, password) in &self.keys.logins {
            let answers = join_all(able.iter().map(|it| it.log_in(user, password))).await;
            if let Some(token) = answers.iter().flatten().next() {
                self.access.set_token(Some(token.expose()));
                self.login = Some((user.clone(), password.clone()));
                return Ok(());
            }
            if answers.contains(&Err(Error::AuthIsOff)) {
                return Ok(());
            }
            if !answers
                .iter()
                .any(|it| matches!(it, Err(Error::WrongPassword | Error::NoPassword)))
            {
                return Err("etcd wants a login, and cannot check one without quorum".into());
            }
        }
        let cause = match (self.keys.logins.first(), &self.keys.obstacle) {
            (Some((user, _)), _) => format!("etcd refuses the password of {user}"),
            (None, Some(obstacle)) => format!("etcd wants a login, and {obstacle}"),
            (None, None) => "etcd wants a login".into(),
        };
        Err(format!(
            "{cause}; name a Secret with a good password in --credentials-secret"
        ))
    }

    pub fn link(&self, name: &str) -> Option<&Link> {
        self.links.iter().find(|it| it.name == name)
    }

    /// It is for want of rights or keys that the member could not be asked, so it may well be
    /// healthy.
    pub fn is_shut_out(&self, link: &Link) -> bool {
        let is_forbidden = link
            .tunnel
            .refusal()
            .is_some_and(|it| it.contains("forbidden"));
        let lacks_keys =
            link.has_tls && self.keys.obstacle.is_some() && self.keys.identity.is_none();
        link.is_denied() || (link.status.is_none() && (is_forbidden || lacks_keys))
    }

    /// Why the member gave no full answer.
    pub fn trouble(&self, link: &Link) -> Option<String> {
        let error = link.error.as_ref()?;
        Some(match (link.tunnel.refusal(), error) {
            (Some(refusal), _) => refusal.into(),
            (_, Error::Denied(why)) => self.lockout.clone().unwrap_or(why.clone()),
            _ if link.status.is_some() => "it cannot reach a quorum".into(),
            _ if link.has_tls && self.keys.authorities.is_empty() => {
                let obstacle = self.keys.obstacle.as_deref();
                format!(
                    "there is no CA to check it by: {}",
                    obstacle.unwrap_or("no Secret has its ca.crt")
                )
            }
            _ if link.has_tls && self.keys.identity.is_none() && link.served.is_some() => {
                let obstacle = self.keys.obstacle.as_deref().unwrap_or("no Secret has one");
                format!("{error}; it may want a client certificate, and {obstacle}")
            }
            _ => error.to_string(),
        })
    }

    /// The leader, or else a member in the quorum, or else any that answers.
    pub fn best(&self, target: &Target) -> Result<&Link> {
        let able = self
            .links
            .iter()
            .filter(|it| it.answers() && (self.lockout.is_none() || !it.is_denied()));
        let best = able.max_by_key(|it| (it.member_list.is_some(), it.leads()));
        best.ok_or_else(|| {
            let mut each = self
                .links
                .iter()
                .filter_map(|it| Some((&it.name, self.trouble(it)?)));
            match each.next_back() {
                Some((name, why)) => anyhow!("cannot get into {name}: {why}"),
                None => anyhow!(
                    "etcd runs in no Pod of {}; see: {}",
                    target.name,
                    target.command("status")
                ),
            }
        })
    }

    /// etcd's members. Without quorum, as one member remembers them.
    pub async fn member_list(&self, target: &Target<'_>) -> Result<Vec<Member>> {
        let link = self.best(target)?;
        if let Some(member_list) = &link.member_list {
            return Ok(member_list.clone());
        }
        let list = within(3, link.connection()?.client().member_list()).await;
        let list =
            list.map_err(|error| anyhow!("{} does not list the members: {error}", link.name))?;
        Ok(list.members().to_vec())
    }
}

fn is_running(pod: &Pod) -> bool {
    let has_other_name = keys::etcd_container(pod).is_some_and(|it| it.name != "etcd");
    PodView::from(pod).running_since.is_some() || has_other_name
}

impl Link {
    async fn open(target: &Target<'_>, pod: &Pod, keys: &Keys, access: &Access) -> Result<Self> {
        let (name, has_tls) = (pod.name_any(), keys::serves_tls(pod));
        let tunnel = Tunnel::open(target.kube, &name, names::CLIENT_PORT).await?;
        let served = match has_tls {
            true => {
                membership::shake_hands(tunnel.address, keys.identity.as_ref())
                    .await
                    .served
            }
            false => None,
        };
        // The tunnel's address is in no certificate of the user's, but one of these names is.
        let (cluster, namespace) = (&target.name, &target.kube.namespace);
        let service = pod.spec.as_ref().and_then(|it| it.subdomain.as_ref());
        let hosts = [
            format!("{name}.{}.{namespace}.svc", service.unwrap_or(cluster)),
            format!("{}.{namespace}.svc", names::client_service(cluster)),
            "localhost".into(),
            "127.0.0.1".into(),
        ];
        let host = hosts
            .iter()
            .find(|host| served.as_ref().is_some_and(|it| it.covers(host)));
        let url = names::with_tls(format!("http://{}", tunnel.address), has_tls);
        Ok(Self {
            connection: Connection::open_with(&url, Some(host.unwrap_or(&hosts[0])), access).await,
            name,
            tunnel,
            has_tls,
            is_ready: PodView::from(pod).is_ready(),
            served,
            status: None,
            member_list: None,
            error: None,
        })
    }

    async fn ask(&mut self) {
        let connection = match &self.connection {
            Ok(connection) => connection,
            Err(error) => {
                self.error = Some(error.clone());
                return;
            }
        };
        let mut reply = connection.probe().await;
        // The first call also sets the tunnel up, which on a slow link uses its time up.
        if self.is_ready
            && reply.status.is_none()
            && matches!(reply.error, Some(Error::Unanswered(_)))
        {
            reply = connection.probe().await;
        }
        self.status = reply.status.or(self.status.take());
        self.member_list = reply.members.or(self.member_list.take());
        self.error = reply.error;
    }

    pub fn connection(&self) -> Result<&Connection> {
        self.connection
            .as_ref()
            .map_err(|error| anyhow!("cannot connect to {}: {error}", self.name))
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.error, Some(Error::Denied(_)))
    }

    pub fn answers(&self) -> bool {
        self.status.is_some() || self.is_denied()
    }

    pub fn id(&self) -> Option<u64> {
        Some(self.status.as_ref()?.header()?.member_id())
    }

    pub fn leads(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(|it| Some(it.leader()) == self.id())
    }
}

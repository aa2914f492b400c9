//! etcd's users and roles. Every call here, reads too, goes through the raft log.

use etcd_client::{Permission, PermissionType, RoleRevokePermissionOptions};
use tls::Sensitive;
use tonic::codegen::http::uri::PathAndQuery;

use crate::{Connection, Error, WRITE_TIMEOUT, ask, within};

/// Both the user and the role that may do anything.
pub const ROOT: &str = "root";

/// etcd-client lacks this call.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct AuthStatus {
    #[prost(bool, tag = "2")]
    pub enabled: bool,
    /// Moves on with every change to a user or a role.
    #[prost(uint64, tag = "3")]
    pub revision: u64,
}

fn unless_done(result: Result<(), Error>) -> Result<(), Error> {
    match result {
        Err(Error::Outdated(_)) => Ok(()),
        result => result,
    }
}

async fn write<T>(call: impl Future<Output = Result<T, etcd_client::Error>>) -> Result<(), Error> {
    within(WRITE_TIMEOUT, call).await.map(drop)
}

impl Connection {
    pub async fn auth_status(&self) -> Result<AuthStatus, Error> {
        let mut grpc = tonic::client::Grpc::new(self.channel.clone());
        ask(async {
            grpc.ready()
                .await
                .map_err(|error| tonic::Status::unavailable(error.to_string()))?;
            let path = PathAndQuery::from_static("/etcdserverpb.Auth/AuthStatus");
            let reply = grpc.unary(
                tonic::Request::new(()),
                path,
                tonic_prost::ProstCodec::default(),
            );
            Ok(reply.await?.into_inner())
        })
        .await
    }

    /// Returns a token.
    pub async fn log_in(&self, user: &str, password: &Sensitive) -> Result<Sensitive, Error> {
        let mut client = self.client.auth_client();
        let reply = ask(client.authenticate(user.into(), password.expose().into())).await?;
        Ok(Sensitive::new(reply.token()))
    }

    /// Takes up wherever an earlier attempt stopped.
    pub async fn enable_auth(&self, password: &Sensitive) -> Result<(), Error> {
        match self.add_user(ROOT, password).await {
            Err(Error::Outdated(_)) => self.set_password(ROOT, password).await?,
            added => added?,
        }
        unless_done(self.add_role(ROOT).await)?;
        self.grant_role(ROOT, ROOT).await?;
        write(self.client.auth_client().auth_enable()).await
    }

    pub async fn users(&self) -> Result<Vec<String>, Error> {
        Ok(ask(self.client.auth_client().user_list())
            .await?
            .users()
            .into())
    }

    pub async fn roles(&self) -> Result<Vec<String>, Error> {
        Ok(ask(self.client.auth_client().role_list())
            .await?
            .roles()
            .into())
    }

    pub async fn roles_of(&self, user: &str) -> Result<Vec<String>, Error> {
        Ok(ask(self.client.auth_client().user_get(user))
            .await?
            .roles()
            .into())
    }

    pub async fn permissions(&self, role: &str) -> Result<Vec<Permission>, Error> {
        Ok(ask(self.client.auth_client().role_get(role))
            .await?
            .permissions())
    }

    pub async fn add_user(&self, user: &str, password: &Sensitive) -> Result<(), Error> {
        write(
            self.client
                .auth_client()
                .user_add(user, password.expose(), None),
        )
        .await
    }

    pub async fn set_password(&self, user: &str, password: &Sensitive) -> Result<(), Error> {
        write(
            self.client
                .auth_client()
                .user_change_password(user, password.expose()),
        )
        .await
    }

    pub async fn delete_user(&self, user: &str) -> Result<(), Error> {
        write(self.client.auth_client().user_delete(user)).await
    }

    pub async fn add_role(&self, role: &str) -> Result<(), Error> {
        write(self.client.auth_client().role_add(role)).await
    }

    pub async fn delete_role(&self, role: &str) -> Result<(), Error> {
        write(self.client.auth_client().role_delete(role)).await
    }

    pub async fn grant_role(&self, user: &str, role: &str) -> Result<(), Error> {
        write(self.client.auth_client().user_grant_role(user, role)).await
    }

    /// Replaces what the role may do with this range of keys. None takes the range away.
    pub async fn permit(
        &self,
        role: &str,
        [key, end]: [&[u8]; 2],
        access: Option<PermissionType>,
    ) -> Result<(), Error> {
        let mut client = self.client.auth_client();
        match access {
            Some(access) => {
                write(
                    client.role_grant_permission(
                        role,
                        Permission::new(access, key).with_range_end(end),
                    ),
                )
                .await
            }
            None => {
                let range = RoleRevokePermissionOptions::new().with_range_end(end);
                write(client.role_revoke_permission(role, key, Some(range))).await
            }
        }
    }
}

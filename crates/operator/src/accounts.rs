//! Sends a change of users and roles to etcd.

use api::Access;
use membership::{Connection, Error, PermissionType};
use plan::AccountChange;

pub async fn send(etcd: &Connection, change: &AccountChange) -> Result<(), Error> {
    match change {
        AccountChange::Enable(password) => etcd.enable_auth(password).await,
        AccountChange::AddUser(name, password) => {
            let password = password.clone().map_or_else(tls::random_password, Ok);
            etcd.add_user(
                name,
                &password.map_err(|error| Error::Refused(error.to_string()))?,
            )
            .await
        }
        AccountChange::SetPassword(name, password) => etcd.set_password(name, password).await,
        AccountChange::DeleteUser(name) => etcd.delete_user(name).await,
        AccountChange::AddRole(role) => etcd.add_role(&role.to_string()).await,
        AccountChange::DeleteRole(role) => etcd.delete_role(&role.to_string()).await,
        AccountChange::Grant(role) => etcd.grant_role(&role.username, &role.to_string()).await,
        AccountChange::Permit(role, [key, end], access) => {
            let access = access.map(|access| match access {
                Access::Read => PermissionType::Read,
                Access::Write => PermissionType::Write,
                Access::ReadWrite => PermissionType::Readwrite,
            });
            etcd.permit(&role.to_string(), [key, end], access).await
        }
    }
}

//! Creates nodes, and sets their ACLs.

use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, Error, Permission, Stat};

/// The ACL of a node that a write creates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeAccess {
    /// Every client has all permissions. This is the default without a login.
    Open,
    /// Every client can read, as Java Sentinel's data source requires, and only the authenticated user can write. This
    /// is the default with a login.
    WorldRead,
    /// Only the authenticated user has access.
    Private,
}

/// Creates the node at `path`, and its missing ancestors.
pub(crate) async fn create_node(
    client: &Client,
    path: &str,
    body: &[u8],
    mode: CreateMode,
    access: NodeAccess,
) -> Result<Stat, Error> {
    create_missing_ancestors(client, path, access).await?;
    let world_read_acls = [Acl::new(Permission::ALL, AuthId::authed()), Acl::new(Permission::READ, AuthId::anyone())];
    let options = mode.with_acls(match access {
        NodeAccess::Open => Acls::anyone_all(),
        NodeAccess::WorldRead => Acls::new(&world_read_acls),
        NodeAccess::Private => Acls::creator_all(),
    });
    let (stat, _) = client.create(path, body, &options).await?;
    Ok(stat)
}

async fn create_missing_ancestors(client: &Client, path: &str, access: NodeAccess) -> Result<(), Error> {
    if let Some((parent, _)) = path.rsplit_once('/')
        && !parent.is_empty()
        && client.check_stat(parent).await?.is_none()
    {
        // Other applications create their nodes under the same parent.
        let shared_acls = [
            Acl::new(Permission::ALL, AuthId::authed()),
            Acl::new(Permission::READ | Permission::CREATE, AuthId::anyone()),
        ];
        let acls = if access == NodeAccess::Open { Acls::anyone_all() } else { Acls::new(&shared_acls) };
        client.mkdir(parent, &CreateMode::Persistent.with_acls(acls)).await?;
    }
    Ok(())
}

//! The credentials of secured servers.

/// The user name on a server that [`Server::start_secured`](crate::Server::start_secured) started.
pub const USER: &str = "root";
/// The password of [`USER`]. On Consul it is the management token.
pub const PASSWORD: &str = "s3cret-pa55";

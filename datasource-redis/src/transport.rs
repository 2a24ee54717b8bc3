//! Opens connections to a Redis server or sentinel.

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ErrorKind, IntoConnectionInfo, RedisConnectionInfo, RedisError,
    RedisResult,
};
use tidegate_datasource_core::Tls;

use crate::address::ServerAddress;

pub(crate) fn create_client(
    address: &ServerAddress,
    settings: RedisConnectionInfo,
    tls: Option<&Tls>,
) -> RedisResult<Client> {
    let info = ConnectionAddr::Tcp(address.host.clone(), address.port)
        .into_connection_info()?
        .set_redis_settings(settings.set_skip_set_lib_name())
        .set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let Some(tls) = tls else { return Client::open(info) };
    tls.install_crypto_provider()
        .map_err(|error| RedisError::from((ErrorKind::InvalidClientConfig, "no TLS", error.to_string())))?;
    let info = info.set_addr(ConnectionAddr::TcpTls {
        host: address.host.clone(),
        port: address.port,
        insecure: false,
        tls_params: None,
    });
    #[cfg(feature = "tls")]
    {
        Client::build_with_tls(info, build_tls_certificates(tls))
    }
    #[cfg(not(feature = "tls"))]
    Client::open(info)
}

#[cfg(feature = "tls")]
fn build_tls_certificates(tls: &Tls) -> redis::TlsCertificates {
    let client_tls = tls.identity.as_ref().map(|(certificate, key)| redis::ClientTlsConfig {
        client_cert: certificate.clone().into(),
        client_key: key.expose().into(),
    });
    redis::TlsCertificates { client_tls, root_cert: tls.ca.clone().map(Into::into) }
}

/// Opens a connection with the timeouts of the `redis` crate disabled, so that only the caller's timeout applies.
pub(crate) async fn open_connection(client: &Client) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    client.get_multiplexed_async_connection_with_config(&config).await
}

//! TLS termination in front of a server that has none.

use std::path::Path;
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto};

use crate::ports::{GRPC_OFFSET, allocate_port};

/// Terminates mutual TLS for a Nacos server's HTTP port and its gRPC port.
#[derive(Debug)]
pub struct TlsProxy {
    /// The HTTP port that clients connect to. The gRPC port is 1000 above it.
    pub port: u16,
    _accept_tasks: JoinSet<()>,
}

impl TlsProxy {
    /// Starts a proxy for the server on `target_port`, with the files of [`write_certificates`](crate::write_certificates).
    ///
    /// # Panics
    ///
    /// Panics if a file is missing, or the proxy's ports cannot be bound.
    pub async fn start(target_port: u16, certificate_directory: &Path) -> Self {
        let port = allocate_port();
        let mut accept_tasks = JoinSet::new();
        for (offset, protocol) in [(0, "http/1.1"), (GRPC_OFFSET, "h2")] {
            let listener = TcpListener::bind(("127.0.0.1", port + offset)).await.unwrap();
            let acceptor = build_acceptor(certificate_directory, protocol);
            accept_tasks.spawn(async move {
                let mut connections = JoinSet::new();
                while let Ok((client, _)) = listener.accept().await {
                    connections.spawn(serve_connection(acceptor.clone(), client, target_port + offset));
                }
            });
        }
        Self { port, _accept_tasks: accept_tasks }
    }
}

fn build_acceptor(directory: &Path, protocol: &str) -> TlsAcceptor {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let read_certificate = |name: &str| CertificateDer::from_pem_file(directory.join(name)).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(read_certificate("ca.pem")).unwrap();
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build().unwrap();
    let key = PrivateKeyDer::from_pem_file(directory.join("server.key")).unwrap();
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let builder = builder.with_client_cert_verifier(verifier);
    let mut config = builder.with_single_cert(vec![read_certificate("server.pem")], key).unwrap();
    config.alpn_protocols = vec![protocol.into()];
    TlsAcceptor::from(Arc::new(config))
}

async fn serve_connection(acceptor: TlsAcceptor, client: TcpStream, target_port: u16) -> std::io::Result<()> {
    let mut client = acceptor.accept(client).await?;
    let mut server = TcpStream::connect(("127.0.0.1", target_port)).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

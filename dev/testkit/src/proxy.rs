use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::ports::{GRPC_OFFSET, allocate_port};

/// A fault-injecting TCP proxy for a loopback port and for the port 1000 above it.
#[derive(Debug)]
pub struct Proxy {
    /// The port that clients connect to.
    pub port: u16,
    state: watch::Sender<ProxyState>,
    byte_count: Arc<AtomicU64>,
    _accept_tasks: JoinSet<()>,
}

#[derive(Clone, Copy, Debug, Default)]
struct ProxyState {
    /// A connection is closed when this differs from its value at the start of the connection.
    generation: u32,
    is_black_hole: bool,
}

impl Proxy {
    /// Starts a proxy for the server on `target_port`.
    ///
    /// # Panics
    ///
    /// Panics if the proxy's ports cannot be bound.
    pub async fn start(target_port: u16) -> Self {
        let port = allocate_port();
        let state = watch::Sender::default();
        let byte_count = Arc::default();
        let mut accept_tasks = JoinSet::new();
        for offset in [0, GRPC_OFFSET] {
            let listener = TcpListener::bind(("127.0.0.1", port + offset)).await.unwrap();
            accept_tasks.spawn(accept_connections(
                listener,
                target_port + offset,
                state.clone(),
                Arc::clone(&byte_count),
            ));
        }
        Self { port, state, byte_count, _accept_tasks: accept_tasks }
    }

    /// The number of bytes forwarded so far, in both directions.
    pub fn byte_count(&self) -> u64 {
        self.byte_count.load(Ordering::Relaxed)
    }

    /// The number of connections that clients hold open.
    pub fn connection_count(&self) -> usize {
        // The task of each connection holds one receiver.
        self.state.receiver_count()
    }

    /// Closes every open connection.
    pub fn close_connections(&self) {
        self.state.send_modify(|state| state.generation += 1);
    }

    /// Sets whether the proxy discards all traffic while it keeps connections open.
    ///
    /// A connection that was open during a black hole never forwards data again.
    pub fn set_black_hole(&self, is_black_hole: bool) {
        self.state.send_modify(|state| state.is_black_hole = is_black_hole);
    }
}

async fn accept_connections(
    listener: TcpListener,
    target_port: u16,
    state: watch::Sender<ProxyState>,
    byte_count: Arc<AtomicU64>,
) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(serve_connection(client, target_port, state.subscribe(), Arc::clone(&byte_count)));
    }
}

async fn serve_connection(
    mut client: TcpStream,
    target_port: u16,
    mut state: watch::Receiver<ProxyState>,
    byte_count: Arc<AtomicU64>,
) {
    let generation = state.borrow().generation;
    let fault = async {
        let new_state = state.wait_for(|state| state.is_black_hole || state.generation != generation).await;
        new_state.map(|state| *state)
    };
    let is_black_hole = tokio::select! {
        biased;
        new_state = fault => new_state.is_ok_and(|state| state.generation == generation),
        _ = forward_traffic(&mut client, target_port, &byte_count) => false,
    };
    if is_black_hole {
        // Discard all input until the client closes the connection.
        let _ = tokio::io::copy(&mut client, &mut tokio::io::sink()).await;
    }
}

/// Connects to `target_port`, and copies bytes in both directions until either side closes.
async fn forward_traffic(client: &mut TcpStream, target_port: u16, byte_count: &AtomicU64) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", target_port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (client_reader, client_writer) = client.split();
    let (server_reader, server_writer) = server.split();
    tokio::select! {
        result = copy_bytes(client_reader, server_writer, byte_count) => result,
        result = copy_bytes(server_reader, client_writer, byte_count) => result,
    }
}

async fn copy_bytes(
    mut reader: impl AsyncRead + Unpin,
    mut writer: impl AsyncWrite + Unpin,
    byte_count: &AtomicU64,
) -> io::Result<()> {
    let mut buffer = vec![0; 16 << 10];
    while let length @ 1.. = reader.read(&mut buffer).await? {
        byte_count.fetch_add(length as u64, Ordering::Relaxed);
        writer.write_all(&buffer[..length]).await?;
    }
    Ok(())
}

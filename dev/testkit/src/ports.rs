use std::net::TcpListener;
use std::sync::atomic::{AtomicU32, Ordering};

/// The offset from Nacos's HTTP port to its gRPC port.
pub(crate) const GRPC_OFFSET: u16 = 1000;

const FIRST_PORT: u16 = 13_000;
const CANDIDATE_COUNT: u32 = 3000;
/// The distance between the first candidates of two processes with consecutive ids.
const PROCESS_STRIDE: u32 = 100;

/// Returns a free loopback port that this process has not allocated before. The port 1000 above it is free too.
///
/// The port is below the ephemeral range, so no outgoing connection takes it while a server restarts.
///
/// # Panics
///
/// Panics if no candidate port is free.
pub fn allocate_port() -> u16 {
    std::iter::repeat_with(select_next_candidate)
        .take(CANDIDATE_COUNT as usize)
        .find(|port| is_port_free(*port) && is_port_free(port + GRPC_OFFSET))
        .expect("a loopback port should be free")
}

fn select_next_candidate() -> u16 {
    static NEXT_INDEX: AtomicU32 = AtomicU32::new(0);
    let process_offset = std::process::id() % (CANDIDATE_COUNT / PROCESS_STRIDE) * PROCESS_STRIDE;
    let index = ((process_offset + NEXT_INDEX.fetch_add(1, Ordering::Relaxed)) % CANDIDATE_COUNT) as u16;
    // Java's Nacos also takes the ports at -1000, +1000 and +1001, so only the even ports of every third block are used.
    let ports_per_block = GRPC_OFFSET / 2;
    FIRST_PORT + index / ports_per_block * 3 * GRPC_OFFSET + index % ports_per_block * 2
}

fn is_port_free(port: u16) -> bool {
    TcpListener::bind(("127.0.0.1", port)).is_ok()
}

//! Keeps connections to receivers within Lambda's 1,024 file descriptors.

use crate::egress::Egress;

/// The rest must hold what one batch can open: 520 requests to receivers, and the calls to AWS.
const MOST_OPEN_BETWEEN_BATCHES: usize = 300;

/// Closes all idle connections to receivers, if the next batch might not fit beside them. The HTTP client limits
/// them for each host, but not the number of hosts.
pub fn free_descriptors(egress: &Egress) {
    if std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count) > MOST_OPEN_BETWEEN_BATCHES {
        egress.close_idle_connections();
    }
}

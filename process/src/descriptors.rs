//! Each event of each thread takes a descriptor, so the usual limit of 1024 is soon reached.

use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};

/// While it lives, rprof may open as many as it is allowed to ask for. Programs must be started
/// at other times, so that they keep the user's limit.
pub struct RaisedLimit {
    former: Option<(u64, u64)>,
}

impl RaisedLimit {
    pub fn raise() -> Self {
        let limits = getrlimit(RLIMIT_NOFILE).ok();
        Self {
            former: limits.filter(|&(_, hard)| setrlimit(RLIMIT_NOFILE, hard, hard).is_ok()),
        }
    }
}

impl Drop for RaisedLimit {
    fn drop(&mut self) {
        if let Some((soft, hard)) = self.former {
            // Lowering a limit cannot fail.
            let _ = setrlimit(RLIMIT_NOFILE, soft, hard);
        }
    }
}

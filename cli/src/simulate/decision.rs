use std::fmt;

use tidegate_engine::BlockKind;

/// The engine's decision on one call. `Display` gives the line that `--verdicts` prints.
#[derive(Clone, Copy)]
pub(super) enum Decision {
    Pass { wait_ms: u64 },
    Block(BlockKind),
}

impl fmt::Display for Decision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pass { wait_ms: 0 } => formatter.write_str("pass"),
            Self::Pass { wait_ms } => write!(formatter, "wait {wait_ms}"),
            Self::Block(kind) => write!(formatter, "block {kind}"),
        }
    }
}

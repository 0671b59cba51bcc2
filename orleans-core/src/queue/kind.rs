//! The choice of what a lane is built on.

use std::fmt;
use std::str::FromStr;

use crate::{Error, ErrorKind};

/// How a silo's IO queue is synchronized.
///
/// The default suits nearly every silo. The others are there to be measured against it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum QueueKind {
    /// A lock-free ring. A thread that loses its core holds up no other producer.
    #[default]
    Ring,
    /// A queue behind the standard library's mutex.
    Mutex,
    /// A queue behind a test-and-test-and-set spin lock, which never gives up its core.
    Spin,
    /// A queue behind a lock that spins for some microseconds, and then blocks.
    Hybrid,
}

impl QueueKind {
    /// Every kind, the default first.
    pub const ALL: &[Self] = &[Self::Ring, Self::Mutex, Self::Spin, Self::Hybrid];

    fn name(self) -> &'static str {
        match self {
            Self::Ring => "ring",
            Self::Mutex => "mutex",
            Self::Spin => "spin",
            Self::Hybrid => "hybrid",
        }
    }
}

impl fmt::Display for QueueKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for QueueKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let kinds = Self::ALL.iter().copied();
        kinds.clone().find(|k| k.name() == name).ok_or_else(|| {
            let names = kinds.map(Self::name).collect::<Vec<_>>().join(", ");
            let message = format!("there is no queue `{name}`; the queues are {names}");
            Error::not_run(ErrorKind::Config, message)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip() {
        for &kind in QueueKind::ALL {
            assert_eq!(kind.to_string().parse::<QueueKind>().unwrap(), kind);
        }
    }

    #[test]
    fn a_misspelt_name_lists_the_choices() {
        let error = "rnig".parse::<QueueKind>().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert_eq!(
            error.to_string(),
            "there is no queue `rnig`; the queues are ring, mutex, spin, hybrid"
        );
    }
}

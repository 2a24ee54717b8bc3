//! The ways in which a call can end.

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Success,
    Failure,
    /// The call is not counted.
    Ignored,
    /// The call counts as slow if it had already exceeded the slow-call threshold. Otherwise it is not counted.
    Cancelled,
}

impl Outcome {
    /// Whether the statistics count the call as completed.
    #[inline]
    pub(crate) fn is_completed(self) -> bool {
        matches!(self, Self::Success | Self::Failure)
    }
}

/// What the result of a call indicates about the health of the called resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The call succeeded.
    Success,
    /// The call failed. Circuit breakers count the failure.
    Failure,
    /// The result indicates nothing about the resource, as with an invalid request.
    Ignored,
}

impl From<Verdict> for Outcome {
    #[inline]
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Success => Self::Success,
            Verdict::Failure => Self::Failure,
            Verdict::Ignored => Self::Ignored,
        }
    }
}

/// The result of a run. The result of a file, or of all files, is the maximum over their runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Skip,
    Pass,
    /// An assertion is false. The remaining runs of the file still take place.
    Fail,
    /// Something else went wrong. The runs that wait for this one are skipped.
    Error,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Skip => "skip",
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Error => "error",
        }
    }
}

/// How a run came out. That of a file, or of all files, is the greatest among their runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Skip,
    Pass,
    /// An assertion is false. The file goes on.
    Fail,
    /// Anything else went wrong. The rest of the file is skipped.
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

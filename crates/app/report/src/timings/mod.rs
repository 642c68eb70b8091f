//! Where the time of a run went. A [`Recorder`] is told what happens and when, and has no clock.

mod json;
mod path;
mod recorder;
mod stage;
mod text;

use std::fmt::{self, Display};
use std::ops::Range;
use std::time::Duration;

use trueup_model::InstanceAddress;

pub use recorder::Recorder;

/// From the start of the run.
type Span = Range<Duration>;

fn length(span: &Span) -> Duration {
    span.end.saturating_sub(span.start)
}

/// It holds names and times, and no value.
#[derive(Debug)]
pub struct Timings {
    pub total: Duration,
    /// They add up to the total.
    pub phases: Vec<(Phase, Duration)>,
    /// Their times are sums, so calls that ran side by side can take longer than the run.
    pub calls: Vec<(Call, Total)>,
    pub slowest: Vec<Piece>,
    /// Their times are those during which at least one was waiting.
    pub waits: Vec<(Wait, Total)>,
    /// One for each plan and each apply, in order.
    pub paths: Vec<CriticalPath>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    pub count: usize,
    pub time: Duration,
    pub longest: Duration,
}

/// The chain that set the length of a plan or an apply.
#[derive(Debug)]
pub struct CriticalPath {
    pub phase: Phase,
    pub time: Duration,
    /// Each starts where the one before it ends.
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
pub struct Piece {
    pub span: Span,
    pub doing: Doing,
    pub subject: Option<Subject>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doing {
    Call(Call),
    Wait(Wait),
    Rules,
    /// The time between calls, which is the program's and the engine's own.
    Evaluating,
}

#[derive(Clone, Debug)]
pub enum Subject {
    Instance(InstanceAddress),
    /// A provider, a type or a function.
    Name(String),
}

impl Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instance(address) => address.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Configuration,
    Input,
    State,
    Providers,
    Validating,
    Planning,
    Rules,
    Showing,
    Approval,
    Applying,
    Saving,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Call {
    Schemas,
    ValidateSettings,
    Configure,
    Validate,
    Upgrade,
    Move,
    Refresh,
    Import,
    Plan,
    Read,
    Create,
    Update,
    Delete,
    Provision,
    Open,
    Renew,
    Close,
    Function,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    Lock,
    Slot,
    Settling,
    Journal,
}

/// What programs and people call a thing.
struct Names {
    key: &'static str,
    words: &'static str,
}

impl Phase {
    fn names(self) -> Names {
        let (key, words) = match self {
            Self::Configuration => ("configuration", "reading the configuration"),
            Self::Input => ("input", "waiting for variables"),
            Self::State => ("state", "locking and reading the state"),
            Self::Providers => ("providers", "starting providers"),
            Self::Validating => ("validate", "validating"),
            Self::Planning => ("plan", "planning"),
            Self::Rules => ("rules", "rules"),
            Self::Showing => ("show", "showing the plan"),
            Self::Approval => ("approval", "waiting for approval"),
            Self::Applying => ("apply", "applying"),
            Self::Saving => ("save", "saving"),
            Self::Other => ("other", "the rest"),
        };
        Names { key, words }
    }
}

impl Doing {
    fn names(self) -> Names {
        let same = |word| (word, word);
        let (key, words) = match self {
            Self::Call(Call::Schemas) => ("schemas", "load schemas"),
            Self::Call(Call::ValidateSettings) => ("validate_settings", "validate settings"),
            Self::Call(Call::Configure) => same("configure"),
            Self::Call(Call::Validate) => same("validate"),
            Self::Call(Call::Upgrade) => same("upgrade"),
            Self::Call(Call::Move) => same("move"),
            Self::Call(Call::Refresh) => same("refresh"),
            Self::Call(Call::Import) => same("import"),
            Self::Call(Call::Plan) => same("plan"),
            Self::Call(Call::Read) => same("read"),
            Self::Call(Call::Create) => same("create"),
            Self::Call(Call::Update) => same("update"),
            Self::Call(Call::Delete) => same("delete"),
            Self::Call(Call::Provision) => same("provision"),
            Self::Call(Call::Open) => same("open"),
            Self::Call(Call::Renew) => same("renew"),
            Self::Call(Call::Close) => same("close"),
            Self::Call(Call::Function) => same("function"),
            Self::Wait(Wait::Lock) => ("lock", "wait for the lock"),
            Self::Wait(Wait::Slot) => ("slot", "wait for a slot"),
            Self::Wait(Wait::Settling) => ("settling", "wait to settle"),
            Self::Wait(Wait::Journal) => ("journal", "wait for the journal"),
            Self::Rules => same("rules"),
            Self::Evaluating => same("evaluate"),
        };
        Names { key, words }
    }
}

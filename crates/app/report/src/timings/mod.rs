//! The report of `-timings`: where the time of a run went. A [`Recorder`] has no clock, and is told
//! the time of each event.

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

/// A time range, measured from the start of the run.
type Span = Range<Duration>;

fn length(span: &Span) -> Duration {
    span.end.saturating_sub(span.start)
}

/// The timings of a run. They contain names and times, but no attribute values.
#[derive(Debug)]
pub struct Timings {
    pub total: Duration,
    /// The time in each phase. These add up to the total.
    pub phases: Vec<(Phase, Duration)>,
    /// The summed time of each kind of call. Calls overlap, so a sum can exceed the length of the
    /// run.
    pub calls: Vec<(Call, Total)>,
    pub slowest: Vec<Interval>,
    /// For each kind of wait, the time during which at least one step was waiting.
    pub waits: Vec<(Wait, Total)>,
    /// The critical path of each plan and each apply, in order.
    pub paths: Vec<CriticalPath>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    pub count: usize,
    pub time: Duration,
    pub longest: Duration,
}

/// The chain of calls and waits that determined the length of a plan or an apply.
#[derive(Debug)]
pub struct CriticalPath {
    pub phase: Phase,
    pub time: Duration,
    /// The intervals of the path. Each starts where the previous one ends.
    pub intervals: Vec<Interval>,
}

#[derive(Clone, Debug)]
pub struct Interval {
    pub span: Span,
    pub kind: IntervalKind,
    pub subject: Option<Subject>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntervalKind {
    Call(Call),
    Wait(Wait),
    Rules,
    /// The time between calls, which the program and the engine use themselves.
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
    Invoke,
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

/// The name of a phase or an activity: its key in the JSON, and its words in the text.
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
            Self::Rules => ("rules", "running rules"),
            Self::Showing => ("show", "showing the plan"),
            Self::Approval => ("approval", "waiting for approval"),
            Self::Applying => ("apply", "applying"),
            Self::Saving => ("save", "saving"),
            Self::Other => ("other", "everything else"),
        };
        Names { key, words }
    }
}

impl IntervalKind {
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
            Self::Call(Call::Invoke) => same("invoke"),
            Self::Call(Call::Open) => same("open"),
            Self::Call(Call::Renew) => same("renew"),
            Self::Call(Call::Close) => same("close"),
            Self::Call(Call::Function) => same("function"),
            Self::Wait(Wait::Lock) => ("lock", "wait for the lock"),
            Self::Wait(Wait::Slot) => ("slot", "wait for -parallelism"),
            Self::Wait(Wait::Settling) => ("settling", "wait for propagation"),
            Self::Wait(Wait::Journal) => ("journal", "wait to save state"),
            Self::Rules => same("rules"),
            Self::Evaluating => same("evaluate"),
        };
        Names { key, words }
    }
}

//! What the operator of a check is written with.
//!
//! A check's test selects values from the plan. An operator is given each one as a [`TestedValue`],
//! and reports any [`Problem`] with it. It can look at other resources through the
//! [`CheckContext`].

mod context;
mod document;
pub mod leaves;
mod tested_value;

use serde::de::DeserializeOwned;

pub use context::{CheckContext, Usage};
pub use document::{Document, Malformed};
pub use leaves::Leaf;
pub(crate) use tested_value::ReportingRule;
pub use tested_value::{Problem, TestedValue};

/// What follows an operator's name in a pack, such as the `3` in `must.fit = 3`.
pub struct Argument<'a>(pub(crate) Option<&'a toml::Value>);

impl Argument<'_> {
    pub(crate) fn expect_none(self) -> Result<(), String> {
        self.0.map_or(Ok(()), |_| Err("this operator takes no argument".into()))
    }
}

/// Builds an operator when a pack is loaded. The error says what is wrong with the argument.
pub type BuildCheckOperator = fn(Argument<'_>) -> Result<CheckOperator, String>;

/// An operator that a cloud supplies, together with the argument that a test has given it.
pub struct CheckOperator {
    pub(crate) run: Box<dyn Fn(&mut TestedValue<'_>)>,
    pub(crate) needs_whole_plan: bool,
    pub(crate) file_triggers: Option<&'static [&'static str]>,
}

impl CheckOperator {
    /// An operator that takes no argument.
    pub fn plain(argument: Argument<'_>, run: fn(&mut TestedValue<'_>)) -> Result<Self, String> {
        argument.expect_none().map(|()| Self::new(run))
    }

    pub fn with_argument<A: DeserializeOwned + 'static>(
        argument: Argument<'_>,
        run: fn(&mut TestedValue<'_>, &A),
    ) -> Result<Self, String> {
        let written = argument.0.ok_or("this operator needs an argument")?.clone();
        let argument: A = written.try_into().map_err(|error| error.message().to_owned())?;
        Ok(Self::new(move |value| run(value, &argument)))
    }

    fn new(run: impl Fn(&mut TestedValue<'_>) + 'static) -> Self {
        Self { run: Box::new(run), needs_whole_plan: false, file_triggers: None }
    }

    /// Marks an operator that looks at many resources, and so cannot run just before one call.
    pub fn needing_whole_plan(self) -> Self {
        Self { needs_whole_plan: true, ..self }
    }

    /// Marks an operator whose value is the name of a file to upload. It also runs when the name
    /// stays the same, if one of the cloud's upload triggers or one of `triggers` changes.
    pub fn reading_file(self, triggers: &'static [&'static str]) -> Self {
        Self { file_triggers: Some(triggers), ..self }
    }
}

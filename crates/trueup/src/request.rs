//! What the flags ask to be planned.

use trueup_diagnostic::{Diagnostic, Diagnostics};
use trueup_model::{InstanceAddress, Mode};

use crate::args::{Arguments, flags};
use crate::context::Context;
use crate::project::{Scope, addresses};

/// What to plan.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) mode: Mode,
    pub(crate) refresh: bool,
    pub(crate) replace: Vec<InstanceAddress>,
    pub(crate) repair: Vec<InstanceAddress>,
    pub(crate) scope: Scope,
}

impl Request {
    /// `mode` is that of a command which has only one.
    pub(crate) fn from_flags(context: &Context, mode: Option<Mode>) -> Result<Self, Diagnostics> {
        let args = &context.args;
        let (destroy, refresh_only) =
            (args.is_on(&flags::DESTROY), args.is_on(&flags::REFRESH_ONLY));
        let (refresh, replace) =
            (args.is_on(&flags::REFRESH), addresses(args.values(&flags::REPLACE))?);
        Arguments::exclusive(destroy && refresh_only, "-destroy", "-refresh-only")?;
        Arguments::exclusive(refresh_only && !refresh, "-refresh-only", "-refresh=false")?;
        if (destroy || refresh_only) && !replace.is_empty() {
            let detail = "-replace cannot be used with -destroy or -refresh-only.";
            return Err(Diagnostic::error("Unsupported plan mode", detail)
                .hint("Leave one out.")
                .into());
        }
        if let Some(address) = replace.iter().find(|it: &&InstanceAddress| !it.is_managed()) {
            return Err(flags::REPLACE
                .invalid(format!("{address} is not a managed resource"))
                .into());
        }
        let repair: Vec<InstanceAddress> = addresses(args.values(&flags::REPAIR))?;
        Arguments::exclusive(destroy && !repair.is_empty(), "-destroy", "-repair")?;
        Arguments::exclusive(refresh_only && !repair.is_empty(), "-refresh-only", "-repair")?;
        let flagged =
            destroy.then_some(Mode::Destroy).or(refresh_only.then_some(Mode::RefreshOnly));
        Ok(Self {
            mode: mode.or(flagged).unwrap_or_default(),
            refresh,
            replace,
            repair,
            scope: Scope::from_flags(context)?,
        })
    }
}

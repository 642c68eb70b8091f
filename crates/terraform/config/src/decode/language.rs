//! What a module says about the language that it needs: the `language` block, and the
//! `required_version` and `language` arguments of a `terraform` block.

use std::ops::RangeInclusive;

use trueup_diagnostic::Diagnostic;
use trueup_hcl::{Block, Expr, FixedSchema};
use trueup_model::Constraints;

use super::Decoder;
use crate::versions;

/// The minor versions of 1.x whose language trueup implements. `required_version` does not say
/// whether it means OpenTofu or Terraform, so this covers both. Patch releases do not change the
/// language, so any of them will do.
const MINOR_VERSIONS: RangeInclusive<u64> = 11..=16;
/// The minor version of OpenTofu that a `language` block must allow. Earlier ones lack the block.
const OPENTOFU_MINOR: u64 = 12;

const LANGUAGE: FixedSchema = FixedSchema {
    required: &[],
    optional: &["edition", "experiments"],
    blocks: &[("compatible_with", &[])],
};

/// The block's other arguments are meant for other programs, and are ignored.
const COMPATIBLE_WITH: FixedSchema = FixedSchema { optional: &["opentofu"], ..FixedSchema::EMPTY };

const UNSUPPORTED: &str = "Unsupported language version";
const UNSUPPORTED_HINT: &str =
    "Change the constraint, or use a version of the module that admits it.";

impl Decoder<'_> {
    pub(super) fn language_block(&mut self, block: &Block) {
        let content = block.body.content(&LANGUAGE, self.problems);
        content.expr("edition").into_iter().for_each(|it| self.edition(it, "tofu2024"));
        for experiment in self.list(content.expr("experiments")) {
            let problem = Diagnostic::unsupported("language experiments");
            self.problems.push(problem.at(experiment.span()));
        }
        let mut first = None;
        for block in &content.blocks {
            let (known, _) = block.body.partial_content(&COMPATIBLE_WITH, self.problems);
            let Some(expr) = known.expr("opentofu") else { continue };
            match first.replace(block.header) {
                Some(it) => self.duplicate("compatible_with block", "opentofu", it, block.header),
                None => self.compatible_with_opentofu(expr),
            }
        }
    }

    pub(super) fn edition(&mut self, expr: &Expr, only: &str) {
        if expr.as_keyword().as_deref() != Some(only) {
            let detail = format!("The only edition of the language is {only}.");
            self.error(expr.span(), "Unsupported language edition", detail, "Remove the argument.");
        }
    }

    pub(super) fn required_version(&mut self, expr: &Expr) {
        let Some(constraints) = self.language_constraints(expr) else { return };
        if constraints.admits(1, MINOR_VERSIONS) {
            return;
        }
        let ours = format!("1.{} to 1.{}", MINOR_VERSIONS.start(), MINOR_VERSIONS.end());
        let detail = format!("trueup implements versions {ours}, which this constraint rules out.");
        if constraints.admits(1, 0..=u64::MAX) {
            let detail = detail + " It goes on, and will name any feature that it lacks.";
            let hint = format!("To silence this warning, let the constraint admit one of {ours}.");
            self.warn(expr.span(), "Different language version required", detail, &hint);
        } else {
            self.error(expr.span(), UNSUPPORTED, detail, UNSUPPORTED_HINT);
        }
    }

    fn compatible_with_opentofu(&mut self, expr: &Expr) {
        let Some(constraints) = self.language_constraints(expr) else { return };
        if !constraints.admits(1, OPENTOFU_MINOR..=OPENTOFU_MINOR) {
            let detail = format!(
                "trueup implements OpenTofu 1.{OPENTOFU_MINOR}, which this constraint rules out."
            );
            self.error(expr.span(), UNSUPPORTED, detail, UNSUPPORTED_HINT);
        }
    }

    fn language_constraints(&mut self, expr: &Expr) -> Option<Constraints> {
        let text = self.text(Some(expr).filter(|it| !it.is_null()))?;
        if text.contains('-') {
            let detail = "A constraint on the language's version cannot name a prerelease.";
            let hint = "Remove the part from \"-\" on.";
            self.error(expr.span(), "Invalid required_version constraint", detail, hint);
            return None;
        }
        self.problems.keep(versions::lenient(&text).map_err(|it| it.at(expr.span())))
    }
}

//! The operators that AWS's checks name under `must`. `docs/custom-rules/check-rules.md` describes
//! each one.

mod aws_auth;
mod lambda;
mod lambda_handler;
mod policy_documents;
mod policy_grammar;
mod policy_size;
mod role_trust;
mod source_access;

use trueup_matcher::check_operator::{BuildCheckOperator, CheckOperator};

pub(crate) const OPERATORS: &[(&str, BuildCheckOperator)] = &[
    ("be_policy", |it| CheckOperator::with_argument(it, policy_grammar::check)),
    ("fit_policy_size", |it| CheckOperator::with_argument(it, policy_size::check_document)),
    ("fit_role_size", |it| CheckOperator::with_argument(it, policy_size::check_role_total)),
    ("trust", |it| {
        CheckOperator::with_argument(it, |value, service: &String| {
            role_trust::check(value, service)
        })
    }),
    ("be_aws_auth", |it| CheckOperator::with_argument(it, aws_auth::check)),
    ("fit_function_name", |it| CheckOperator::with_argument(it, lambda::check_name_length)),
    ("name_edge_version", |it| CheckOperator::plain(it, lambda::check_edge_version)),
    ("outlast_function", |it| CheckOperator::plain(it, lambda::check_visibility_timeout)),
    ("be_readable_by_function", |it| {
        Ok(CheckOperator::plain(it, source_access::check)?.needing_whole_plan())
    }),
    ("hold_handler", |it| {
        Ok(CheckOperator::plain(it, lambda_handler::check)?.reading_file(&["handler"]))
    }),
];

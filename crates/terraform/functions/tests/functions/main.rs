//! The functions, called through the evaluator as a configuration calls them.

mod answers;
mod bad_arguments;
mod cost;
mod origins;
mod purity;
mod scope;

//! Plans, state, values, progress and diagnostics as text and JSON, and plans as HTML and Markdown.
//!
//! Every function returns a string, so this crate knows no terminal, file or running provider. The
//! formats are OpenTofu's, with additions such as a plan's "Order" section and the `trueup` member
//! of its JSON. [`plan_text`], [`plan_json`] and [`diagnostic_text`] are the main entry points.
//!
//! Text never contains a sensitive value, while JSON contains them as OpenTofu's does. Control
//! characters from users and providers are escaped everywhere except in [`output_raw`]. JSON
//! documents have no final newline.

mod causes;
mod change_text;
mod checks_json;
mod diagnostic_json;
mod diagnostic_text;
mod diff;
mod escape;
mod events;
mod excerpt;
mod findings;
mod generated;
mod html;
mod invocation_text;
mod invocations_json;
mod json;
mod listing;
mod markdown;
mod order_graph;
mod order_json;
mod order_text;
mod outputs;
mod plan_json;
mod plan_text;
mod review;
mod schemas;
mod schemas_json;
mod state_json;
mod state_text;
mod stream;
mod style;
pub mod timings;
mod value_text;
mod violations_json;
mod waiting;

pub use causes::{DriftReport, Verification, Why};
pub use diagnostic_json::validation_json;
pub use diagnostic_text::{compact_warnings, consolidate_warnings, diagnostic_text};
pub use escape::printable;
pub use events::{Tally, apply_summary, event_line, still_running_line};
pub use generated::generated_body;
pub use html::plan_html;
pub use listing::outermost_first;
pub use markdown::plan_markdown;
pub use order_graph::{Notation, graph_text};
pub use outputs::{output_json, output_raw, outputs_json, outputs_text};
pub use plan_json::{PlanContext, plan_json};
pub use plan_text::plan_text;
pub use schemas::Schemas;
pub use schemas_json::schemas_json;
pub use state_json::state_json;
pub use state_text::{instance_text, state_text};
pub use stream::{Message, TestTally};
pub use style::Color;
pub use value_text::value_text;

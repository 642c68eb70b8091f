//! Plans, state, values, progress and diagnostics as text and JSON.
#![allow(unused_variables, clippy::todo)]

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use trueup_diagnostic::{Diagnostic, Sources};
use trueup_model::{
    Activity, Catalog, Event, InstanceAddress, Mode, ObjectAddress, Output, ProviderSource,
};
use trueup_plan::Plan;
use trueup_state::State;
use trueup_value::{Str, Value};

pub type Schemas = BTreeMap<ProviderSource, Rc<dyn Catalog>>;
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    Off,
    On,
}
impl From<bool> for Color {
    fn from(on: bool) -> Self {
        if on { Color::On } else { Color::Off }
    }
}
#[derive(Default)]
pub struct PlanContext {
    pub variables: BTreeMap<Str, Value>,
    pub configuration: Option<serde_json::Value>,
    pub timestamp: String,
}
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub added: usize,
    pub changed: usize,
    pub destroyed: usize,
    pub imported: usize,
    pub forgotten: usize,
}
impl Tally {
    pub fn record(&mut self, event: &Event) {
        todo!()
    }
}
pub fn diagnostic_text(diagnostic: &Diagnostic, sources: &Sources, color: Color) -> String {
    todo!()
}
pub fn consolidate_warnings(diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
    todo!()
}
pub fn compact_warnings(diagnostics: &[Diagnostic], sources: &Sources, color: Color) -> String {
    todo!()
}
pub fn validation_json(diagnostics: &[Diagnostic], sources: &Sources) -> String {
    todo!()
}
pub fn plan_text(plan: &Plan, schemas: &Schemas, color: Color) -> Result<String, Diagnostic> {
    todo!()
}
pub fn plan_json(
    plan: &Plan,
    schemas: &Schemas,
    context: &PlanContext,
) -> Result<String, Diagnostic> {
    todo!()
}
pub fn state_text(state: &State, schemas: &Schemas, color: Color) -> Result<String, Diagnostic> {
    todo!()
}
pub fn state_json(state: &State, schemas: &Schemas) -> Result<String, Diagnostic> {
    todo!()
}
pub fn instance_text(
    state: &State,
    address: &InstanceAddress,
    schemas: &Schemas,
    color: Color,
) -> Result<String, Diagnostic> {
    todo!()
}
pub fn schemas_json(schemas: &Schemas) -> Result<String, Diagnostic> {
    todo!()
}
pub fn value_text(value: &Value) -> String {
    todo!()
}
pub fn outputs_text(outputs: &BTreeMap<Str, Output>) -> String {
    todo!()
}
pub fn outputs_json(outputs: &BTreeMap<Str, Output>) -> Result<String, Diagnostic> {
    todo!()
}
pub fn output_json(value: &Value) -> Result<String, Diagnostic> {
    todo!()
}
pub fn output_raw(name: &str, value: &Value) -> Result<String, Diagnostic> {
    todo!()
}
pub fn event_line(event: &Event, color: Color) -> Option<String> {
    todo!()
}
pub fn still_running_line(
    object: &ObjectAddress,
    activity: Activity,
    id: Option<&str>,
    elapsed: Duration,
    color: Color,
) -> Option<String> {
    todo!()
}
pub fn apply_summary(tally: &Tally, mode: Mode, color: Color) -> String {
    todo!()
}

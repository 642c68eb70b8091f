//! Shows what a run is doing, as a live display on a terminal and as Terraform's plain lines
//! elsewhere.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::{Duration, Instant};

use trueup_model::invocation::InvocationStage;
use trueup_model::{Activity, Event, ObjectAddress, Observer};
use trueup_report::{Message, Tally, event_line, printable, still_running_line};

use super::{Style, Ui};
use crate::log::{Level, Log};

const TICK: Duration = Duration::from_millis(100);
const REMIND_EVERY: Duration = Duration::from_secs(10);
const MAX_ROWS: usize = 12;
const MAX_WAITS: usize = 3;
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

pub(crate) struct Progress {
    ui: Rc<Ui>,
    log: Log,
    display: Cell<Display>,
    state: RefCell<ProgressState>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Display {
    Nothing,
    Lines,
    Live,
}

#[derive(Default)]
struct ProgressState {
    running: HashMap<(ObjectAddress, Activity), RunningCall>,
    /// When each wait for a permission to propagate ends, keyed by the reason for the wait.
    settling: BTreeMap<String, Instant>,
    finished: usize,
    total: Option<usize>,
    /// Whether a line was printed since the last reminder was due.
    has_printed: bool,
    tally: Tally,
}

struct RunningCall {
    id: Option<String>,
    started: Instant,
    reminders: u32,
    /// How many calls this stands for. Only an action can be called several times at once.
    count: usize,
}

impl Progress {
    pub(crate) fn new(ui: Rc<Ui>, log: Log) -> Self {
        let display = match ui.style.get() {
            Style { shows_progress: false, .. } => Display::Nothing,
            Style { live: true, .. } => Display::Live,
            _ => Display::Lines,
        };
        Self { ui, log, display: display.into(), state: RefCell::default() }
    }

    pub(crate) fn silence(&self) {
        self.display.set(Display::Nothing);
    }

    /// Shows a line that a Pulumi program has printed.
    pub(crate) fn show_program_output(&self, line: &str) {
        if self.display.get() != Display::Nothing {
            self.ui.line(&trueup_report::printable(line));
        }
    }

    pub(crate) fn tally(&self) -> Tally {
        self.state.borrow().tally
    }

    /// Keeps the display up to date while `work` runs. `phase` is a word such as `Planning`.
    pub(crate) async fn during(&self, phase: &str, work: impl Future<Output = ()>) {
        self.state
            .replace_with(|old| ProgressState { tally: old.tally, ..ProgressState::default() });
        let started = Instant::now();
        tokio::select! {
            () = work => {}
            never = self.tick(phase, started) => match never {},
        }
        self.ui.out.set_footer(&[]);
        self.log.write(Level::Info, format_args!("{phase} took {:.3?}", started.elapsed()));
    }

    async fn tick(&self, phase: &str, started: Instant) -> std::convert::Infallible {
        let mut reminders = 0;
        loop {
            tokio::time::sleep(TICK).await;
            match self.display.get() {
                Display::Nothing => {}
                Display::Live => self.ui.out.set_footer(&self.footer(phase, started)),
                Display::Lines => {
                    self.remind_of_calls();
                    if is_due(started, &mut reminders) {
                        self.remind_of_phase(phase, REMIND_EVERY * reminders);
                    }
                }
            }
        }
    }

    /// Lists the provider calls that are running, even if progress is otherwise hidden.
    pub(crate) fn show_calls_in_flight(&self) {
        let state = self.state.borrow();
        let rows = self.rows(&state, usize::MAX);
        if !rows.is_empty() {
            self.ui.line(&format!("Waiting for:\n{}", rows.join("\n")));
        }
    }

    /// One row for each of the longest-running calls, up to `room` rows, with any retry in
    /// progress.
    fn rows(&self, state: &ProgressState, room: usize) -> Vec<String> {
        let mut calls: Vec<_> = state.running.iter().collect();
        calls.sort_by_key(|(_, call)| call.started);
        let rows = calls.into_iter().take(room).map(|((object, activity), call)| {
            let retry = self.retry(state, object).map(|it| format!(": {it}")).unwrap_or_default();
            let (time, verb) = (duration_text(call.started.elapsed()), verb(*activity));
            printable(&format!("  {time:>6} {verb:<10} {object}{retry}"))
        });
        rows.collect()
    }

    /// Describes what the provider is retrying for `object`. Its log names only the resource type,
    /// so the retry may belong to another running call of that type.
    fn retry(&self, state: &ProgressState, object: &ObjectAddress) -> Option<String> {
        let type_name = &object.instance.resource.type_name;
        let retried = printable(&self.log.retries.of(type_name)?);
        let peers =
            state.running.keys().filter(|(it, _)| it.instance.resource.type_name == *type_name);
        Some(match peers.count() {
            1 => format!("Retrying {retried}"),
            count => format!("One of {count} calls of this type is retrying {retried}"),
        })
    }

    fn remind_of_calls(&self) {
        let state = &mut *self.state.borrow_mut();
        let mut reminded = Vec::new();
        for ((object, activity), call) in &mut state.running {
            if is_due(call.started, &mut call.reminders) {
                let (id, elapsed) = (call.id.as_deref(), REMIND_EVERY * call.reminders);
                if self.ui.is_streaming() {
                    self.ui.emit(Message::still_running(&object.instance, *activity, elapsed));
                    state.has_printed = true;
                } else if let Some(line) =
                    still_running_line(object, *activity, id, elapsed, self.ui.color())
                {
                    reminded.push((object.clone(), line));
                }
            }
        }
        for (object, line) in reminded {
            self.ui.line(&line);
            if let Some(retry) = self.retry(state, &object) {
                self.ui.line(&format!("{object}: {retry}"));
            }
            state.has_printed = true;
        }
    }

    /// Prints a line if nothing else was printed lately. Some waits belong to no instance, such as
    /// a provider that keeps retrying its credentials.
    fn remind_of_phase(&self, phase: &str, elapsed: Duration) {
        if !std::mem::take(&mut self.state.borrow_mut().has_printed) {
            let (phase, time) = (phase.to_lowercase(), duration_text(elapsed));
            self.ui.line(&format!("Still {phase}... [{time} elapsed]{}", self.provider_retry()));
        }
    }

    fn provider_retry(&self) -> String {
        let retried = self.log.retries.of("");
        retried.map(|it| format!(" A provider is retrying {}", printable(&it))).unwrap_or_default()
    }

    fn footer(&self, phase: &str, started: Instant) -> Vec<String> {
        let (state, elapsed) = (self.state.borrow(), started.elapsed());
        let spinner = SPINNER[(elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
        let mut status = format!("{spinner} {}", self.ui.bold(phase));
        match state.total {
            Some(total) => status += &format!(", {} of {total} done", state.finished),
            None if state.finished > 0 => status += &format!(", {} read", state.finished),
            None => {}
        }
        let waits = state.settling.iter().filter_map(|(reason, until)| {
            let left = until.checked_duration_since(Instant::now())? + Duration::from_secs(1);
            Some(format!("  {:>6} {:<10} {}", duration_text(left), "to settle", printable(reason)))
        });
        let free_rows = self.ui.out.rows().map(|rows| rows.saturating_sub(3 + MAX_WAITS));
        let room = free_rows.map_or(MAX_ROWS, |rows| rows.min(MAX_ROWS));
        let hidden = state.running.len().saturating_sub(room);
        let more = (hidden > 0).then(|| format!("  and {hidden} more"));
        let rows = self.rows(&state, room);
        let status = format!("{status} [{}]{}", duration_text(elapsed), self.provider_retry());
        [status].into_iter().chain(waits.take(MAX_WAITS)).chain(rows).chain(more).collect()
    }
}

impl Observer for Progress {
    fn notify(&self, event: Event) {
        if let Event::Started { object, activity, .. } = &event {
            self.log.write(Level::Debug, format_args!("{} {object}", verb(*activity)));
        }
        let is_shown = match self.display.get() {
            Display::Nothing => false,
            Display::Lines => true,
            Display::Live => !matches!(event, Event::Started { .. }),
        };
        let mut state = self.state.borrow_mut();
        if is_shown && self.ui.is_streaming() {
            self.ui.emit(Message::event(&event, state.time_until(&event)));
            state.has_printed = true;
        } else if let Some(line) = is_shown.then(|| event_line(&event, self.ui.color())).flatten() {
            self.ui.line(&line);
            state.has_printed = true;
        }
        state.record(event);
    }
}

impl ProgressState {
    /// For a failure event, how long the call ran. It is zero for other events.
    fn time_until(&self, event: &Event) -> Duration {
        let Event::Failed { object, activity } = event else { return Duration::ZERO };
        let call = self.running.get(&(object.clone(), *activity));
        call.map_or(Duration::ZERO, |it| it.started.elapsed())
    }

    fn record_invocation(&mut self, key: (ObjectAddress, Activity), stage: &InvocationStage) {
        let none = || RunningCall { id: None, started: Instant::now(), reminders: 0, count: 0 };
        let call = self.running.entry(key.clone()).or_insert_with(none);
        match stage {
            InvocationStage::Started => call.count += 1,
            InvocationStage::Progress(_) => {}
            InvocationStage::Finished | InvocationStage::Failed(_) => {
                call.count = call.count.saturating_sub(1);
                self.finished += 1;
            }
        }
        if call.count == 0 {
            self.running.remove(&key);
        }
    }

    fn record(&mut self, event: Event) {
        self.tally.record(&event);
        match event {
            Event::ApplyStarted { operations } => self.total = Some(operations),
            Event::Started { object, activity, id } => {
                let call = RunningCall { id, started: Instant::now(), reminders: 0, count: 1 };
                self.running.insert((object, activity), call);
            }
            Event::Invocation { invocation, stage } => {
                self.record_invocation((invocation.action.current(), Activity::Invoke), &stage);
            }
            Event::Finished { object, activity, .. } | Event::Failed { object, activity } => {
                use Activity::{Create, Delete, Read, Refresh, Update, Widen};
                let counts = matches!(activity, Create | Delete | Read | Refresh | Update | Widen);
                self.finished += usize::from(counts);
                self.running.remove(&(object, activity));
            }
            Event::Settling { remaining, reason, .. } => {
                let until = Instant::now() + remaining;
                self.settling.entry(reason).and_modify(|it| *it = until.max(*it)).or_insert(until);
            }
            _ => {}
        }
    }
}

/// Updates the number of reminders that are due so far, and returns whether it went up.
fn is_due(since: Instant, reminders: &mut u32) -> bool {
    let due = (since.elapsed().as_secs() / REMIND_EVERY.as_secs()) as u32;
    std::mem::replace(reminders, due) < due
}

fn verb(activity: Activity) -> &'static str {
    match activity {
        Activity::Refresh => "refreshing",
        Activity::Import => "importing",
        Activity::Read => "reading",
        Activity::Create => "creating",
        Activity::Update => "modifying",
        Activity::Widen => "widening",
        Activity::Delete => "destroying",
        Activity::Forget => "forgetting",
        Activity::Invoke => "invoking",
        Activity::Open => "opening",
        Activity::Renew => "renewing",
        Activity::Close => "closing",
    }
}

fn duration_text(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds => format!("{}m{}s", seconds / 60, seconds % 60),
    }
}

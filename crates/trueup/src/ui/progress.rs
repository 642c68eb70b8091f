//! What a run is doing: a live display on a terminal, and Terraform's plain lines elsewhere.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::{Duration, Instant};

use trueup_model::{Activity, Event, ObjectAddress, Observer, Trace};
use trueup_report::{Message, Tally, event_line, printable, still_running_line};
use trueup_workflow::Stopwatch;

use super::{Style, Ui};
use crate::log::{Level, Log};

const TICK: Duration = Duration::from_millis(100);
const REMIND_EVERY: Duration = Duration::from_secs(10);
const MOST_ROWS: usize = 12;
const MOST_WAITS: usize = 3;
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

pub(crate) struct Progress {
    ui: Rc<Ui>,
    log: Log,
    stopwatch: Stopwatch,
    display: Cell<Display>,
    board: RefCell<Board>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Display {
    Nothing,
    Lines,
    Live,
}

#[derive(Default)]
struct Board {
    running: HashMap<(ObjectAddress, Activity), Task>,
    /// By its reason, when the last settling wait ends.
    settling: BTreeMap<String, Instant>,
    finished: usize,
    total: Option<usize>,
    /// Whether a line was printed since the last reminder was due.
    has_spoken: bool,
    tally: Tally,
}

struct Task {
    id: Option<String>,
    started: Instant,
    reminders: u32,
}

impl Progress {
    pub(crate) fn new(ui: Rc<Ui>, log: Log, stopwatch: Stopwatch) -> Self {
        let display = match ui.style.get() {
            Style { shows_progress: false, .. } => Display::Nothing,
            Style { live: true, .. } => Display::Live,
            _ => Display::Lines,
        };
        Self { ui, log, stopwatch, display: display.into(), board: RefCell::default() }
    }

    pub(crate) fn silence(&self) {
        self.display.set(Display::Nothing);
    }

    /// Shows a line that a program has printed.
    pub(crate) fn relay(&self, line: &str) {
        if self.display.get() != Display::Nothing {
            self.ui.line(&trueup_report::printable(line));
        }
    }

    pub(crate) fn tally(&self) -> Tally {
        self.board.borrow().tally
    }

    /// Keeps the display going while `work` runs. `phase` is a word such as `Planning`.
    pub(crate) async fn during(&self, phase: &str, work: impl Future<Output = ()>) {
        self.board.replace_with(|old| Board { tally: old.tally, ..Board::default() });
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
                    self.remind_of_tasks();
                    if is_due(started, &mut reminders) {
                        self.break_silence(phase, REMIND_EVERY * reminders);
                    }
                }
            }
        }
    }

    /// Says which calls are in flight, whatever the display.
    pub(crate) fn name_what_is_awaited(&self) {
        let board = self.board.borrow();
        let rows = self.rows(&board, usize::MAX);
        if !rows.is_empty() {
            self.ui.line(&format!("Waiting for:\n{}", rows.join("\n")));
        }
    }

    /// The `room` calls that have run longest, each with what it may be retrying.
    fn rows(&self, board: &Board, room: usize) -> Vec<String> {
        let mut tasks: Vec<_> = board.running.iter().collect();
        tasks.sort_by_key(|(_, task)| task.started);
        let rows = tasks.into_iter().take(room).map(|((object, activity), task)| {
            let retry = self.retry(board, object).map(|it| format!(": {it}")).unwrap_or_default();
            let (time, verb) = (clock(task.started.elapsed()), verb(*activity));
            printable(&format!("  {time:>6} {verb:<10} {object}{retry}"))
        });
        rows.collect()
    }

    /// A provider's log says only which type a retry is for.
    fn retry(&self, board: &Board, object: &ObjectAddress) -> Option<String> {
        let type_name = &object.instance.resource.type_name;
        let retried = printable(&self.log.retries.of(type_name)?);
        let peers =
            board.running.keys().filter(|(it, _)| it.instance.resource.type_name == *type_name);
        Some(match peers.count() {
            1 => format!("Retrying {retried}"),
            count => format!("One of {count} calls of this type is retrying {retried}"),
        })
    }

    fn remind_of_tasks(&self) {
        let board = &mut *self.board.borrow_mut();
        let mut reminded = Vec::new();
        for ((object, activity), task) in &mut board.running {
            if is_due(task.started, &mut task.reminders) {
                let (id, elapsed) = (task.id.as_deref(), REMIND_EVERY * task.reminders);
                if self.ui.is_streaming() {
                    self.ui.emit(Message::still_running(&object.instance, *activity, elapsed));
                    board.has_spoken = true;
                } else if let Some(line) =
                    still_running_line(object, *activity, id, elapsed, self.ui.color())
                {
                    reminded.push((object.clone(), line));
                }
            }
        }
        for (object, line) in reminded {
            self.ui.line(&line);
            if let Some(retry) = self.retry(board, &object) {
                self.ui.line(&format!("{object}: {retry}"));
            }
            board.has_spoken = true;
        }
    }

    /// Some waits belong to no instance, as when a provider keeps retrying its credentials.
    fn break_silence(&self, phase: &str, elapsed: Duration) {
        if !std::mem::take(&mut self.board.borrow_mut().has_spoken) {
            self.ui.line(&format!(
                "Still {}... [{} elapsed]{}",
                phase.to_lowercase(),
                clock(elapsed),
                self.retry_of_settings()
            ));
        }
    }

    fn retry_of_settings(&self) -> String {
        let retried = self.log.retries.of("");
        retried.map(|it| format!(" A provider is retrying {}", printable(&it))).unwrap_or_default()
    }

    fn footer(&self, phase: &str, started: Instant) -> Vec<String> {
        let (board, elapsed) = (self.board.borrow(), started.elapsed());
        let spinner = SPINNER[(elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
        let mut status = format!("{spinner} {}", self.ui.bold(phase));
        match board.total {
            Some(total) => status += &format!(", {} of {total} done", board.finished),
            None if board.finished > 0 => status += &format!(", {} read", board.finished),
            None => {}
        }
        let waits = board.settling.iter().filter_map(|(reason, until)| {
            let left = until.checked_duration_since(Instant::now())? + Duration::from_secs(1);
            Some(format!("  {:>6} {:<10} {}", clock(left), "to settle", printable(reason)))
        });
        let room = self
            .ui
            .out
            .rows()
            .map_or(MOST_ROWS, |rows| rows.saturating_sub(3 + MOST_WAITS).min(MOST_ROWS));
        let hidden = board.running.len().saturating_sub(room);
        let more = (hidden > 0).then(|| format!("  and {hidden} more"));
        let rows = self.rows(&board, room);
        let status = format!("{status} [{}]{}", clock(elapsed), self.retry_of_settings());
        [status].into_iter().chain(waits.take(MOST_WAITS)).chain(rows).chain(more).collect()
    }
}

impl Observer for Progress {
    fn trace(&self, trace: Trace<'_>) {
        self.stopwatch.tell(|it, now| it.trace(trace, now));
    }

    fn notify(&self, event: Event) {
        self.stopwatch.tell(|it, now| it.event(&event, now));
        if let Event::Started { object, activity, .. } = &event {
            self.log.write(Level::Debug, format_args!("{} {object}", verb(*activity)));
        }
        let is_shown = match self.display.get() {
            Display::Nothing => false,
            Display::Lines => true,
            Display::Live => !matches!(event, Event::Started { .. }),
        };
        let mut board = self.board.borrow_mut();
        if is_shown && self.ui.is_streaming() {
            self.ui.emit(Message::event(&event, board.time_until(&event)));
            board.has_spoken = true;
        } else if let Some(line) = is_shown.then(|| event_line(&event, self.ui.color())).flatten() {
            self.ui.line(&line);
            board.has_spoken = true;
        }
        board.record(event);
    }
}

impl Board {
    /// How long the call has run, if the event is its failure.
    fn time_until(&self, event: &Event) -> Duration {
        let Event::Failed { object, activity } = event else { return Duration::ZERO };
        let task = self.running.get(&(object.clone(), *activity));
        task.map_or(Duration::ZERO, |it| it.started.elapsed())
    }

    fn record(&mut self, event: Event) {
        self.tally.record(&event);
        match event {
            Event::ApplyStarted { operations } => self.total = Some(operations),
            Event::Started { object, activity, id } => {
                let task = Task { id, started: Instant::now(), reminders: 0 };
                self.running.insert((object, activity), task);
            }
            Event::Finished { object, activity, .. } | Event::Failed { object, activity } => {
                use Activity::{Create, Delete, Read, Refresh, Update, Widen};
                self.finished += usize::from(matches!(
                    activity,
                    Create | Delete | Read | Refresh | Update | Widen
                ));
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

/// Counts the reminders that have fallen due, and says whether there is a new one.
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
        Activity::Open => "opening",
        Activity::Renew => "renewing",
        Activity::Close => "closing",
    }
}

fn clock(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds => format!("{}m{}s", seconds / 60, seconds % 60),
    }
}

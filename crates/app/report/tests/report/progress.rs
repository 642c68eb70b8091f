use std::time::Duration;

use trueup_model::{Activity, Event, InstanceAddress, Mode};
use trueup_report::{Color, Tally, apply_summary, event_line, still_running_line};

fn instance() -> InstanceAddress {
    "a.b".parse().unwrap()
}

fn finished(activity: Activity, id: Option<&str>, milliseconds: u64) -> Event {
    let elapsed = Duration::from_millis(milliseconds);
    Event::Finished { object: instance().current(), activity, id: id.map(Into::into), elapsed }
}

#[test]
fn lines_are_terraforms() {
    let started =
        |activity| Event::Started { object: instance().current(), activity, id: Some("x".into()) };
    let output = Event::CommandOutput {
        instance: instance(),
        label: "local-exec".into(),
        line: "\x1b[0mhi\r".into(),
    };
    for (event, line) in [
        (started(Activity::Refresh), "a.b: Refreshing state... [id=x]"),
        (started(Activity::Update), "a.b: Modifying... [id=x]"),
        (
            finished(Activity::Create, Some("x\ny"), 1400),
            r"a.b: Creation complete after 1s [id=x\ny]",
        ),
        (finished(Activity::Delete, None, 59_600), "a.b: Destruction complete after 1m0s"),
        (finished(Activity::Import, Some("x"), 0), "a.b: Import complete [id=x]"),
        (output, r"a.b (local-exec): \x1b[0mhi"),
    ] {
        assert_eq!(event_line(&event, Color::Off).unwrap(), line);
    }
    assert_eq!(event_line(&finished(Activity::Refresh, None, 0), Color::Off), None);
    let elapsed = Duration::from_secs(3610);
    let line =
        still_running_line(&instance().current(), Activity::Update, Some("x"), elapsed, Color::Off);
    assert_eq!(line.unwrap(), "a.b: Still modifying... [id=x, 1h0m10s elapsed]");
}

#[test]
fn the_summary_counts_finished_changes() {
    let mut tally = Tally::default();
    for activity in
        [Activity::Create, Activity::Import, Activity::Read, Activity::Delete, Activity::Forget]
    {
        tally.record(&finished(activity, None, 0));
    }
    tally.record(&Event::Failed { object: instance().current(), activity: Activity::Create });
    assert_eq!(
        apply_summary(&tally, Mode::Normal, Color::Off),
        "Apply complete! Resources: 1 imported, 1 added, 0 changed, 1 destroyed, 1 forgotten."
    );
    assert_eq!(
        apply_summary(&tally, Mode::Destroy, Color::Off),
        "Destroy complete! Resources: 1 destroyed."
    );
}

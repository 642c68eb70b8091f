//! The results of a test suite as JUnit XML, in the layout that Terraform writes.

use std::io;

use quick_xml::events::{BytesDecl, BytesText, Event};
use trueup_config::{TestFile, TestRun};
use trueup_diagnostic::{Diagnostic, Sources};
use trueup_report::{Color, diagnostic_text, printable};
use trueup_test_files::Status;

use crate::SuiteResult;
use crate::reporter::{ASSERTION_FAILED, FileResult, RunResult};

type Writer = quick_xml::Writer<Vec<u8>>;

/// Each file is a `testsuite`, and each run a `testcase`. Diagnostics have the same text as on the
/// terminal, so secrets are hidden in the same way.
pub fn junit_xml(suite: &SuiteResult, sources: &Sources) -> io::Result<Vec<u8>> {
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer.create_element("testsuites").write_inner_content(|writer| {
        let mut files = suite.files.iter();
        files.try_for_each(|(file, result)| FileReport { file, result, sources }.write(writer))
    })?;
    Ok([writer.into_inner(), b"\n".into()].concat())
}

struct FileReport<'a> {
    file: &'a TestFile,
    result: &'a FileResult,
    sources: &'a Sources,
}

impl FileReport<'_> {
    fn write(&self, writer: &mut Writer) -> io::Result<()> {
        let runs = &self.result.runs;
        let count = |status| runs.iter().filter(|it| it.status == status).count().to_string();
        let attributes = [
            ("name", xml_text(&self.file.path)),
            ("tests", runs.len().to_string()),
            ("skipped", count(Status::Skip)),
            ("failures", count(Status::Fail)),
            ("errors", count(Status::Error)),
        ];
        let attributes = attributes.iter().map(|(name, value)| (*name, &**value));
        let suite = writer.create_element("testsuite").with_attributes(attributes);
        suite.write_inner_content(|writer| {
            for (run, result) in self.file.runs.iter().zip(runs) {
                self.write_run(writer, run, result)?;
            }
            self.write_other_problems(writer, &Vec::from_iter(self.result.problems.iter()))
        })?;
        Ok(())
    }

    fn write_run(&self, writer: &mut Writer, run: &TestRun, result: &RunResult) -> io::Result<()> {
        let mut attributes =
            vec![("name", xml_text(&run.name)), ("classname", xml_text(&self.file.path))];
        if let Some((started, duration)) = result.time {
            attributes.push(("time", format!("{:.3}", duration.as_secs_f64().max(0.0))));
            attributes.push(("timestamp", format!("{started:.0}")));
        }
        let (errors, warnings): (Vec<_>, Vec<_>) =
            result.problems.iter().partition(|it| it.is_error());
        let outcome = match result.status {
            Status::Pass => None,
            Status::Skip => Some(("skipped", self.skip_message().into())),
            Status::Fail => Some(("failure", failure_message(run, &errors))),
            Status::Error => Some(("error", "Encountered an error".into())),
        };
        let attributes = attributes.iter().map(|(name, value)| (*name, &**value));
        let case = writer.create_element("testcase").with_attributes(attributes);
        case.write_inner_content(|writer| {
            if let Some((name, message)) = &outcome {
                writer
                    .create_element(*name)
                    .with_attribute(("message", &*xml_text(message)))
                    .write_text_content(BytesText::new(&self.text_of(&errors)))?;
            }
            self.write_other_problems(writer, &warnings)
        })?;
        Ok(())
    }

    fn write_other_problems(&self, writer: &mut Writer, all: &[&Diagnostic]) -> io::Result<()> {
        if !all.is_empty() {
            let text = self.text_of(all);
            writer.create_element("system-err").write_text_content(BytesText::new(&text))?;
        }
        Ok(())
    }

    fn text_of(&self, problems: &[&Diagnostic]) -> String {
        let texts = problems.iter().map(|it| diagnostic_text(it, self.sources, Color::Off));
        xml_text(&texts.collect::<String>())
    }

    fn skip_message(&self) -> &'static str {
        match self.result.status {
            Status::Error => "Skipped because of an error in this file",
            _ => "Skipped because of an interrupt",
        }
    }
}

fn failure_message(run: &TestRun, errors: &[&Diagnostic]) -> String {
    let failed: Vec<_> = errors.iter().filter(|it| it.summary == ASSERTION_FAILED).collect();
    let Some(first) = failed.first() else {
        return errors.first().map(ToString::to_string).unwrap_or_default();
    };
    let (total, including) =
        (run.assertions.len(), if failed.len() > 1 { ", including" } else { "" });
    format!("{} of {total} assertions failed{including}: {}", failed.len(), first.detail)
}

/// Replaces the characters that XML does not allow even as entities.
fn xml_text(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

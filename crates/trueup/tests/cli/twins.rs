//! Two copies of one project, for giving trueup and OpenTofu the same commands.

use serde_json::Value;

use crate::sandbox::{APPLY, Ran, STATE, Sandbox};

pub(crate) struct Twins {
    pub(crate) ours: Sandbox,
    pub(crate) theirs: Sandbox,
}

impl Twins {
    pub(crate) fn new(main: &str) -> Self {
        Self { ours: Sandbox::new(main), theirs: Sandbox::new(main) }
    }

    /// Both start from one state, which OpenTofu wrote.
    pub(crate) fn applied(main: &str) -> Self {
        let twins = Self::new(main);
        twins.theirs.tofu(APPLY).exits(0);
        twins.ours.write(STATE, twins.theirs.read(STATE));
        twins
    }

    pub(crate) fn write(&self, name: &str, content: &str) {
        self.ours.write(name, content);
        self.theirs.write(name, content);
    }

    /// Both must exit with `code`.
    #[track_caller]
    pub(crate) fn run(&self, line: &str, code: i32) -> (Ran, Ran) {
        let (ours, theirs) = (self.ours.run(line), self.theirs.tofu(line));
        let said = format!("{line}\n{}{}\n{}{}", ours.out, ours.err, theirs.out, theirs.err);
        assert_eq!((ours.code, theirs.code), (Some(code), Some(code)), "{said}");
        (ours, theirs)
    }

    /// Both must succeed, and print the same.
    #[track_caller]
    pub(crate) fn agree(&self, line: &str) {
        let (ours, theirs) = self.run(line, 0);
        assert_eq!(ours.out, theirs.out.replace("OpenTofu", "trueup"), "{line}");
    }

    /// Both must fail with these words, and trueup must leave its state alone.
    #[track_caller]
    pub(crate) fn refuse(&self, line: &str, words: &str) {
        let before = std::fs::read(self.ours.path(STATE)).ok();
        let (ours, theirs) = self.run(line, 1);
        ours.complains(&[words]);
        theirs.complains(&[words]);
        assert_eq!(std::fs::read(self.ours.path(STATE)).ok(), before, "{line}");
    }

    #[track_caller]
    pub(crate) fn hold_the_same(&self, file: &str, members: &[&str]) {
        let (ours, theirs) = (document(&self.ours, file), document(&self.theirs, file));
        for member in members {
            assert_eq!(ours[member], theirs[member], "{member} in {file}");
        }
    }
}

pub(crate) fn document(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str(&sandbox.read(file)).unwrap()
}

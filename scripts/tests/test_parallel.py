"""Running several programs at the same time."""

import io
import tempfile
import unittest
from contextlib import redirect_stdout

from devtools.commands import ScriptError
from devtools.parallel import run_together


class Together(unittest.TestCase):
    def test_a_failure_is_shown_in_full_and_stops_no_other(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        scripts = {
            "waits": 'until [ -e "$0/last" ]; do sleep 0.05; done; echo chatter',
            "breaks": "echo cause >&2; exit 3",
            "last": 'touch "$0/last"',
        }
        commands = {name: ("sh", "-c", script, folder) for name, script in scripts.items()}
        with redirect_stdout(io.StringIO()) as shown, self.assertRaises(ScriptError) as caught:
            run_together(commands, at_once=2)
        self.assertEqual(str(caught.exception), "breaks")
        self.assertIn("FAILED:\ncause", shown.getvalue())
        self.assertEqual(shown.getvalue().count("passed"), 2)
        self.assertNotIn("chatter", shown.getvalue())

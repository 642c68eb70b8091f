"""remote-exec: what runs, what is shown, and what a failure or an interrupt leaves."""

import re
from pathlib import Path

from harness.lab import eventually
from team.tests.support import APPLY, TRUEUP

from .support import BOTH, SshTest, arguments, connection, inline, provisioner, resource


def printed(output: str) -> list[str]:
    return re.findall(r"\(remote-exec\): ?(.*)", output)


class Scripts(SshTest):
    def test_inline_script_and_scripts_give_the_same_output_as_opentofu(self) -> None:
        server, outputs = self.server(), []
        for engine in BOTH:
            project = self.project(
                engine,
                resource(
                    connection(server),
                    inline("x=kept", "false", "echo $x é", "echo err >&2", "test -t 1 && echo tty"),
                    provisioner("remote-exec", script="one"),
                    provisioner("remote-exec", scripts=["two", "one"]),
                ),
            )
            project.write("one", "echo one")
            project.write("two", "#!/usr/bin/awk -f\nBEGIN { print 1 + 1 }\n")
            outputs.append(printed(project.ok(*APPLY)))
        self.assertEqual(outputs[1], outputs[0])
        self.assertEqual(outputs[1][9:13], ["Connected!", "kept é", "err", "tty"])
        self.assertEqual([it.stat().st_size for it in server.home.glob("script_*")], [0] * 8)

    def test_a_provisioners_connection_overrides_single_arguments(self) -> None:
        first, second = self.server(), self.server()
        own = arguments(port=Path("self.input"), private_key=second.key.private)
        for engine in BOTH:
            body = (
                arguments(input=second.port),
                connection(first),
                provisioner("remote-exec", f"connection {{\n{own}}}\n", inline=["echo 2 $HOME"]),
                inline("echo 1 $HOME"),
            )
            lines = printed(self.project(engine, resource(*body)).ok(*APPLY))
            self.assertLessEqual({f"2 {second.home}", f"1 {first.home}"}, set(lines))

    def test_the_default_script_path_is_in_tmp(self) -> None:
        server = self.server()
        for engine in BOTH:
            body = resource(connection(server, script_path=None), inline("echo at $0"))
            (path,) = re.findall(
                r"at (/tmp/terraform_\d+\.sh)", self.project(engine, body).ok(*APPLY)
            )
            Path(path).unlink()

    def test_the_script_path_stays_text(self) -> None:
        server = self.server()
        names = ["a b;touch made", "$(touch made)`touch made`", 'it\'s "x" *', "-rf", "a=b"]
        self.expect_logins(TRUEUP, *(connection(server, script_path=name) for name in names))
        self.assertEqual({it.name for it in server.home.iterdir()}, set(names))
        self.assertEqual((server.home / "-rf").stat().st_mode & 0o777, 0o755)

    def test_a_failure_taints_unless_it_may_continue(self) -> None:
        for engine in BOTH:
            server = self.server()
            project = self.project(
                engine,
                resource(
                    connection(server),
                    inline("exit 1", on_failure=Path("continue")),
                    inline("test -e mended || exit 7"),
                    inline("echo after >> log"),
                ),
            )
            project.fails(*APPLY, saying=("remote-exec provisioner error", "status 7"))
            self.assertIn("is tainted", project.ok("plan"))
            (server.home / "mended").touch()
            project.ok(*APPLY)
            project.expect_no_changes()
            self.assertEqual((server.home / "log").read_text(), "after\n")

    def test_destroy_time_provisioners_of_resources_and_removed_blocks(self) -> None:
        for engine in BOTH:
            server = self.server()
            block = connection(server, host=Path("self.input"))
            goodbye = provisioner(
                "remote-exec",
                block,
                when=Path("destroy"),
                inline=Path('["test -e allowed && echo ${self.input} >> log"]'),
            )
            host = arguments(input="127.0.0.1")
            project = self.project(engine, resource(host, goodbye))
            project.ok(*APPLY)
            project.fails("destroy", "-auto-approve", saying=("remote-exec provisioner error",))
            (server.home / "allowed").touch()
            project.ok(*APPLY, "-replace=terraform_data.a")
            removed = "from = terraform_data.a\nlifecycle { destroy = true }\n"
            project.write("main.tf", f"removed {{\n{removed}{goodbye}}}\n")
            project.ok(*APPLY)
            self.assertEqual((server.home / "log").read_text(), "127.0.0.1\n" * 2)
            self.assertEqual(project.ok("state", "list"), "")

    def test_a_removed_block_may_have_a_connection_as_in_terraform(self) -> None:
        server = self.server()
        for engine in ("terraform", TRUEUP):
            project = self.project(engine, resource())
            project.ok(*APPLY)
            body = connection(server) + inline("echo bye", when=Path("destroy"))
            removed = "from = terraform_data.a\nlifecycle { destroy = true }\n"
            project.write("main.tf", f"removed {{\n{removed}{body}}}\n")
            self.assertIn("bye", printed(project.ok(*APPLY)))

    def test_a_secret_argument_hides_the_output(self) -> None:
        server = self.server()
        for engine in BOTH:
            for kind in ("sensitive", "ephemeral"):
                variable = f'variable "s" {{ {kind} = true }}\n'
                script = provisioner("remote-exec", inline=Path('["echo ${var.s}", "exit 3"]'))
                project = self.project(engine, variable, resource(connection(server), script))
                notice = f"(output suppressed due to {kind} value in config)"
                output = project.fails(*APPLY, "-var=s=hunter2", saying=(notice, "status 3"))
                self.assertNotIn("hunter2", output)

    def test_a_secret_in_the_connection_hides_only_itself(self) -> None:
        server = self.server()
        secrets = {"host": "127.0.0.1", "user": "deploy", "script_path": "hunter2"}
        block = connection(server, **{k: Path(f"var.s.{k}") for k in secrets})
        variable = f'variable "s" {{\n{arguments(sensitive=True, default=secrets)}}}\n'
        project = self.project(TRUEUP, variable, resource(block, inline("echo shown", "exit 3")))
        output = project.fails(*APPLY, saying=("shown", "Host: (sensitive value)"))
        self.assertEqual([it for it in secrets.values() if it in output], [])

    def test_mistakes_fail_in_both_engines(self) -> None:
        server = self.server()
        good, command = connection(server), inline("true")
        cases = {
            "needs a connection block": command,
            "host is empty": connection(server, host="") + command,
            "port is not valid": connection(server, port=70000) + command,
            'type "telnet" is not valid': connection(server, type="telnet") + command,
            'target_platform "dos"': connection(server, target_platform="dos") + command,
            "inline holds an empty or null string": good + inline("true", ""),
            "it is empty": good + inline(),
            "missing.sh": good + provisioner("remote-exec", script="missing.sh"),
            "script was not uploaded": connection(server, script_path="no/folder/x") + command,
            "signal KILL": good + inline("kill -KILL $PPID $$"),
        }
        self.expect_failures(TRUEUP, cases)
        parts = [resource(body, name=f"r{n}") for n, body in enumerate(cases.values())]
        output = self.project(BOTH[0], *parts).fails(*APPLY)
        self.assertEqual(output.count("remote-exec provisioner error"), len(cases))

    def test_a_prompt_is_shown_and_an_interrupt_ends_the_script(self) -> None:
        server = self.server()
        script = inline(
            "trap 'touch hung-up; exit' HUP",
            "printf 'Password: '",
            "while :; do sleep 0.05; done",
            on_failure=Path("continue"),
        )
        project = self.project(TRUEUP, resource(connection(server), script))
        running = project.start(*APPLY)
        self.assertTrue(eventually(lambda: "Password:" in printed(running.output), 60))
        running.interrupt()
        self.assertIn("was interrupted", running.wait(1))
        self.assertTrue(eventually((server.home / "hung-up").exists, 60))
        self.assertIn("is tainted", project.ok("plan"))

    def test_a_connection_that_is_lost_fails_the_script(self) -> None:
        session = "$(ps -o ppid= -p $PPID)"
        body = connection(self.server()) + inline(f"kill -KILL {session}", "sleep 600")
        self.expect_failures(TRUEUP, {"ended without an exit status": body})

    def test_a_server_may_refuse_a_terminal(self) -> None:
        self.expect_logins(TRUEUP, connection(self.server("PermitTTY no")))

    def test_windows_gets_no_terminal_interpreter_line_or_chmod(self) -> None:
        server = self.server()
        script = server.home / "run.cmd"
        script.touch(0o700)
        for engine in BOTH:
            block = connection(server, target_platform="windows", script_path=str(script))
            body = resource(block, inline("test -t 1 || head -c 7 $0"))
            self.assertIn("test -t", printed(self.project(engine, body).ok(*APPLY)))
            self.assertEqual(script.stat().st_mode & 0o777, 0o700)

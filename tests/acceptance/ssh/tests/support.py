"""Configurations that reach a test's own sshd."""

import json
import tempfile
from pathlib import Path

from servers.openssh import USER, Key, Sshd
from team.tests.support import APPLY, TOFU, TRUEUP, Checkout, Team

# A test that runs both engines shows that what it expects is what OpenTofu does.
BOTH = (TOFU, TRUEUP)


def arguments(**values: object) -> str:
    """Lines of HCL. A Path stands for an expression, such as `self.input`."""

    def written(value: object) -> str:
        if isinstance(value, Path):
            return str(value)
        return json.dumps(value, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")

    return "".join(f"{name} = {written(value)}\n" for name, value in values.items())


def connection(server: Sshd, **changes: object) -> str:
    usual = {
        "host": "127.0.0.1",
        "port": server.port,
        "user": USER,
        "private_key": server.key.private,
        "script_path": f"{server.home}/script_%RAND%",
        "timeout": "60s",
    }
    return f"connection {{\n{arguments(**usual | changes)}}}\n"


def provisioner(kind: str, *blocks: str, **values: object) -> str:
    return f'provisioner "{kind}" {{\n{arguments(**values)}{"".join(blocks)}}}\n'


def inline(*commands: object, **values: object) -> str:
    return provisioner("remote-exec", inline=commands, **values)


def resource(*parts: str, name: str = "a") -> str:
    return f'resource "terraform_data" "{name}" {{\n{"".join(parts)}}}\n'


class SshTest(Team):
    def server(self, *settings: str) -> Sshd:
        return self.enterContext(Sshd(*settings))

    def key(self, name: str, *options: str) -> Key:
        return Key.generate(Path(self.enterContext(tempfile.TemporaryDirectory()), name), *options)

    def project(self, engine: str, *parts: str) -> Checkout:
        """A checkout that is sure not to use the agent of whoever runs the tests."""
        return self.checkout(engine, *parts, init=False).setting(SSH_AUTH_SOCK="")

    def expect_logins(self, engine: str, *connections: str, **environment: str) -> str:
        """Apply one resource for each connection block, each of which must run its command."""
        parts = [
            resource(block, inline("echo in as $USER"), name=f"r{number}")
            for number, block in enumerate(connections)
        ]
        output = self.project(engine, *parts).setting(**environment).ok(*APPLY)
        self.assertEqual(output.count(f"in as {USER}"), len(connections), output)
        return output

    def expect_failures(self, engine: str, cases: dict[str, str], **environment: str) -> str:
        """Apply one resource for each body. Each must fail, with the words that are its key."""
        parts = [resource(body, name=f"r{number}") for number, body in enumerate(cases.values())]
        project = self.project(engine, *parts).setting(**environment)
        output = project.fails(*APPLY, "-parallelism=30", saying=tuple(cases))
        self.assertNotIn("Creation complete", output)
        return output

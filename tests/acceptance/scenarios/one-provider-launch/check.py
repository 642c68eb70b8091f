"""Plan and apply each start the provider once, whether or not its schema is cached."""

import shlex
import shutil
from pathlib import Path

from devtools.tools import Tools
from harness import Lab, expect

NO_CONTROL = "no configuration changes how often a provider is started"


def count_launches(lab: Lab) -> Path:
    """Install the provider behind a script that adds a line to the returned file at each start."""
    tools, launches = Tools.locate(), lab.path("launches")
    real = tools.provider("aws")
    expect(real, "the AWS provider is not installed")
    script = f'#!/bin/sh\necho >>{shlex.quote(str(launches))}\nexec {shlex.quote(str(real))} "$@"\n'
    for host in tools.plugins.iterdir():
        wrapper = lab.path("mirror") / host.name / Path(*real.parts[-5:])
        wrapper.parent.mkdir(parents=True)
        wrapper.write_text(script)
        wrapper.chmod(0o755)
    shutil.rmtree(lab.path(".terraform"))
    lab.path(".terraform.lock.hcl").unlink()
    lab.succeed("init", f"-plugin-dir={lab.path('mirror')}")
    return launches


def check(lab: Lab) -> str:
    launches = count_launches(lab)
    runs = [
        ("a cold apply", "first", ("apply", "-auto-approve", "-var=release=1")),
        ("a warm apply", "first", ("apply", "-auto-approve", "-var=release=2")),
        ("a cold plan", "second", ("plan", "-var=release=3")),
        ("a warm plan", "second", ("plan", "-var=release=3", "-out=saved.plan")),
        ("a cold apply of a saved plan", "third", ("apply", "saved.plan")),
    ]
    for name, cache, command in runs:
        launches.write_text("")
        lab.with_cache(lab.path(f"../{cache}-cache")).succeed(*command)
        count = launches.read_text().count("\n")
        expect(count == 1, f"{name} started the provider {count} times")
    pointer = lab.aws.client("ssm").get_parameter(Name="/pointer")["Parameter"]["Value"]
    expect(pointer.endswith("/release:3"), f"the last apply left {pointer}")
    return f"one launch in each of {len(runs)} commands, cold and warm"

"""Runs a Pulumi program in Python. The SDK has no entry point, so each host brings its own."""

import asyncio
import concurrent.futures
import json
import os
import runpy
import sys
import traceback
from typing import Any

# Exit codes: the SDK is not installed, or the error has already been sent to trueup.
NO_SDK, ERROR_LOGGED = 33, 32
# Every registration that is waiting for its reply occupies a thread.
THREADS = 8192

sys.path[0] = os.getcwd()
try:
    import grpc

    import pulumi
    from pulumi import runtime
except ModuleNotFoundError:
    sys.exit(NO_SDK)

connect = grpc.insecure_channel


def connect_to_socket(target: str, options: Any = None, **rest: Any) -> Any:
    """Sets a valid HTTP/2 authority. The default is the socket's path, which trueup rejects."""
    if target == os.environ["PULUMI_MONITOR"]:
        options = [*(options or ()), ("grpc.default_authority", "localhost")]
    return connect(target, options, **rest)


def report(error: BaseException) -> None:
    """Logs an error, without this launcher's own frames in the traceback."""
    if isinstance(error, pulumi.RunError):
        pulumi.log.error(str(error))
        return
    trace = traceback.TracebackException.from_exception(error)
    own = [it for it in trace.stack if it.filename != "<string>" and "runpy" not in it.filename]
    trace.stack = traceback.StackSummary.from_list(own)
    pulumi.log.error("".join(trace.format()))


def run_program() -> None:
    # Exit as soon as the program raises. The SDK would first wait for every pending resource.
    try:
        runpy.run_path(os.path.abspath(sys.argv[1]), run_name="__main__")
    except Exception as error:
        report(error)
        sys.stdout.flush()
        os._exit(ERROR_LOGGED)


def main() -> None:
    given = os.environ
    grpc.insecure_channel = connect_to_socket
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    loop.set_default_executor(concurrent.futures.ThreadPoolExecutor(THREADS))
    settings = runtime.Settings(
        project=given["PULUMI_PROJECT"],
        stack=given["PULUMI_STACK"],
        organization=given["PULUMI_ORGANIZATION"],
        monitor=given["PULUMI_MONITOR"],
        engine=given["PULUMI_ENGINE"],
        dry_run=given["PULUMI_DRY_RUN"] == "true",
        parallel=THREADS,
    )
    settings.root_directory = given["PULUMI_ROOT_DIRECTORY"]
    runtime.configure(settings)
    secret_keys = json.loads(given["PULUMI_CONFIG_SECRET_KEYS"])
    runtime.set_all_config(json.loads(given["PULUMI_CONFIG"]), secret_keys)
    try:
        loop.run_until_complete(runtime.run_in_stack(run_program))
    except Exception as error:
        report(error)
        os._exit(ERROR_LOGGED)


main()

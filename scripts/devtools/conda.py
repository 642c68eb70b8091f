"""conda.py CHANNEL PREFIX DOWNLOADS SPEC...: make PREFIX hold these conda packages."""

import asyncio
import sys
from pathlib import Path

from rattler import Client, Gateway, VirtualPackage, install, solve
from rattler.networking.middleware import RetryMiddleware


async def create(channel: str, prefix: Path, downloads: Path, specs: list[str]) -> None:
    client = Client([RetryMiddleware(3)])  # the default one would also look for credentials
    gateway = Gateway(cache_dir=downloads / "index", client=client)
    records = await solve([channel], specs, gateway, virtual_packages=VirtualPackage.detect())
    await install(
        records,
        prefix,
        cache_dir=downloads / "packages",
        client=client,
        execute_link_scripts=False,
        show_progress=sys.stderr.isatty(),
    )


if __name__ == "__main__":
    channel, prefix, downloads, *specs = sys.argv[1:]
    try:
        asyncio.run(create(channel, Path(prefix), Path(downloads), specs))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:  # rattler's errors share no base class
        sys.exit(f"error: could not install from {channel}: {error}")

"""Build the table from the SDKs and the providers' schemas."""

import json
from pathlib import Path
from typing import Any

from .matching import Types
from .schemas import of_block
from .sdk import Sdk
from .table import Table

PACKAGES = ("archive", "aws", "random", "tls")


def build(modules: Path, aws_6: Path, schemas: dict[str, Any]) -> tuple[str, list[str]]:
    """Return the table's text and notes for review. `modules` holds the folders of the SDKs."""
    table, sources = Table(), []
    providers = {key.rpartition("/")[2]: it for key, it in schemas["provider_schemas"].items()}
    jobs = [(modules / package, package, "**/*.js", "") for package in PACKAGES]
    jobs.append((aws_6, "aws", "**/*.js", "6"))
    jobs.append((modules / "aws-native", "aws", "lambda/eventSourceMapping.js", ""))
    for folder, package, pattern, major in jobs:
        sdk, provider = Sdk(folder), providers[package]
        resources, functions = (
            Types({name: of_block(it["block"]) for name, it in provider.get(kind, {}).items()})
            for kind in ("resource_schemas", "data_source_schemas")
        )
        for token in sdk.tokens(pattern):
            table.add(sdk, token, functions if token.is_function else resources, major)
        if folder.name != "aws-native":
            settings = of_block(provider["provider"]["block"])
            token_text = f"pulumi:providers:{package}"
            table.add_row(sdk, token_text, package, settings, sdk.settings(), major)
        manifest = json.loads((folder / "package.json").read_text())
        sources.append(f"{manifest['name']} {manifest['version']}")
    return table.text(", ".join(sources)), list(dict.fromkeys(table.remarks))

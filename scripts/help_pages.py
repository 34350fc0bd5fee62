"""Reads muster's --help, for the man page and the manual's reference."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Help:
    command: list[str]
    summary: str
    usage: str
    groups: dict[str, list[tuple[str, str]]]
    """Under each heading, the terms and their descriptions. The options that every command has are left out."""
    subcommands: list[tuple[str, str]]
    examples: list[str]

    @property
    def name(self) -> str:
        return " ".join(["muster", *self.command])


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def entries(section: str) -> list[tuple[str, str]]:
    found = []
    for entry in re.split(r"\n(?=  \S)", section):
        term, description = re.split(r"\s{2,}", entry.strip(), maxsplit=1)
        if term not in ("--debug", "-h,--help"):
            found.append((term, " ".join(description.split())))
    return found


def read_help(program: str, *command: str) -> Iterator[Help]:
    """The help of a command, and then that of all those under it."""
    summary, usage, *rest = output_of(program, *command, "--help").split("\n\n")
    sections = {heading: body for heading, _, body in (section.partition(":\n") for section in rest) if body}
    examples = [line.strip() for line in sections.pop("Examples").splitlines()]
    groups = {heading: found for heading, body in sections.items() if (found := entries(body))}
    subcommands = groups.pop("Subcommands", [])
    yield Help(list(command), summary, usage.removeprefix("Usage: "), groups, subcommands, examples)
    for name, _ in subcommands:
        yield from read_help(program, *command, name)

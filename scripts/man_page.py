"""Prints muster's man page, made from the help of each of its commands. Usage: man_page.py MUSTER"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from help_pages import output_of, read_help


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("`", r"\(ga")
    return r"\&" + re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", escaped)


def describe(program: str) -> Iterator[str]:
    for page in read_help(program):
        if page.subcommands:
            continue
        yield f".SS {page.name}\n{roff(page.summary)}."
        for options in page.groups.values():
            for name, meaning in options:
                yield f".TP\n\\fB{roff(name)}\\fR\n{roff(meaning)}"
        yield "\n".join([".PP", ".EX", *map(roff, page.examples), ".EE"])


def main() -> None:
    program = sys.argv[1]
    version = output_of(program, "--version").strip()
    page = (Path(__file__).parent / "muster.1.in").read_text().replace("@VERSION@", version)
    print(page.replace("@COMMANDS@", "\n".join(describe(program))), end="")


if __name__ == "__main__":
    main()

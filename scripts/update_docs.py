"""Rewrites the parts of the manual that the program makes. Usage: update_docs.py MUSTER [--check]

These are the reference of commands, the list of checks, and the output in each `console` block whose commands need
no cluster. With --check it changes nothing, prints what is out of date, and exits with 1 if anything is.
"""

import difflib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from help_pages import Help, output_of, read_help

REPOSITORY = Path(__file__).resolve().parents[1]
REFERENCE = REPOSITORY / "docs/reference"
NOTICE = "<!-- Written by scripts/update_docs.py from the program's own tables. To update it, run `make docs`. -->"
# The commands whose output is the same on every machine.
REPEATABLE = re.compile(r"muster ((judge|diagnose) examples/|llm plan .*--gpus )")
RUN_ID = re.compile(r"(?<=muster runs show )[0-9a-f]{4}")

COMMANDS_OPENING = """# Commands and options

This page lists every command and option. `muster COMMAND --help` and `man muster` have the same text.

Every command also takes `--help`, and `--debug`, which prints each external command with its duration and exit status.
The exit code is 0 for fit, 1 for a fault or work that failed, 2 for bad usage or input, and 3 if muster cannot tell.
"""
SHARED_OPENING = """## Choosing nodes

These options mean the same in every command that links here. Without any of them, a check tests this machine.
[Checking a fleet](../how-to/fleet.md) explains them.
"""
CHECKS_OPENING = """# List of checks

This page lists every check, as `muster help checks` does. Each name links to what the check reads, when it fails and
what to do.

## Nodes, logs and jobs

`--only` and `--skip` take these names, or the group before the first dot. The level is the lowest at which the check is
judged. Where the last column is empty, a pass gives its own figure or message.
"""
COMMAND_CHECKS_OPENING = "## The fabric and model servers\n"
PAGES_OF_CHECKS = ["../how-to/inference.md", "../how-to/topology.md", "checks.md"]


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:]]) + "\n"


def option_table(heading: str, options: list[tuple[str, str]]) -> str:
    return table([heading, "Meaning"], [[f"`{term.replace(',--', ', --')}`", meaning] for term, meaning in options])


def command_section(page: Help, shared: list[tuple[str, str]]) -> list[str]:
    parts = [f"{'#' * (len(page.command) + 1)} {page.name}\n", f"{page.summary}.\n"]
    if page.subcommands:
        rows = [[f"[`{name}`](#{anchor(f'{page.name} {name}')})", summary] for name, summary in page.subcommands]
        return [*parts, table(["Command", "Purpose"], rows)]
    parts += [f"Usage: `{page.usage}`\n", "\n".join(["```sh", *page.examples, "```\n"])]
    for heading, options in page.groups.items():
        takes_shared = set(shared) <= set(options)
        if takes_shared:
            parts.append("It takes the options for [choosing nodes](#choosing-nodes).\n")
        if own := [option for option in options if not (takes_shared and option in shared)]:
            parts.append(option_table(heading, own))
    return parts


def commands_page(program: str) -> str:
    top, *pages = read_help(program)
    uses = Counter(option for page in pages for option in page.groups.get("Where", []))
    shared = [option for option, count in uses.items() if count >= 10 and not option[0].startswith("--root")]
    parts = [COMMANDS_OPENING, command_section(top, shared)[-1], SHARED_OPENING, option_table("Where", shared)]
    for page in pages:
        parts += command_section(page, shared)
    return "\n".join([*parts, NOTICE + "\n"])


def links_to_checks() -> dict[str, str]:
    """A link to the section whose table describes each check."""
    links = {}
    for page in PAGES_OF_CHECKS:
        section = ""
        for line in (REFERENCE / page).read_text().splitlines():
            if line.startswith("#"):
                section = anchor(line.lstrip("# "))
            elif row := re.match(r"\| `([a-z0-9_.]+)` \|", line):
                links[row[1]] = f"[`{row[1]}`]({page}#{section})"
    return links


def checks_page(program: str) -> str:
    links = links_to_checks()

    def linked_table(headings: list[str], listing: str) -> str:
        rows = [re.split(r"  +", line.rstrip()) for line in listing.splitlines()[1:]]
        return table(headings, [[links[name], *rest, ""][: len(headings)] for name, *rest in rows])

    of_nodes, of_commands = output_of(program, "help", "checks").split("\n\n")
    return "\n".join(
        [
            CHECKS_OPENING,
            linked_table(["Check", "Level", "Loads the GPUs", "A pass says"], of_nodes),
            COMMAND_CHECKS_OPENING,
            linked_table(["Check", "Made by", "What it looks at"], of_commands),
            NOTICE + "\n",
        ]
    )


def with_fresh_output(page: str, program: str) -> str:
    def run_again(block: re.Match[str]) -> str:
        commands = re.findall(r"^\$ (.*)", block[0], re.M)
        if not commands or not all(map(REPEATABLE.match, commands)):
            return block[0]
        shown = []
        for command in commands:
            with tempfile.TemporaryDirectory() as home:
                # muster must find a shell, but none of this machine's other programs.
                Path(home, "sh").symlink_to("/bin/sh")
                done = subprocess.run(
                    [program, *shlex.split(command)[1:]],
                    cwd=REPOSITORY,
                    env=os.environ | {"MUSTER_HOME": home, "PATH": home},
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                    check=False,
                )
            if done.returncode not in (0, 1):
                raise SystemExit(f"The example `{command}` does not work:\n{done.stdout}")
            shown.append(f"$ {command}\n{RUN_ID.sub('7f3a', done.stdout)}")
        return f"```console\n{''.join(shown)}```"

    return re.sub(r"^```console\n.*?^```", run_again, page, flags=re.M | re.S)


def main() -> int:
    program, only_check = str(Path(sys.argv[1]).resolve()), sys.argv[2:] == ["--check"]
    old = {path: path.read_text() for path in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md")]}
    new = {path: with_fresh_output(text, program) for path, text in old.items()}
    new |= {REFERENCE / "commands.md": commands_page(program), REFERENCE / "check-list.md": checks_page(program)}
    stale = [path for path, text in new.items() if text != old.get(path)]
    for path in stale:
        if only_check:
            lines = old.get(path, "").splitlines(), new[path].splitlines()
            print(*difflib.unified_diff(*lines, str(path), "the program's", lineterm="", n=0), sep="\n")
        else:
            path.write_text(new[path])
    return 1 if only_check and stale else 0


if __name__ == "__main__":
    sys.exit(main())

"""The manual: its generated parts, its links, and the getting-started guide from top to bottom."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from harness import MUSTER, REPOSITORY, shell_script

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links_of(page):
    """The file and the anchor of each link that stays within the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors_of(page):
    """As GitHub makes them, which numbers a heading that repeats."""
    headings = re.findall(r"^#+ (.*)", prose_of(page).lower(), re.M)
    counts = Counter(re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings)
    return {*counts, *(f"{name}-{number}" for name, count in counts.items() for number in range(1, count))}


def test_the_generated_parts_are_current():
    script = REPOSITORY / "scripts/update_docs.py"
    done = subprocess.run([sys.executable, script, MUSTER, "--check"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"run `make docs`\n{done.stdout}{done.stderr}"


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(REPOSITORY)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken, "\n".join(broken)


def test_the_index_lists_every_page():
    index = REPOSITORY / "docs/README.md"
    assert set(REPOSITORY.glob("docs/*/*.md")) - {target for target, _ in links_of(index)} == set()


def test_the_pages_that_the_code_names_exist():
    files = [path for folder in ("src", "deploy", "scripts") for path in (REPOSITORY / folder).rglob("*")]
    texts = [path.read_text(errors="replace") for path in files if path.is_file()]
    named = {name for text in texts for name in re.findall(r"(?<![\w/])docs/[a-z-]+/[a-z-]+\.md", text)}
    assert len(named) > 10
    assert [name for name in named if not (REPOSITORY / name).exists()] == []


def test_the_getting_started_guide_works_from_top_to_bottom(tmp_path):
    guide = (REPOSITORY / "docs/getting-started/first-steps.md").read_text()
    lines = [
        line for block in re.findall(r"^```(?:sh|console)\n(.*?)^```", guide, re.M | re.S) for line in block.split("\n")
    ]
    commands = [
        line.removeprefix("$ ") for line in lines if re.match(r"(\$ )?muster (judge|diagnose|runs|help) ", line)
    ]
    assert len(commands) >= 7
    Path("examples").symlink_to(REPOSITORY / "examples")
    env = os.environ | {"PATH": f"{MUSTER.resolve().parent}:{os.environ['PATH']}"}
    for command in commands:
        done = subprocess.run(["sh", "-c", command], env=env, capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1), f"{command}: {done.stderr}"
        assert done.stderr == "", command
    assert "gpu21" in (tmp_path / "fleet.html").read_text()
    assert "all_reduce 13" in (tmp_path / "job.html").read_text()


@pytest.mark.parametrize("has_gpu", [False, True])
def test_make_run_points_to_the_examples_only_without_a_gpu(machine, tmp_path, has_gpu):
    if has_gpu:
        machine.amd(0, {"ras/umc_err_count": "ue: 1\nce: 0"})
    script = f'[ "$1" != check ] || set -- check --level quick --root {machine.root}\nexec {MUSTER} "$@"'
    command = [REPOSITORY / "scripts/first_run.sh", shell_script(tmp_path / "muster", script)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == (1 if has_gpu else 0), done.stderr
    assert ("examples/hung-job" in done.stdout) != has_gpu
    assert all((REPOSITORY / path).exists() for path in re.findall(r"(?:examples|docs)/\S+", done.stdout))

"""Parts, merging and verifying."""

import gzip
import json
import re
import struct
from pathlib import Path

import pytest
from corpora import lines, mds_samples, prose, save, small_tokenizer, tokenize, written
from harness import muster

TEXT = lines(prose(300))
SHARDS = ["--concat-tokens=64", "--shard-bytes=100000"]


def test_parts_are_balanced_and_merge_into_the_whole():
    save("in/a.jsonl", TEXT * 3)
    for name in "bcd":
        save(f"in/{name}.jsonl.gz", gzip.compress(TEXT, 0))
    parts = tokenize("in", "--parts=6", "--format=json").run["datasets"]
    assert len(parts) == 6 and all(abs(part["bytes"] - len(TEXT)) < 3000 for part in parts)
    assert Path("out.blend").read_text() == "".join(f"{part['tokens']} {part['path']}\n" for part in parts)
    assert muster("data", "verify", "out.blend").out.count("OK ") == 6
    tokenize("in", out="whole")
    for out, given in [("one", ["out.blend"]), ("two", [part["path"] + ".bin" for part in parts])]:
        assert (muster("data", "merge", *given, "-o", out).code, written(out)) == (0, written("whole"))


def test_every_line_is_in_one_part_wherever_the_cuts_fall():
    content = save("in.jsonl", lines(["a", "the other", "", "b"]) + b'\n\n{"text": "c"}')
    tokenize(content, out="whole")
    assert tokenize(content, "--parts=999", out="parts/p").code == 0
    assert len(list(Path("parts").glob("*.idx"))) == Path(content).stat().st_size
    assert (muster("data", "merge", "parts", "-o", "out").code, written()) == (0, written("whole"))


def test_the_last_part_writes_the_blend_and_finished_parts_are_skipped():
    save("in.jsonl", TEXT + b"bad\n")
    assert "in.jsonl:301: " in tokenize("in.jsonl", "--parts=3", "--part=2").err
    for part in 2, 0:
        assert tokenize("in.jsonl", "--parts=3", f"--part={part}", "--skip-bad").code == 0
    assert not Path("out.blend").exists()
    plan = tokenize("in.jsonl", "--parts=3", "--skip-bad", "--slurm")
    assert "--array=1 " in plan.out and "--yes" in plan.out and not Path("out.job").exists()
    assert tokenize("in.jsonl", "--parts=3", "--part=1", "--skip-bad").code == 0
    assert len(Path("out.blend").read_text().splitlines()) == 3
    assert "already done" in tokenize("in.jsonl", "--parts=3", "--skip-bad", "--slurm").out
    assert "add --skip-bad" in tokenize("in.jsonl", "--parts=3", "--slurm").err
    assert "--overwrite" in tokenize("in.jsonl", "--parts=2", "--skip-bad").err
    assert tokenize("in.jsonl", "--parts=2", "--skip-bad", "--overwrite").code == 0
    assert len(Path("out.blend").read_text().splitlines()) == 2


def part_numbers(pattern):
    return sorted({int(path.name.partition("part-")[2][:5]) for path in Path().glob(pattern)})


@pytest.mark.parametrize(("to", "pattern"), [("megatron", "out.part-*"), ("mds", "out/part-*")])
def test_stale_parts_are_removed_if_they_are_musters_own(to, pattern):
    save("in.jsonl", TEXT)
    assert tokenize("in.jsonl", "--parts=6", to=to).code == 0
    changed = Path("out.part-00004.bin" if to == "megatron" else "out/part-00004/shard.00000.mds")
    changed.write_bytes(b"edited")
    Path("out.part-00005.muster" if to == "megatron" else "out/part-00005/.muster").unlink()
    result = tokenize("in.jsonl", "--parts=2", "--overwrite", to=to)
    assert "removed 2 stale parts" in result.err
    assert re.search("left in place .*part-00004, .*part-00005", result.err)
    assert part_numbers(pattern) == [0, 1, 4, 5]

    assert tokenize("in.jsonl", "--overwrite", to=to).code == 0
    assert part_numbers(pattern) == [4, 5]
    assert changed.read_bytes() == b"edited"
    assert not Path("out.blend").exists()
    assert tokenize("in.jsonl", "--parts=2", "--overwrite", to=to).code == 0
    assert not list(Path().glob("out/shard.*"))


def test_stale_parts_stay_without_overwrite():
    assert tokenize(save("in.jsonl", TEXT), "--parts=6", "--part=5").code == 0
    assert "left in place without --overwrite" in tokenize("in.jsonl", "--parts=2").err
    assert part_numbers("out.part-*") == [0, 1, 5]


def test_mds_parts_share_an_index_and_merge():
    assert tokenize(save("in.jsonl", TEXT), *SHARDS, "--parts=2", to="mds").code == 0
    samples = mds_samples("out/part-00000") + mds_samples("out/part-00001")
    assert mds_samples() == samples
    assert muster("data", "merge", "out/part-00000", "out/part-00001", "-o", "flat").code == 0
    assert mds_samples("flat") == samples and "shard.00007.mds" in written("flat")
    for name in "out", "flat":
        (verdict,) = muster("data", "verify", name, "--format=json").run["datasets"]
        assert (verdict["samples"], verdict["token_range"]) == (len(samples), "pass")


def test_merge_refuses_what_does_not_fit():
    tokenize(save("in.jsonl", TEXT), out="a")
    tokenize("in.jsonl", out="wide", tokenizer=save("t.json", small_tokenizer(70_000)))
    tokenize("in.jsonl", out="mds", to="mds")
    for arguments, words in [
        (["a", "wide", "-o", "out"], "different tokenizers"),
        (["a", "mds", "-o", "out"], "different formats"),
        (["a", "a", "-o", "wide"], "--overwrite"),
        (["a", "a", "-o", "a"], "both a part and the result"),
        (["a", "absent", "-o", "out"], "no dataset at absent"),
    ]:
        result = muster("data", "merge", *arguments)
        assert result.code == 2 and words in result.err
    save("a.bin", written("a")["bin"][:-2])
    assert muster("data", "merge", "a", "-o", "out").code == 1 and not Path("out.idx").exists()


def test_verify_counts_and_decodes():
    tokenize(save("in.jsonl", lines(["the\n\x1b[2J", "", "東京", "tea"])), "--append-eod")
    (verdict,) = muster("data", "verify", "out.idx", "--samples=2", "--format=json").run["datasets"]
    assert [verdict[key] for key in ("documents", "sequences", "tokens", "largest_id")] == [4, 3, 17, 263]
    assert [sample["text"] for sample in verdict["decoded"]] == ["the\n\x1b[2J<|endoftext|>", "tea<|endoftext|>"]
    shown = muster("data", "verify", "out").out
    assert "東京" in shown and "\x1b" not in shown
    result = muster("data", "verify", "out", "--vocab-size=263")
    assert result.code == 1 and "holds the id 263" in result.out
    Path("out.muster").unlink()
    assert "range not checked" in muster("data", "verify", "out").out


def put(offset, value, kind="<I"):
    return lambda content: content[:offset] + struct.pack(kind, value) + content[offset:][struct.calcsize(kind) :]


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("out.bin", lambda content: content[:-2], "its index says"),
        ("out.bin", put(1000, 264, "<H"), "holds the id 264"),
        ("out.bin", None, "out.bin is missing"),
        ("out.idx", None, "out.idx is missing"),
        ("out.idx", lambda content: content[:-8], "does not fit"),
        ("out.idx", put(0, 0), "does not start with the header"),
        ("out.idx", put(18, 2**61, "<Q"), "does not fit"),
        ("out.idx", put(38, 1), "sequence 2 does not start"),
        ("out.idx", put(-16, 0), "out of order"),
        ("out/shard.00001.mds", None, "is missing"),
        ("out/shard.00001.mds", lambda content: content[:-4], "the index says"),
        ("out/shard.00001.mds", put(0, 7), "does not hold"),
        ("out/shard.00001.mds", put(12, 2**31), "offsets of sample 1"),
        ("out/shard.00001.mds", put(-257, 63, "<B"), "not an array of int32"),
        ("out/shard.00001.mds", put(-8, -1, "<i"), "holds the id -1"),
        ("out/index.json", lambda content: content[:-9], "truncated"),
        ("out/index.json", lambda content: content.replace(b'"shard.00001', b'"../shard.00001'), "outside its folder"),
        ("out/index.json", lambda _: json.dumps({"version": 2}).encode(), "cannot be used"),
    ],
)
def test_verify_finds_damage(name, damage, words):
    to, options = ("mds", SHARDS) if "/" in name else ("megatron", [])
    tokenize(save("in.jsonl", TEXT), *options, to=to)
    save(name, damage(Path(name).read_bytes())) if damage else Path(name).unlink()
    result = muster("data", "verify", "out")
    assert result.code == 1 and result.out.startswith("FAIL") and words in result.out

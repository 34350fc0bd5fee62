"""What muster data tokenize reads and writes, and how it fails."""

import gzip
import json
import os
import pty
import random
import re
import signal
import time
from pathlib import Path

import pytest
from corpora import END, lines, mds_samples, megatron_documents, peer, prose, save, small_tokenizer, tokenize, written
from harness import finish, muster, start

CLEAN = lines(prose(20))
# Several chunks.
LARGE = lines(prose(500)) * 8
BOTH = pytest.mark.parametrize("to", ["megatron", "mds"])


def zstd(content):
    peer("zstd", source=save(".plain", content), target=".packed")
    return Path(".packed").read_bytes()


def reference(content, to="megatron", *options):
    assert tokenize(save(".reference.jsonl", content), "--threads=1", *options, to=to, out="reference").code == 0
    return written("reference")


def test_megatron_documents_sequences_and_ends():
    save("in.jsonl", lines(["the", "", ["a", "", "the"], [], f"x{END}"]))
    result = tokenize("in.jsonl", "--append-eod", "--format=json")
    assert megatron_documents() == [[[257, 263]], [], [[97], [257, 263]], [], [[120, 263, 263]]]
    assert (result.run["documents"], result.run["tokens"]) == (5, 8)
    assert sorted(path.name for path in Path().glob("out*")) == ["out.bin", "out.idx", "out.muster"]


@pytest.mark.parametrize(("size", "width"), [(65_499, 2), (65_500, 4)])
def test_the_type_of_an_id_follows_the_vocabulary(size, width):
    tokenize(save("in.jsonl", lines([END])), tokenizer=save("t.json", small_tokenizer(size)))
    assert (megatron_documents(), len(written()["bin"])) == ([[[size - 1]]], width)


@pytest.mark.parametrize(("length", "vocabulary"), [(1, 0), (255, 0), (256, 70_000), (65_536, 0)])
def test_mds_samples_are_cut_from_one_stream(length, vocabulary):
    save("in.jsonl", lines([*prose(min(length, 400)), ""]))
    tokenizer = save("t.json", small_tokenizer(vocabulary))
    tokenize("in.jsonl", tokenizer=tokenizer, out="plain")
    end = max(vocabulary, 264) - 1
    stream = [i for document in megatron_documents("plain") for i in [257, *sum(document, []), end]]
    options = [f"--concat-tokens={length}", f"--shard-bytes={length * 40 + 300}", "--bos-text=the"]
    assert tokenize("in.jsonl", *options, to="mds", tokenizer=tokenizer).code == 0
    assert mds_samples() == [stream[at : at + length] for at in range(0, len(stream) - length + 1, length)] != []
    assert muster("data", "verify", "out").code == 0


@pytest.mark.parametrize("compression", ["zstd", "gz:1"])
def test_compressed_shards_unpack_to_shards(compression):
    options = ["--concat-tokens=100", "--shard-bytes=9000"]
    reference(CLEAN, "mds", *options)
    tokenize(save("in.jsonl", CLEAN), *options, f"--compression={compression}", to="mds")
    assert muster("data", "verify", "out").code == 0
    for shard in json.loads(written()["index.json"])["shards"]:
        packed, raw = (Path("out", shard[kind]["basename"]) for kind in ("zip_data", "raw_data"))
        assert not raw.exists() and shard["compression"] == compression
        peer("unzstd", source=packed, target=raw) if compression == "zstd" else save(
            raw, gzip.decompress(packed.read_bytes())
        )
    assert mds_samples() == mds_samples("reference")


@BOTH
def test_any_packing_and_any_thread_count_give_the_same_bytes(to):
    options = ["--shard-bytes=3000000"] if to == "mds" else []
    # A line that is longer than two chunks, and one that ends exactly with a chunk.
    pieces = [
        b'{"text": "%s"}\n' % (b" tea" * 2**18)[: 2**20 - 13] + lines(["the " * 600_000]) + LARGE,
        LARGE,
        CLEAN,
        b"",
    ]
    save("in/1.jsonl", pieces[0])
    save("in/2/a.json.gz", gzip.compress(LARGE[:999], 1) + gzip.compress(LARGE[999:], 1) + bytes(9))
    save("in/2/b.jsonl", zstd(CLEAN[:99]) + zstd(CLEAN[99:]))
    save("in/3.jsonl", b"")
    save("in/4.JSONL.zst", zstd(LARGE))
    save("in/README.md", b"Not data.")
    expected = reference(b"".join(pieces) + LARGE, to, *options)
    for threads, inputs in [(1, ["in"]), (2, ["in/[1-4]*"]), (7, ["in/1.jsonl", "in/2", "in/{3,4}.*"])]:
        assert tokenize(*inputs, f"--threads={threads}", "--overwrite", *options, to=to).code == 0
        assert written() == expected


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        b"\n \r\n" + CLEAN.replace(b"\n", b"\n\n"),
        CLEAN.rstrip(),
        CLEAN.replace(b'{"text"', b'{"text": 1, "n": [NaN, -Infinity, 123456789012345678901234567890], "text"'),
    ],
    ids=["bom", "crlf", "blank lines", "no last newline", "what only Python writes"],
)
def test_files_as_people_save_them(content):
    save("in.jsonl.gz", gzip.compress(content))
    assert tokenize(save("in.jsonl", content), "in.jsonl.gz").code == 0
    assert written() == reference(CLEAN * 2)


def test_another_key_and_dropped_documents():
    records = [
        {"body": "a", "meta": {"set": "Book"}},
        {"body": "b", "meta": {"set": "Web"}},
        {"body": "c", "year": 1999},
    ]
    save("in.jsonl", "\n".join(map(json.dumps, records)).encode())
    assert "--json-key can name one of: body, meta" in tokenize("in.jsonl").err
    result = tokenize("in.jsonl", "--json-key=body", "--drop=meta.set=Book", "--drop=year=1999")
    assert "Dropped 2 documents" in result.out and megatron_documents() == [[[98]]]


def test_a_folder_gives_no_document_twice():
    save("in/a.jsonl", CLEAN)
    Path("in/loop").symlink_to(".")
    assert (tokenize("in").code, written()) == (0, reference(CLEAN))
    save("in/a.jsonl.gz", gzip.compress(CLEAN))
    assert "may hold the same documents" in tokenize("in", out="other").err


def test_the_files_that_are_passed_over_are_named():
    others = ["in/.hidden.jsonl", "in/README.md", "in/more/b.jsonl.1", "in/more/c.txt"]
    for name in ["in/a.jsonl", *others]:
        save(name, CLEAN)
    for _ in range(2):
        result = tokenize("in", "--format=json", out="in/out")
        assert result.run["passed_over"] == [str(Path(name).absolute()) for name in others]
        assert all(name in result.err for name in others)
    assert result.run["documents"] == 20


def test_options_that_came_to_nothing_are_pointed_out():
    result = tokenize(save("in.jsonl", lines(["the"])), "--drop=kind=book")
    assert result.code == 0
    assert "matched no document" in result.err


def test_giant_documents_and_words():
    save("in.jsonl", lines(["a" * 2_000_001, "the" + " the" * 3_000_000]))
    assert tokenize("in.jsonl").code == 0
    assert megatron_documents() == [[[261] * 500_000 + [97]], [[257] + [258] * 3_000_000]]


BAD = [b'{"text": "cut', b'{"text": null}', b'{"text": "\xff"}', b'{"text": "\\ud800"}', b'"text"', b"{} {}", bytes(9)]


@pytest.mark.parametrize("name", ["in.jsonl", "in.jsonl.gz"])
def test_bad_lines_are_named_or_listed(name):
    content = LARGE + b"\n".join(BAD) + b"\n" + CLEAN
    save(name, gzip.compress(content, 1) if name.endswith(".gz") else content)
    result = tokenize(name, "--threads=3")
    assert result.code == 2 and f"{name}:4001: " in result.err and not Path("out.idx").exists()
    result = tokenize(name, "--skip-bad")
    assert result.code == 0 and "Skipped 7 bad lines" in result.out and f"{name}:4004: " in result.out
    assert re.findall(r":(\d+): ", Path("out.skipped.txt").read_text()) == [str(4001 + i) for i in range(7)]
    assert written() == reference(LARGE + CLEAN)
    assert "an earlier run skipped 7 bad lines" in tokenize(name).err


@pytest.mark.parametrize("pack", [gzip.compress, zstd], ids=["gzip", "zstd"])
def test_damaged_archives(pack):
    whole = pack(lines(prose(600)))
    for content, words in [
        (whole[:-1], "truncated"),
        (whole[:-4] + b"1234", "checksum"),
        (whole + b"junk" * 9, "damaged"),
    ]:
        result = tokenize(save("in.jsonl.gz", content))
        assert result.code == 2 and re.search(rf"in.jsonl.gz:\d+: the archive .*{words}", result.err)
    assert "in.jsonl.gz:1: the archive is truncated" in tokenize(save("in.jsonl.gz", b"")).err
    result = tokenize(save("in.jsonl.gz", whole[: len(whole) // 2]), "--skip-bad", "--format=json")
    kept = result.run["documents"]
    assert (
        0 < kept < 600 and f":{kept + 1}: the archive is truncated" in result.run["datasets"][0]["first_bad_lines"][0]
    )
    assert written() == reference(lines(prose(600)[:kept]))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("in/a.json", b"PARE....", "is encrypted Parquet"),
        ("in/a.jsonl.xz", b"\xfd7zXZ\0", "xz -dk"),
        ("in/a.jsonl", CLEAN.decode().encode("utf-16"), "is UTF-16"),
        ("in/a.json", b'[{"text": "a"}]', "is a JSON array"),
        ("in/a.json", b'{\n "text": "a"\n}', "spread over several lines"),
        ("in/a.csv", b"text\n", "holds no .jsonl.*; it has .*in/a.csv"),
        ("other", b"", "no file, folder or match for 'in'"),
    ],
    ids=range(7),
)
def test_other_formats_are_refused_by_name(name, content, words):
    save(name, content)
    result = tokenize("in")
    assert result.code == 2 and re.search(words, result.err)


@BOTH
def test_output_is_never_overwritten_silently(to):
    tokenize(save("in.jsonl", LARGE), to=to)
    first = written()
    assert "already done" in tokenize("in.jsonl", to=to).out
    result = tokenize(save("in.jsonl", CLEAN), to=to)
    assert (result.code, written()) == (2, first) and "--overwrite" in result.err
    assert (tokenize(save("bad.jsonl", b"?"), "--overwrite", to=to).code, written()) == (2, first)
    assert (tokenize("in.jsonl", "--overwrite", to=to).code, written()) == (0, reference(CLEAN, to))


@BOTH
@pytest.mark.parametrize("name", ["in.jsonl", "in.jsonl.gz"])
def test_it_resumes_when_a_file_cannot_grow(to, name):
    save(name, gzip.compress(LARGE, 1) if name.endswith(".gz") else LARGE)
    limited = ["bash", "-c", f'trap "" XFSZ; ulimit -f {3000 if to == "megatron" else 6000}; exec "$@"', "-"]
    result = tokenize(name, "--threads=1", to=to, prefix=limited)
    assert result.code == 1 and "cannot write" in result.err
    assert "is not finished" in muster("data", "verify", "out").err
    result = tokenize(name, "--threads=3", to=to)
    assert "resuming after" in result.err and written() == reference(LARGE, to)


@pytest.mark.parametrize("options", [[], ["--shard-bytes=900000"], ["--shard-bytes=900000", "--compression=zstd:1"]])
def test_it_ends_with_the_same_bytes_however_often_it_is_killed(options):
    to = "mds" if options else "megatron"
    save("in/1.jsonl.gz", gzip.compress(LARGE, 1))
    save("in/2.jsonl", LARGE)
    expected = reference(LARGE * 2, to, *options)
    generator, pause = random.Random(1), 0.005
    while True:
        process = tokenize("in", *options, "--threads=3", "--checkpoint-every=0.001", to=to, run=start)
        time.sleep(pause := pause * 1.15)
        process.send_signal(generator.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
        result = finish(process)
        if result.code == 0 or Path("out.idx").exists() or Path("out/index.json").exists():
            assert written() == expected
        if result.code == 0:
            break
        assert result.code < 0 or "interrupted" in result.err


def test_a_terminal_gets_a_bar_with_rate_and_time_left():
    """The input is far more than can be done before the bar has been seen."""
    ours, theirs = pty.openpty()
    process = tokenize(
        *[save("in.jsonl", LARGE)] * 2000, "--threads=1", run=start, stderr=theirs, env={"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    while not re.search(rb"Tokenizing \[.{20}\] +\d+% +[\d.]+ .B/s +[\d.]+ \w+ left", shown):
        shown += os.read(ours, 999)
    assert "another muster is writing" in tokenize("in.jsonl").err
    process.send_signal(signal.SIGINT)
    process.communicate()
    os.close(ours)
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--to=megatorn"], "did you mean 'megatron'"),
        (["--to=mds"], f"add --eos-text '{END}'"),
        (["--to=mds", "--append-eod"], "mds takes --eos-text"),
        (["--to=mds", "--compression=br"], "--compression cannot be 'br'"),
        (["--to=mds", "--shard-bytes=8000"], "--shard-bytes takes a size from 8.2 KiB"),
        (["--to=megatron", "--concat-tokens=8"], "only be used with --to mds"),
        (["--to=megatron", "--append-eod", "--eod-text=two"], "must be one token"),
        (["--to=megatron", "--threads=1.5"], "whole number"),
        (["--to=megatron", "--drop=books"], "FIELD=VALUE"),
        (["--to=megatron", "--parts=2", "--part=2"], "--part takes a whole number from 0 to 1"),
        (["--to=megatron", "--kube"], "needs --image"),
        (["--to=megatron", "--kube", "--image=i", "--volume=claim:/elsewhere"], "the pods would not see"),
    ],
)
def test_bad_usage(arguments, words):
    tokenizer = save("t.json", small_tokenizer())
    result = muster("data", "tokenize", save("in.jsonl", CLEAN), "--tokenizer", tokenizer, "-o", "out", *arguments)
    assert result.code == 2 and words in result.err and not list(Path().glob("out*"))


@BOTH
@pytest.mark.parametrize("parts", [[], ["--parts=2"]], ids=["whole", "parts"])
@pytest.mark.parametrize(
    ("content", "options"),
    [(lines(["", ""]), []), (CLEAN, ["--json-key=body", "--skip-bad"]), (CLEAN, ["--json-key=body"]), (b"\n", [])],
    ids=["empty texts", "all skipped", "a wrong key", "no document"],
)
def test_an_input_without_tokens_leaves_the_old_dataset(to, parts, content, options):
    def dataset():
        return {path: path.read_bytes() for path in [*Path().glob("out*"), *Path().glob("out/**/*")] if path.is_file()}

    assert tokenize(save("in.jsonl", LARGE), *parts, to=to).code == 0
    before = dataset()
    result = tokenize(save("other.jsonl", content), "--overwrite", *parts, *options, to=to)
    assert result.code == 2
    assert dataset() == before


def test_an_input_too_short_for_one_sample_is_refused():
    result = tokenize(save("in.jsonl", lines(["the"])), "--concat-tokens=64", to="mds")
    assert result.code == 2
    assert "yields no sample" in result.err


def test_the_dataset_does_not_replace_its_input():
    result = tokenize(save("out.bin", CLEAN), "--overwrite")
    assert "would overwrite the input" in result.err
    assert Path("out.bin").read_bytes() == CLEAN

"""muster data tokenize, on Parquet that pyarrow wrote."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from corpora import hard_texts, lines, megatron_documents, peer, prose, save, tokenize, written
from harness import MUSTER, REPOSITORY, finish

pytestmark = pytest.mark.skipif(
    not Path(MUSTER).with_name("muster-parquet.so").exists(), reason="Apache Arrow could not be had"
)
TEXTS = prose(120) + hard_texts(60, seed=1) + ["", "x" * 70_000]


def parquet(*files):
    """Each file is its path, its columns, and options for pyarrow."""
    peer("parquet", files=files)


def from_json_lines(content, *options, to="megatron"):
    assert tokenize(save(".same.jsonl", content), "--overwrite", *options, to=to, out="same").code == 0
    return written("same")


def json_lines(columns):
    rows = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def through(program):
    def run(*arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return finish(subprocess.Popen([program, *arguments], **pipes))

    return run


def test_any_codec_encoding_and_grouping_gives_the_bytes_of_json_lines():
    delta = {"use_dictionary": False, "data_page_version": "2.0", "data_page_size": 2000, "write_batch_size": 3}
    ways = [
        {"compression": "snappy", "row_group_size": 7},
        {"compression": "zstd", "use_dictionary": False, "write_page_checksum": True},
        {"compression": "gzip", "row_group_size": 1},
        {"compression": "brotli", **delta, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}},
        {"compression": "lz4", **delta, "column_encoding": {"text": "DELTA_LENGTH_BYTE_ARRAY"}},
        {"compression": "none", "required": True},
    ]
    columns = {"id": list(range(len(TEXTS))), "text": TEXTS}
    parquet(*((f"in/{i}.parquet", columns, way) for i, way in enumerate(ways)), ("in/6.parquet", columns, {"rows": 0}))
    save("in/7.jsonl", lines(TEXTS))
    Path("in/2.parquet").rename("in/2.parquet.gz")
    for to in "megatron", "mds":
        result = tokenize("in", "--threads=3", to=to, out=to)
        assert result.code == 0, result.err
        assert written(to) == from_json_lines(lines(TEXTS) * 7, to=to)


def test_every_row_is_in_one_part_wherever_the_cuts_fall():
    texts = [*TEXTS[:40], None, *TEXTS[40:50]]
    parquet(("in.parquet", {"text": texts}, {"row_group_size": 6}))
    assert 'in.parquet:41: "text" is null' in tokenize("in.parquet", "--parts=13", out="refused").err
    parts = tokenize("in.parquet", "--parts=13", "--skip-bad", "--format=json").run["datasets"]
    assert sum(part["documents"] > 0 for part in parts) == 9
    from_json_lines(lines(TEXTS[:50]))
    assert sum((megatron_documents(part["path"]) for part in parts), []) == megatron_documents("same")


def test_lists_and_dropped_rows_are_as_in_json_lines():
    generator = random.Random(1)
    choices = {
        "body": [[], ["the"], ["a", "", "tea"] * 200, None, ["heat", None]],
        "meta": [{"set": "Book"}, {"set": "Web"}, {"set": "Web"}, {"set": None}],
        "score": [1, 2, 3, -4, None],
        "weight": [0.5, 2.0, 0.1, 7.25, 8.0],
        "spam": [True, False, False, False],
    }
    columns = {name: generator.choices(values, k=400) for name, values in choices.items()}
    parquet(("in.parquet", columns, {"row_group_size": 150, "data_page_size": 100, "write_batch_size": 7}))
    rules = ["meta.set=Book", "score=-4", "score=null", "weight=2.0", "weight=0.1", "spam=true", "absent=1"]
    options = ["--json-key=body", "--skip-bad", "--format=json", *(f"--drop={rule}" for rule in rules)]
    ours = tokenize("in.parquet", *options).run
    theirs = tokenize(save("in.jsonl", json_lines(columns)), *options, out="same").run
    assert written() == written("same")
    for count in "documents", "dropped", "bad_lines":
        assert ours[count] == theirs[count] > 0
    assert "--drop compares strings" in tokenize("in.parquet", "--json-key=body", "--drop=body=x", out="no").err


def test_what_cannot_be_read_is_named():
    parquet(
        ("good.parquet", {"content": ["a"], "id": [1], "turns": [[{"said": "a"}]]}, {}),
        ("bytes.parquet", {"text": ["a", "\xff"]}, {"latin_1": True}),
    )
    save("cut.parquet", Path("good.parquet").read_bytes()[:-9])
    save("empty.parquet", b"")
    save("pointer.parquet", b"version https://git-lfs.github.com/spec/v1\n")
    for arguments, words in [
        (["good.parquet"], 'there is no column "text"; --json-key can name one of: content\n'),
        (["good.parquet", "--json-key=id"], 'the column "id" does not hold strings'),
        (["good.parquet", "--json-key=turns"], 'the column "turns" does not hold strings'),
        (["bytes.parquet"], 'bytes.parquet:2: "text" is not UTF-8'),
        (["cut.parquet"], "cut.parquet:1: the file is damaged"),
        (["empty.parquet"], "this is not a Parquet file"),
        (["pointer.parquet"], "git lfs pull"),
    ]:
        result = tokenize(*arguments)
        assert result.code == 2
        assert words in result.err


def test_damage_costs_a_row_group_and_never_changes_a_document():
    texts = [f"document {i} of the corpus" for i in range(30)]
    options = {"row_group_size": 10, "compression": "none", "write_page_checksum": True, "write_statistics": False}
    parquet(("in.parquet", {"text": [*texts, None]}, options))
    sound = Path("in.parquet").read_bytes()
    save("in.parquet", sound.replace(b"document 15", b"document 51"))
    assert "in.parquet:11: the row group is damaged" in tokenize("in.parquet").err
    first, second = tokenize("in.parquet", "--skip-bad", "--format=json").run["datasets"][0]["first_bad_lines"]
    assert "10 rows from here on cannot be read" in first
    assert "in.parquet:31: " in second
    assert written() == from_json_lines(lines(texts[:10] + texts[20:]))

    generator = random.Random(1)
    for i in range(200):
        at = generator.randrange(4, len(sound))
        save(f"flipped/{i}.parquet", sound[:at] + bytes([sound[at] ^ 1 << generator.randrange(8)]) + sound[at + 1 :])
    result = tokenize("flipped", "--skip-bad", out="flipped-out")
    assert result.code == 0, result.err
    from_json_lines(lines(texts))
    known = megatron_documents("same")
    assert all(document in known for document in megatron_documents("flipped-out"))


def test_it_resumes_within_a_row_group_of_a_file_that_threads_share():
    texts = [f"{i} {text}" for i, text in enumerate(prose(200) * 60)]
    columns = {"text": texts, "keep": [i % 7 > 0 for i in range(len(texts))]}
    parquet(("in.parquet", columns, {"compression": "none", "row_group_size": 2500}))
    assert Path("in.parquet").stat().st_size > 8 << 20
    limited = ["bash", "-c", 'trap "" XFSZ; ulimit -f 5000; exec "$@"', "-"]
    assert "cannot write" in tokenize("in.parquet", "--drop=keep=false", "--threads=1", prefix=limited).err
    assert "resuming after" in tokenize("in.parquet", "--drop=keep=false", "--threads=3").err
    assert written() == from_json_lines(json_lines(columns), "--drop=keep=false")


def test_the_plug_in_is_loaded_only_for_parquet_and_travels_with_muster():
    parquet(("in.parquet", {"text": ["the"]}, {}))
    save("in.jsonl", lines(["the"]))
    assert "libarrow" not in tokenize("in.jsonl", out="same", env={"LD_DEBUG": "libs"}).err

    subprocess.run(["sh", REPOSITORY / "src/workflows/train/files/bundle.sh", MUSTER, "carried"], check=True)
    result = tokenize("in.parquet", run=through("carried/muster"))
    assert result.code == 0, result.err
    assert written() == written("same")
    command = ["carried/program/loader", "--library-path", "carried/program", "--list"]
    needed = subprocess.check_output([*command, "carried/program/muster-parquet.so"], text=True)
    assert all("=> carried/program/" in line for line in needed.splitlines() if "=>" in line), needed

    Path("carried/program/muster-parquet.so").unlink()
    result = tokenize("in.parquet", out="other", run=through("carried/muster"))
    assert result.code == 2
    assert "muster-parquet.so, which is missing" in result.err
    assert "`make build`" in result.err

"""muster data fetch, against a mock of the Hub."""

import json
import os
import random
import threading
import time
from pathlib import Path

import pytest
from corpora import lines, megatron_documents, peer, save, small_tokenizer, tokenize
from harness import finish, muster, start, wait_until
from hub_mock import COMMIT, Hub

BIG = random.Random(1).randbytes(200_000)
FILES = {
    "README.md": b"# A corpus\n",
    "data/a b#?%.jsonl": lines(["the"]),
    "data/big.bin": BIG,
    "data/copy.bin": BIG,
    "data/deep/é.jsonl": lines(["other"] * 100),
    "empty": b"",
}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    hub = Hub()
    hub.repositories["org/corpus"] = dict(FILES)
    for name in [name for name in os.environ if name.startswith("HF_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_ENDPOINT", hub.endpoint)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    yield hub
    hub.close()


def fetch(*arguments, name="org/corpus", run=muster, **options):
    return run("data", "fetch", name, "-o", "got", *arguments, **options)


def tree(folder="got"):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".cache" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_it_gets_what_the_official_client_gets(hub, monkeypatch):
    hub.token = "hf_secret"
    monkeypatch.setenv("HF_TOKEN", hub.token)
    assert sorted(peer("download", repository="org/corpus", folder="theirs")) == sorted(FILES)
    hub.requests.clear()
    result = fetch("--format=json")
    assert tree() == tree("theirs") == FILES
    assert (result.run["commit"], [file["path"] for file in result.run["files"]]) == (COMMIT, sorted(FILES))
    assert len(hub.asked("hub", f"/tree/{COMMIT}")) == 3 and len(hub.asked("hub", f"/resolve/{COMMIT}")) == 5


def test_the_token_reaches_the_hub_alone(hub):
    hub.token = "hf_secret"
    refused = fetch()
    assert refused.code == 2 and "set HF_TOKEN" in refused.err
    save("hf/token", b"hf_secret\r\n")
    hub.moved["old/name"] = "org/corpus"
    assert "set HF_TOKEN" in fetch(env={"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}).err
    # Another port of the same machine is another server too.
    elsewhere = f"http://127.0.0.1:{hub.network.server_port}/datasets/org/corpus/resolve/main/README.md"
    hub.fail("hub", "README", 302, headers={"Location": elsewhere})
    result = fetch(name="old/name")
    assert (result.code, tree()) == (0, FILES)
    assert [request.token for request in hub.asked("network")] == [None] * 4
    wrong = fetch(env={"HF_TOKEN": "hf_wrong"})
    assert "your token has no access to it" in wrong.err and "hf_" not in wrong.err + result.err + result.out


@pytest.mark.parametrize("name", ["../escaped", "/absolute", "a/../../escaped", "a//b", ".muster-fetch/lock", "a\0b"])
def test_a_listed_name_cannot_leave_the_folder(hub, tmp_path, name):
    hub.repositories["org/corpus"] = {name.replace("/absolute", f"{tmp_path}/escaped"): b"x"}
    result = fetch()
    assert result.code == 1 and "outside the folder" in result.err
    assert not tree(tmp_path)


def test_named_datasets_splits_and_samples(hub):
    names = [f"en/c4-{split}.0000{i}.json.gz" for split in ("train", "validation") for i in (2, 0, 1)]
    hub.repositories["allenai/c4"] = {name: name.encode() for name in [*names, "en.noclean/c4-train.0.json.gz"]}
    assert fetch("--limit=2", name="c4").code == 0
    assert sorted(tree()) == ["en/c4-train.00000.json.gz", "en/c4-train.00001.json.gz"]

    def listed(*arguments, **options):
        return [file["path"] for file in fetch("--list", "--format=json", *arguments, **options).run["files"]]

    assert listed("--split=validation", name="c4") == listed("--include=en/c4-val*", name="c4") == sorted(names[3:])
    assert listed("--limit=1") == ["data/a b#?%.jsonl"]
    assert listed("--include=data/deep", "--include=*.md") == ["README.md", "data/deep/é.jsonl"]
    assert len(tree()) == 2
    for arguments, words in [("--include=*.csv", "no such files"), ("--revision=v9", "RevisionNotFound")]:
        result = fetch(arguments)
        assert result.code == 2 and words in result.err


def test_slimpajama_comes_from_a_mirror_of_either_layout(hub):
    result = fetch(name="slimpajama")
    assert result.code == 2
    assert "SlimPajama-627B_Reupload seems to be gone" in result.err and "--repo" in result.err
    hub.repositories["a/mirror"] = {"train/chunk1/0.jsonl.zst": BIG, "test/chunk1/0.jsonl.zst": BIG}
    assert fetch("--repo=a/mirror", name="slimpajama").code == 0
    assert list(tree()) == ["train/chunk1/0.jsonl.zst"]

    names = [f"data/{split}-00000-of-00250.parquet" for split in ("train", "test")]
    hub.repositories["gmongaras/SlimPajama-627B_Reupload"] = dict.fromkeys(names, BIG)
    assert "got/train seems to hold slimpajama from another repository" in fetch(name="slimpajama").err
    assert muster("data", "fetch", "slimpajama", "-o", "other").code == 0
    assert list(tree("other")) == names[:1]


def test_fineweb_edu_and_its_samples(hub):
    names = ["data/CC-MAIN-2013-20/train-00000-of-00014.parquet", "sample/10BT/000_00000.parquet"]
    hub.repositories["HuggingFaceFW/fineweb-edu"] = dict.fromkeys([*names, "sample/100BT/000_00000.parquet"], BIG)
    assert fetch(name="fineweb-edu").code == 0
    assert list(tree()) == names[:1]
    assert fetch("--split=sample-10BT", name="fineweb-edu").code == 0
    assert sorted(tree()) == names


def test_a_token_that_has_expired_is_named_and_not_sent(hub):
    def log_in(expires_at):
        sections = (
            f"[old]\nhf_token = hf_old\nexpires_at = 1\n\n[new]\nexpires_at = {expires_at}\nhf_token = hf_secret\n"
        )
        save("hf/stored_tokens", sections.encode())
        save("hf/token", b"hf_secret")

    log_in(int(time.time()) - 60)
    public = fetch("--list")
    assert public.code == 0
    assert "has expired" in public.err
    assert {request.token for request in hub.requests} == {None}
    hub.token = "hf_secret"
    private = fetch("--list")
    assert private.code == 2
    assert "private or gated: the token from `hf auth login` has expired" in private.err
    assert "hf_secret" not in private.err
    log_in(int(time.time()) + 86400)
    assert fetch("--list").code == 0


@pytest.mark.parametrize("header", [{"RateLimit": '"resolvers";r=0;t=1'}, {"Retry-After": "1"}])
def test_a_rate_limit_is_waited_out(hub, header):
    hub.fail("hub", "big.bin", 429, headers=header)
    started = time.monotonic()
    result = fetch("--retries=0")
    assert time.monotonic() - started > 1
    assert (result.code, tree()) == (0, FILES) and "rate limit is reached; waiting 1.5 s" in result.err


def test_broken_transfers_go_on_from_where_they_stopped(hub):
    hub.fail("hub", "/tree/", 503)
    hub.fail("network", "big.bin", 200, BIG, cut_at=70_000)
    hub.fail("network", "big.bin", 403)
    hub.fail("network", "copy.bin", 200, BIG, cut_at=500)
    hub.fail("network", "copy.bin", 200, BIG)
    assert (fetch().code, tree()) == (0, FILES)
    assert [request.range for request in hub.asked("network", "big.bin")] == [None, "bytes=70000-", "bytes=70000-"]
    assert len(hub.asked("network", "copy.bin")) == 2


def test_files_come_side_by_side(hub):
    both = threading.Barrier(2)

    def meet(handler):
        both.wait(60)
        handler.reply(200, BIG)

    hub.fail("network", ".bin", act=meet, times=2)
    assert fetch().code == 0
    assert tree() == FILES
    assert both.broken is False


def test_a_killed_download_is_not_used_and_is_resumed(hub):
    killed = threading.Event()

    def stall(handler):
        handler.reply(200, BIG, cut_at=50_000)
        killed.wait(60)

    hub.fail("network", "big.bin", act=stall)
    process = fetch("--connections=1", run=start)
    wait_until(lambda: 50_000 in [path.stat().st_size for path in Path("got").glob(".muster-fetch/*-" + "?" * 64)])
    assert "another muster" in fetch().err
    process.kill()
    finish(process)
    killed.set()
    assert "data/big.bin" not in tree()
    assert "has not finished" in tokenize("got/data").err
    assert "2 there already" in fetch().out and tree() == FILES
    assert hub.asked("network", "big.bin")[-1].range == "bytes=50000-"


def test_wrong_content_never_takes_the_name(hub):
    hub.fail("network", "big.bin", 200, BIG[::-1], times=3)
    result = fetch()
    assert (
        result.code == 1
        and "data/big.bin arrived twice with a wrong checksum; try again later, or check any proxy on the way"
        in result.err
    )
    assert "data/big.bin" not in tree()
    assert (fetch().code, tree()) == (0, FILES)


def test_failures_are_named_without_the_signature(hub):
    hub.fail("network", "big.bin", 500, times=2)
    result = fetch("--retries=1")
    assert result.code == 1 and "data/big.bin" in result.err and "HTTP 500" in result.err and "s3cr3t" not in result.err
    for location, words in [("file:///absent", "neither http"), ("", "too many times")]:
        hub.fail("hub", "/revision/", 302, headers={"Location": location or "main"}, times=1 if location else 11)
        assert words in fetch().err
    hub.fail("hub", "/revision/", 200, b"<html>Log in</html>")
    assert "does not answer as the Hub does" in fetch().err


def test_other_content_is_not_overwritten_silently(hub):
    save("got/README.md", b"# My notes\n")
    result = fetch()
    assert (result.code, tree()) == (2, {"README.md": b"# My notes\n"}) and "--overwrite" in result.err
    assert (fetch("--overwrite").code, tree()) == (0, FILES)


def test_a_tokenizer_by_name(hub):
    files = {"tokenizer.json": json.dumps(small_tokenizer()).encode(), "config.json": b"{}"}
    hub.repositories["org/model"] = files | {"model.safetensors": BIG, "onnx/tokenizer.json": b"{}"}
    assert (muster("data", "fetch", "--tokenizer=org/model", "-o", "got").code, tree()) == (0, files)
    assert tokenize(save("in.jsonl", lines(["the"])), tokenizer="org/model").code == 0
    assert megatron_documents() == [[[257]]]
    offline = {"HF_HUB_OFFLINE": "1"}
    assert tokenize("in.jsonl", tokenizer="org/model", out="cached", env=offline).code == 0
    assert "HF_HUB_OFFLINE" in tokenize("in.jsonl", tokenizer="org/other", env=offline).err

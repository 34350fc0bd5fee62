"""A user's way from `muster cluster init` to `down`, in one folder, with a fake Azure and a fake Hub."""

import ctypes
import gzip
import json
import os
from concurrent.futures import ThreadPoolExecutor

import yaml
from corpora import lines, prose, small_tokenizer
from harness import muster
from hub_mock import Hub

CLONE_NEWNET = 0x40000000


def hub_within(prefix):
    """A Hub in the network that this nsenter command enters. Only the thread that starts it goes there."""

    def start():
        for namespace in (word.removeprefix("--net=") for word in prefix if word.startswith("--net=")):
            with open(namespace) as file:
                assert ctypes.CDLL(None).setns(file.fileno(), CLONE_NEWNET) == 0
        return Hub()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(start).result()


class Journey:
    def __init__(self, cloud, platform, **changes):
        """`changes` are what the user edits in the file that `init` writes."""
        self.cloud, self.platform, self.changes = cloud, platform, changes

    def __enter__(self):
        self.hub = hub_within(self.cloud.prefix)
        self.env = self.cloud.env | {"HF_ENDPOINT": self.hub.endpoint, "HF_HUB_OFFLINE": "", "HF_TOKEN": ""}
        text = gzip.compress(lines(prose(2000)))
        tokenizer = {"tokenizer.json": json.dumps(small_tokenizer()).encode()}
        self.hub.repositories |= {
            "allenai/c4": {"en/c4-train.00000.json.gz": text, "en/c4-validation.00000.json.gz": text},
            "cerebras/SlimPajama-627B": {"train/chunk1/a.jsonl.zst": b"only listed"},
            "gmongaras/SlimPajama-627B_Reupload": {"data/train-00000-of-00250.parquet": b"only listed"},
            "openai-community/gpt2": tokenizer,
            "EleutherAI/gpt-neox-20b": tokenizer,
        }
        try:
            self.run("cluster", "init", "--on", self.platform)
            self.edit(**self.changes)
        except BaseException:
            self.hub.close()
            raise
        return self

    def __exit__(self, *_):
        self.hub.close()

    def edit(self, **changes):
        document = yaml.safe_load(self.cloud.file.read_text())
        document["cluster"] |= changes
        self.cloud.file.write_text(yaml.safe_dump(document))

    def run(self, *arguments, code=0):
        prefix = [*self.cloud.prefix, f"--wd={os.getcwd()}"] if self.cloud.prefix else []
        result = muster(*arguments, env=self.env, prefix=prefix)
        assert result.code == code, result.err
        return result

    def prepare_data(self):
        self.run("data", "fetch", "c4", "--limit=1", "-o", "c4")
        self.run("data", "tokenize", "c4", "--tokenizer=openai-community/gpt2", "--to=megatron", "-o", "corpus")
        self.run("data", "verify", "corpus")

    def take_down(self):
        self.run("cluster", "down", "--yes")
        assert self.cloud.groups == ["training-storage"]

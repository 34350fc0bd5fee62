"""Hugging Face's libraries and pyarrow, for tests. It takes a task's name, and its arguments as JSON."""

import json
import sys
from pathlib import Path


def encode(tokenizer, texts):
    from tokenizers import Tokenizer

    loaded = Tokenizer.from_file(tokenizer)
    return [loaded.encode(text).ids for text in texts]


def train(texts, size):
    """A model learnt without any splitting: its merges join all kinds of characters, so a wrong cut changes ids."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, max_token_length=8, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    return json.loads(tokenizer.to_str())["model"]


def train_pieces(texts, size):
    """The same from characters, of which it keeps too few, so that many need byte_fallback."""
    from tokenizers import Tokenizer, models, trainers

    tokenizer = Tokenizer(models.BPE())
    fallback = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=fallback, limit_alphabet=110, max_token_length=8, show_progress=False
    )
    tokenizer.train_from_iterator((text.replace(" ", "\u2581") for text in texts), trainer)
    return json.loads(tokenizer.to_str())["model"] | {"byte_fallback": True, "unk_token": "<unk>", "fuse_unk": True}


def parquet(files):
    """Beside pyarrow's options: `rows` keeps so many, `required` allows no nulls, and `latin_1` stores bytes."""
    import pyarrow.parquet

    for path, columns, options in files:
        if options.pop("latin_1", False):
            columns = {name: [text.encode("latin-1") for text in texts] for name, texts in columns.items()}
        table = pyarrow.table(columns).slice(0, options.pop("rows", None))
        if options.pop("required", False):
            table = table.cast(pyarrow.schema(field.with_nullable(False) for field in table.schema))
        Path(path).parent.mkdir(exist_ok=True)
        pyarrow.parquet.write_table(table, path, **options)


def zstd(source, target):
    import zstandard

    with open(source, "rb") as plain, open(target, "wb") as packed:
        zstandard.ZstdCompressor(write_checksum=True).copy_stream(plain, packed)


def unzstd(source, target):
    import zstandard

    with open(source, "rb") as packed, open(target, "wb") as plain:
        plain.write(zstandard.decompress(packed.read()))


def download(repository, folder):
    """Gives the paths that the client lists."""
    from huggingface_hub import HfApi, hf_hub_download

    commit = HfApi().dataset_info(repository, revision="main", expand=["sha"]).sha
    tree = HfApi().list_repo_tree(repository, recursive=True, revision=commit, repo_type="dataset")
    paths = [entry.path for entry in tree if hasattr(entry, "size")]
    for path in paths:
        hf_hub_download(repository, path, revision=commit, repo_type="dataset", local_dir=folder)
    return paths


if __name__ == "__main__":
    json.dump(globals()[sys.argv[1]](**json.load(sys.stdin)), sys.stdout)

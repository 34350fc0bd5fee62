"""The peers of bench/data.py. Each prints the wall and CPU seconds of its work, without Python's start and imports."""

import importlib
import json
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path

END_OF_TEXT = 50256
PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def timed(work: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    print(time.perf_counter() - wall, time.process_time() - cpu)


def gigatoken(tokenizer: str, corpus: str, out: str) -> None:
    """The whole job. Gigatoken writes no files, so whole-array operations of numpy do that."""
    library, numpy, awkward = map(importlib.import_module, ["gigatoken", "numpy", "awkward"])

    def work() -> None:
        loaded = library.Tokenizer(f"{tokenizer}/tokenizer.json")
        documents = loaded.encode_files(library.JsonlFileSource([corpus]), parallel=False)
        lengths = awkward.to_numpy(awkward.num(documents))
        ids = awkward.to_numpy(awkward.flatten(documents)).astype(numpy.uint16)
        with open(f"{out}.bin", "wb") as file:
            parts = numpy.split(ids, lengths.cumsum()[:-1])
            end = numpy.array([END_OF_TEXT], numpy.uint16)
            numpy.concatenate([piece for part in parts for piece in (part, end)]).tofile(file)
        with open(f"{out}.idx", "wb") as file:
            file.write(struct.pack("<9sQBQQ", b"MMIDIDX", 1, 8, len(lengths), len(lengths) + 1))
            (lengths + 1).astype(numpy.int32).tofile(file)
            (((lengths + 1).cumsum() - lengths - 1) * 2).tofile(file)
            numpy.arange(len(lengths) + 1).tofile(file)

    timed(work)


def hugging_face(tokenizer: str, corpus: str, out: str) -> None:
    """From Parquet to ids in a file, as Megatron's .bin has them, on all the cores that it is given."""
    parquet, library, numpy = map(importlib.import_module, ["pyarrow.parquet", "tokenizers", "numpy"])

    def work() -> None:
        loaded = library.Tokenizer.from_file(f"{tokenizer}/tokenizer.json")
        kind = numpy.uint16 if loaded.get_vocab_size() < 65500 else numpy.int32
        with open(f"{out}.bin", "wb") as file:
            for batch in parquet.ParquetFile(corpus).iter_batches(1000, columns=["text"]):
                for encoding in loaded.encode_batch_fast(batch["text"].to_pylist()):
                    file.write(numpy.array(encoding.ids, kind).tobytes())

    timed(work)


def write_parquet(corpus: str, out: str, compression: str, group_rows: str) -> None:
    """No peer: it makes the input, in a process of its own so that its memory is not counted as muster's."""
    reader, parquet = map(importlib.import_module, ["pyarrow.json", "pyarrow.parquet"])
    table = reader.read_json(corpus, reader.ReadOptions(block_size=1 << 26))
    parquet.write_table(table, out, compression=compression, row_group_size=int(group_rows))


def tiktoken(tokenizer: str, corpus: str) -> None:
    """Encoding alone, of texts that are in memory."""
    library, load = map(importlib.import_module, ["tiktoken", "tiktoken.load"])
    ranks = load.data_gym_to_mergeable_bpe_ranks(f"{tokenizer}/merges.txt", f"{tokenizer}/vocab.json")
    encoding = library.Encoding("gpt2", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens={})
    texts = [json.loads(line)["text"] for line in Path(corpus).read_bytes().splitlines()]
    timed(lambda: sum(len(encoding.encode_ordinary(text)) for text in texts))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

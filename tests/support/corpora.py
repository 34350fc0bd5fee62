"""Corpora and tokenizers for the tests of `muster data`, and readers of what it writes."""

import array
import gettext
import json
import random
import struct
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, REPOSITORY, muster

PEERS = BUILD / "tools" / "data-peers"
END = "<|endoftext|>"
WORDS = ["the", "then", "other", "a", "tea", "heat", "Zürich", "東京", "1984", "it's", "\n", "--", "😀"]


def peer(task, env=None, **request):
    """Asks tests/support/data_peers.py, which has Hugging Face's own libraries."""
    if not (PEERS / "installed.txt").exists():
        pytest.skip("Hugging Face's libraries are not installed: scripts/install.sh data --into build")
    command = [PEERS / "bin" / "python", Path(__file__).with_name("data_peers.py"), task]
    done = subprocess.run(command, input=json.dumps(request, default=str), capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def real_tokenizer(name):
    if not (PEERS / "models" / name / "tokenizer.json").exists():
        pytest.skip(f"{name} could not be had from the Hub")
    return PEERS / "models" / name


def small_tokenizer(padded_to=0):
    """As a tokenizer.json: byte N has id N, seven merges follow, and the last id is END."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    tokens = [chr(byte if byte in visible else 256 + hidden.index(byte)) for byte in range(256)]
    merges = ["t h", "th e", "Ġ the", "e a", "a a", "aa aa", "e r"]
    tokens += [merge.replace(" ", "") for merge in merges]
    tokens += [f"unused{i}" for i in range(len(tokens) + 1, padded_to)] + [END]
    options = {"add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    return {
        "version": "1.0",
        "added_tokens": [added_token(END, len(tokens) - 1)],
        "pre_tokenizer": {"type": "ByteLevel", **options},
        "model": {"type": "BPE", "vocab": {token: i for i, token in enumerate(tokens)}, "merges": merges},
    }


def added_token(content, number, normalized=False):
    flags = {
        "single_word": False,
        "lstrip": False,
        "rstrip": False,
        "normalized": normalized,
        "special": not normalized,
    }
    return {"id": number, "content": content, **flags}


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def lines(texts):
    return "".join(json.dumps({"text": text}, ensure_ascii=i % 2 == 0) + "\n" for i, text in enumerate(texts)).encode()


def prose(documents, seed=1):
    """About 1 kB of JSON a document."""
    generator = random.Random(seed)
    return [" ".join(generator.choices(WORDS, k=generator.randrange(300))) for _ in range(documents)]


def real_texts():
    """This project's code and manuals, and the translations of the system's package tools."""
    sources = sorted(
        path
        for pattern in ("src/*/*.cpp", "src/health/*/*.cpp", "tests/support/*.py", "docs/*/*.md")
        for path in REPOSITORY.glob(pattern)
    )
    texts = [path.read_text() for path in sources[::3]]
    for path in sorted(Path("/usr/share/locale").glob("*/LC_MESSAGES/apt.mo")):
        with path.open("rb") as file:
            texts.append("\n".join(gettext.GNUTranslations(file)._catalog.values()))
    return texts


def hard_texts(documents, seed):
    """Random Unicode, rich in all that splitting and normalising have a rule for."""
    spaces = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
    kinds = [
        [" ", " ", "  ", " " * 30, "\n", "\r\n", "\n\n", "\t"],
        spaces + "\x1c\x1f\u180e\ufeff\u200b\0",
        ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "'rE", "'\u017f", "'", "'l", "'r", "\u2019s"],
        "aeKstzÉßяλ東京かな한ש",
        ["A", "B", "Я", "\u01c5", "\u02b0", "b", "/", "\u2581", "\u2581\u2581", "<s>", "</s>"],
        "0123456789٣²½Ⅷ\U0001d7d8\U00011de0\U00016ff4",
        '!.,-_<|>/\\"$«—…\u037e\u212a\u212b\u2126\u0958\uf900',
        "\u0300\u0301\u0308\u030a\u0323\u0327\u0338\u0344\u0345\u05b0\u093c\u0f73\u3099\u09c7\u09be\u1ac0\U00011935\U00011930",
        "\u1100\u1112\u1161\u1175\u11a7\u11a8\u11c2\uac00\uac01",
        ["😀", "👩\u200d👩\u200d👧", "🇫🇷", "👍🏽", "❤\ufe0f"],
        [END, END[:-1], END[1:], "<|padding|>", "<|im_start|>", "<|im_start|>x", "e\u0301!", "é!", "K;"],
    ]
    generator = random.Random(seed)

    def piece(favoured):
        if generator.random() < 0.05:
            return chr(generator.choice([generator.randrange(0xD800), generator.randrange(0xE000, 0x33000)]))
        return generator.choice(generator.choice(favoured)) * generator.choice([1] * 12 + [2, 3, 4, 7, 70])

    chosen = (generator.sample(kinds, generator.randint(2, len(kinds))) for _ in range(documents))
    return ["".join(piece(favoured) for _ in range(generator.randrange(80))) for favoured in chosen]


def tokenize(*arguments, to="megatron", out="out", tokenizer=None, run=muster, **options):
    """With the small tokenizer unless another is named, and with END after each document of MDS."""
    if tokenizer is None and not Path(tokenizer := ".small/tokenizer.json").exists():
        save(tokenizer, small_tokenizer())
    ending = [f"--eos-text={END}"] if to == "mds" else []
    return run("data", "tokenize", *arguments, *ending, "--tokenizer", tokenizer, "--to", to, "-o", out, **options)


def written(out="out"):
    """The bytes of a dataset's files, by name."""
    if Path(out).is_dir():
        return {path.name: path.read_bytes() for path in Path(out).glob("*") if not path.name.startswith(".")}
    return {suffix: Path(f"{out}.{suffix}").read_bytes() for suffix in ("bin", "idx")}


def megatron_documents(out="out"):
    """Each document, as a list of sequences of ids."""
    files = written(out)
    magic, version, code, sequences, entries = struct.unpack_from("<9sQBQQ", files["idx"])
    assert (magic, version) == (b"MMIDIDX\0\0", 1)
    tables = struct.unpack(f"<{sequences}i{sequences}q{entries}q", files["idx"][34:])
    ids = array.array({8: "H", 4: "i"}[code], files["bin"])
    starts = (offset // ids.itemsize for offset in tables[sequences:])
    found = [ids[start : start + length].tolist() for length, start in zip(tables[:sequences], starts, strict=False)]
    ends = tables[2 * sequences :]
    return [found[first:last] for first, last in zip(ends, ends[1:], strict=False)]


def mds_samples(out="out"):
    samples = []
    for shard in json.loads(Path(out, "index.json").read_text())["shards"]:
        content = Path(out, shard["raw_data"]["basename"]).read_bytes()
        offsets = struct.unpack_from(f"<{shard['samples'] + 1}I", content, 4)
        for first, last in zip(offsets, offsets[1:], strict=False):
            samples.append(array.array("i", content[first + 5 + (1 << content[first + 4] % 4) : last]).tolist())
    return samples

"""Token ids, beside those of Hugging Face's `tokenizers`."""

import json
import random

import pytest
from corpora import (
    END,
    added_token,
    hard_texts,
    lines,
    megatron_documents,
    peer,
    real_texts,
    real_tokenizer,
    save,
    small_tokenizer,
    tokenize,
)
from harness import muster

LLAMA = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN = LLAMA.replace("{1,3}", "")
QWEN_3_5 = QWEN.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(r"[^\s\p{L}", r"[^\s\p{L}\p{M}")
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
O200K = (
    "".join(
        rf"[^\r\n\p{{L}}\p{{N}}]?{letters}(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
        for letters in (f"{UPPER}*{LOWER}+", f"{UPPER}+{LOWER}*")
    )
    + r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
MARK = "\u2581"
BYTES = small_tokenizer()["pre_tokenizer"]
NFC = {"type": "NFC"}


def sequence(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def split(pattern):
    step = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    return sequence(step, BYTES | {"use_regex": False})


def starting_with(number):
    text, start = {"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "start", "type_id": 0}}
    tokens = {"start": {"id": "start", "ids": [number], "tokens": ["start"]}}
    template = {"type": "TemplateProcessing", "single": [start, text], "pair": [text], "special_tokens": tokens}
    return {"type": "Sequence", "processors": [BYTES, template]}


FAMILIES = {
    "gpt2": {"pre_tokenizer": BYTES},
    "neox": {"pre_tokenizer": BYTES, "normalizer": NFC},
    "smollm2": {"pre_tokenizer": sequence({"type": "Digits", "individual_digits": True}, BYTES)},
    "llama3": {"pre_tokenizer": split(LLAMA), "post_processor": starting_with(5)},
    "qwen2": {"pre_tokenizer": split(QWEN), "normalizer": NFC},
    "qwen3.5": {"pre_tokenizer": split(QWEN_3_5), "normalizer": NFC},
    "o200k": {"pre_tokenizer": split(O200K)},
}
REPLACE = {"type": "Replace", "pattern": {"String": " "}, "content": MARK}
METASPACE = {"type": "Metaspace", "replacement": MARK}
PIECE_FAMILIES = {
    "llama2": {
        "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": MARK}, REPLACE]},
        "post_processor": starting_with(5)["processors"][1],
    },
    "mistral": {"pre_tokenizer": METASPACE | {"prepend_scheme": "first", "split": False}},
    "gemma": {
        "normalizer": REPLACE,
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"String": " "},
            "behavior": "MergedWithPrevious",
            "invert": False,
        },
    },
    "always": {"pre_tokenizer": METASPACE | {"add_prefix_space": True}},
    "never": {"pre_tokenizer": METASPACE | {"prepend_scheme": "never", "split": True}},
}


@pytest.fixture(scope="module")
def model():
    return peer("train", texts=hard_texts(1000, seed=0), size=6000)


@pytest.fixture(scope="module")
def pieces():
    return peer("train_pieces", texts=hard_texts(500, seed=0) + real_texts()[:4], size=3000)


def assert_same_ids(tokenizer, texts):
    result = tokenize(save("in.jsonl", lines(texts)), "--overwrite", tokenizer=tokenizer)
    assert result.code == 0, result.err
    expected = peer("encode", tokenizer=tokenizer, texts=texts)
    wrong = [text for text, a, b in zip(texts, megatron_documents(), expected, strict=True) if sum(a, []) != b]
    assert not wrong, f"{len(wrong)} differ; the shortest is {ascii(min(wrong, key=len)[:500])}"


@pytest.mark.parametrize("family", FAMILIES)
def test_random_unicode(model, family):
    vocabulary = dict(model["vocab"])
    added = {END: False, "<|im_start|>": False, "<|im_start|>x": True, "e\u0301!": True, "K;": False}
    if family == "neox":
        added |= {" " * count: True for count in range(24, 1, -1)}
    if family == "qwen2":
        added |= {"$": False, "K": False}
    if family == "llama3":
        # No merge makes these.
        vocabulary |= {word: len(vocabulary) + i for i, word in enumerate(["z" * 70, "Ġ" * 29])}
    ids = dict(vocabulary)
    tokens = [added_token(text, ids.setdefault(text, len(ids)), normalized) for text, normalized in added.items()]
    bpe = model | {"vocab": vocabulary, "ignore_merges": family == "llama3"}
    save("tokenizer.json", {"version": "1.0", "added_tokens": tokens, "model": bpe, **FAMILIES[family]})
    assert_same_ids("tokenizer.json", hard_texts(2500, seed=family) + real_texts()[::6])


@pytest.mark.parametrize("family", PIECE_FAMILIES)
def test_byte_fallback_on_random_unicode(pieces, family):
    vocabulary = dict(pieces["vocab"])
    added = {"<s>": False, "</s>": True, "K;": True, "z z": True, f"{MARK}A": True, " B": False, "\n\n": False}
    if family == "gemma":
        added |= {MARK * 2: False}
        vocabulary = {token.replace("<0x09>", "<no byte>"): number for token, number in vocabulary.items()}
    ids = dict(vocabulary)
    tokens = [added_token(text, ids.setdefault(text, len(ids)), normalized) for text, normalized in added.items()]
    bpe = pieces | {"vocab": vocabulary}
    save("tokenizer.json", {"version": "1.0", "added_tokens": tokens, "model": bpe, **PIECE_FAMILIES[family]})
    assert_same_ids("tokenizer.json", hard_texts(500, seed=family) + real_texts()[::40])


def test_byte_fallback_ends_documents_and_is_decoded(pieces):
    end = pieces["vocab"].get("</s>", len(pieces["vocab"]))
    whole = {"added_tokens": [added_token("</s>", end)], "model": pieces, **PIECE_FAMILIES["mistral"]}
    save("own/tokenizer.json", whole)
    config = {"chat_template": '"\\', "model_max_length": int(1e30), "eos_token": "</s>", "add_prefix_space": True}
    save("own/tokenizer_config.json", config)
    assert tokenize(save("in.jsonl", lines(["a b 𓀀"])), "--append-eod", tokenizer="own").code == 0
    (verdict,) = muster("data", "verify", "out", "--format=json").run["datasets"]
    assert verdict["decoded"][0]["text"] == " a b 𓀀</s>"

    for change, words in [
        ({"normalizer": NFC}, "byte_fallback with the normalizer NFC"),
        ({"normalizer": REPLACE}, "a normalizer and the pre_tokenizer Metaspace"),
        ({"pre_tokenizer": METASPACE | {"replacement": "_"}}, "a replacement other than"),
        ({"model": pieces | {"vocab": {MARK: 0}, "merges": []}}, "without a token for each byte"),
        ({"model": pieces | {"ignore_merges": True}}, "ignore_merges"),
    ]:
        result = tokenize("in.jsonl", tokenizer=save("other.json", whole | change), out="other")
        assert result.code == 2
        assert words in result.err


@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct"]
)
def test_published_tokenizers(name):
    assert_same_ids(real_tokenizer(name) / "tokenizer.json", real_texts() + hard_texts(1000, seed=name))


def test_every_assigned_plane(model):
    save("tokenizer.json", {"version": "1.0", "model": model, **FAMILIES["qwen3.5"]})
    codes = [*range(0x3400), *range(0xA000, 0xAD00), *range(0xF900, 0x20000), *range(0x2F800, 0x2FA20)]
    texts = ["".join(f"a{chr(code)}\u0323!" for code in codes[at : at + 500]) for at in range(0, len(codes), 500)]
    assert_same_ids("tokenizer.json", texts)


def test_o200k_knows_the_case_of_every_letter(model):
    save("tokenizer.json", {"version": "1.0", "model": model, **FAMILIES["o200k"]})
    letters = [chr(code) for code in range(0x20000) if chr(code).lower() != chr(code).upper()]
    texts = ["".join(f"a{letter}A'{letter} " for letter in letters[at : at + 50]) for at in range(0, len(letters), 50)]
    assert_same_ids("tokenizer.json", texts)


def test_merges_in_any_order_on_long_words():
    """A merge may then make a pair of lower rank than its own, and a token may have several merges."""
    generator = random.Random(1)
    tokenizer = small_tokenizer(padded_to=70_000)
    vocabulary, tokens, merges = tokenizer["model"]["vocab"], ["x", "y", "z"], []
    while len(merges) < 150:
        pair = generator.choices(tokens, k=2)
        if len(joined := "".join(pair)) < 7:
            merges.append(pair)
            tokens.append(joined)
            vocabulary.setdefault(joined, len(vocabulary))
    tokenizer["model"]["merges"] = generator.sample(merges, len(merges))
    words = ["".join(generator.choices("xyz", k=generator.choice([5, 30, 64, 65, 300, 3000]))) for _ in range(300)]
    assert_same_ids(save("tokenizer.json", tokenizer), words * 2)


def test_vocabulary_and_merges_files():
    model = small_tokenizer()["model"]
    save("pair/vocab.json", b"\xef\xbb\xbf" + json.dumps(model["vocab"]).encode())
    save("pair/merges.txt", "\r\n".join(["#version: 0.2", *model["merges"], "", ""]).encode())
    assert tokenize(save("in.jsonl", lines([f"the the{END} tea"])), "--append-eod", tokenizer="pair").code == 0
    assert megatron_documents() == [[[257, 258, 263, 32, 116, 259, 263]]]
    save("pair/merges.txt", b"t h\nq q\n")
    assert "merges.txt:2: these are not two tokens" in tokenize("in.jsonl", tokenizer="pair").err


def test_the_end_of_a_document_comes_from_the_configuration():
    save("own/tokenizer.json", small_tokenizer())
    save("own/tokenizer_config.json", {"eos_token": {"content": "aa"}})
    tokenize(save("in.jsonl", lines(["x"])), "--append-eod", tokenizer="own")
    tokenize("in.jsonl", "--append-eod", f"--eod-text={END}", tokenizer="own", out="other")
    assert (megatron_documents(), megatron_documents("other")) == ([[[120, 260]]], [[[120, 263]]])
    save("own/tokenizer_config.json", {"add_bos_token": True})
    assert "add_bos_token" in tokenize("in.jsonl", tokenizer="own").err


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"model": {"type": "WordPiece"}}, "the model WordPiece"),
        ({"model": {"byte_fallback": True}}, "byte_fallback"),
        ({"model": {"dropout": 0.1}}, "dropout"),
        ({"model": {"end_of_word_suffix": "</w>"}}, "end_of_word_suffix"),
        ({"model": {"vocab": {"a": 0}, "unk_token": "a"}}, "an unk_token"),
        ({"normalizer": {"type": "Sequence", "normalizers": [NFC, {"type": "Lowercase"}]}}, "the normalizer Lowercase"),
        ({"pre_tokenizer": {"type": "Metaspace"}}, "the pre_tokenizer Metaspace"),
        ({"pre_tokenizer": BYTES | {"add_prefix_space": True}}, "add_prefix_space"),
        ({"pre_tokenizer": split(r"\w+")}, r"the Split pattern '\w+'"),
        ({"pre_tokenizer": sequence({"type": "Digits"}, BYTES)}, "Digits without individual_digits"),
        ({"post_processor": {"type": "RobertaProcessing"}}, "the post_processor RobertaProcessing"),
        ({"truncation": {"max_length": 8}}, "truncation"),
        ({"added_tokens": [added_token(END, 263) | {"lstrip": True}]}, "lstrip"),
        ({"added_tokens": [added_token("<new>", 999)]}, "with the id 999, not 264"),
    ],
)
def test_other_features_are_refused_by_name(change, name):
    tokenizer = small_tokenizer()
    save("tokenizer.json", tokenizer | change | {"model": tokenizer["model"] | change.get("model", {})})
    result = tokenize(save("in.jsonl", lines(["x"])), tokenizer="tokenizer.json")
    assert result.code == 2 and name in result.err and "is not supported" in result.err

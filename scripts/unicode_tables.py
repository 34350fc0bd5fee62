"""Writes src/workflows/data/tokenizer/unicode.txt: Unicode as the installed `tokenizers` sees it.

That library mixes three versions of the standard (its regular expressions, its digits and its NFC each have their
own), so no Unicode library agrees with it. Run this in the environment of scripts/data-requirements.txt.
"""

import importlib
import textwrap
import unicodedata
from collections.abc import Iterable
from pathlib import Path

tokenizers = importlib.import_module("tokenizers")
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
NFC = tokenizers.normalizers.NFC().normalize_str
NFD = tokenizers.normalizers.NFD().normalize_str


def matching(pattern: str) -> set[str]:
    splitter = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "removed", invert=True)
    return {c for piece, _ in splitter.pre_tokenize_str("".join(CHARACTERS)) for c in piece}


def digits() -> set[str]:
    pieces = tokenizers.pre_tokenizers.Digits(individual_digits=True).pre_tokenize_str("xx".join(CHARACTERS))
    return {piece for piece, _ in pieces if len(piece) == 1}


def ranges(characters: Iterable[str]) -> list[str]:
    found: list[list[int]] = []
    for code in sorted(map(ord, characters)):
        if found and found[-1][1] == code - 1:
            found[-1][1] = code
        else:
            found.append([code, code])
    return [f"{first:x}:{last:x}" for first, last in found]


def reorders(mark: str) -> bool:
    """U+0345 has the highest combining class, and U+0334 the lowest."""
    return bool(NFD(f"\u0345{mark}\u0334") != f"\u0345{mark}\u0334")


def main() -> None:
    numbers = matching(r"\p{N}+")
    tables = {
        "letter": ranges(matching(r"\p{L}+")),
        "upper": ranges(matching(r"[\p{Lu}\p{Lt}]+")),
        "lower": ranges(matching(r"\p{Ll}+")),
        "mark": ranges(matching(r"\p{M}+")),
        "number": ranges(numbers),
        "newer-number": ranges(digits() - numbers),
        "space": ranges(matching(r"\s+")),
        "combining": [],
        "composes": [],
        "decomposes": [],
    }
    for c in CHARACTERS:
        parts = unicodedata.decomposition(c)
        if parts and not parts.startswith("<") and NFD(c) != c:
            codes = [ord(c), *(int(part, 16) for part in parts.split())]
            tables["composes" if NFC(c) == c else "decomposes"].append(":".join(f"{code:x}" for code in codes))
        elif unicodedata.combining(c) and reorders(c):
            tables["combining"].append(f"{ord(c):x}:{unicodedata.combining(c):x}")
    lines = [
        f"# Written by scripts/unicode_tables.py from tokenizers {tokenizers.__version__}. Numbers are hexadecimal.",
        "# A class lists FIRST:LAST; combining lists CODE:CLASS; the last two tables list CODE:PART[:PART].",
    ]
    for name, items in tables.items():
        lines += [f"{name} {line}" for line in textwrap.wrap(" ".join(items), 105)]
    (Path(__file__).parent.parent / "src/workflows/data/tokenizer/unicode.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()

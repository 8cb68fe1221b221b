"""How text becomes words. Erasure and recall both start here, so they agree on what a word is."""

import re
import unicodedata
from collections.abc import Callable
from typing import Literal, TypeVar

import regex

T = TypeVar("T")

# Scripts that put no space after a name, so each character is a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"

# Accents, Hebrew and Arabic vowel points, and invisible characters. Marks that spell a word, as in Hindi, stay.
_IGNORED = regex.compile(
    r"[\u0300-\u036f\u0640\p{Default_Ignorable_Code_Point}[\p{Mn}&&[\u0590-\u06ff]]]+", regex.VERSION1
)
# Letters whose accent Unicode does not decompose, and apostrophes that it classes as letters.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "ʼ": "'", "ʻ": "'"}
    | {"\u200b": " "}
)

# No language piles up more than 30 marks on a letter (Unicode's stream-safe format). Two kana signs become marks.
_EXCESS_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")

SPACED_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]++"
WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|{SPACED_WORD}", regex.VERSION1)
# Most English is ASCII but for dashes, quotes, arrows and emoji, which folding leaves alone and no word holds.
_NOT_PLAIN = re.compile("[^\0-\x7f\u2012-\u2015\u2018-\u2022\u2190-\u2199\u2500-\u2775\U0001f300-\U0001faff]")
_ONLY_WORDS = bytes(byte if re.fullmatch(rb"[a-z0-9]", bytes([byte])) else ord(" ") for byte in range(256))
_ASCII = bytes(range(128))
_UNSPACED = regex.compile(f"[{UNSPACED}]")

BYTES_PER_TOKEN = 3
"""Cautious for English prose, at about 4, and near the mark for Chinese, Japanese and Korean."""
REMEMBERED_WORDS = 2**16


def fold(text: str) -> str:
    """Remove the differences that do not make another word: case, accents, width and ligatures."""
    if _is_plain(text):
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", normalize("NFKD", text).casefold())
    plain = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0])), decomposed.translate(_PLAIN))
    return normalize("NFC", _IGNORED.sub("", plain))


def normalize(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Python sorts a run of marks in quadratic time, and no other thread runs meanwhile, so runs are cut short."""
    return text if text.isascii() else unicodedata.normalize(form, _EXCESS_MARKS.sub(r"\1", text))


def words(text: str) -> list[str]:
    """The folded words of a text, split at all punctuation."""
    return folded_words(fold(text))


def folded_words(folded: str) -> list[str]:
    return folded.encode().translate(_ONLY_WORDS).decode().split() if _is_plain(folded) else WORD.findall(folded)


def _is_plain(text: str) -> bool:
    if text.isascii():
        return True
    rest = text.encode(errors="surrogatepass").translate(None, _ASCII)  # far quicker than searching through it all
    return not _NOT_PLAIN.search(rest.decode(errors="surrogatepass"))


def count_words(text: str) -> int:
    """For usage, and quick: what stands between blanks, with each character of an unspaced script as a word."""
    return len((text if _is_plain(text) else _UNSPACED.sub(" x ", text)).split())


def count_tokens(text: str) -> int:
    """An estimate, since each model has its own tokenizer."""
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def is_unspaced(word: str) -> bool:
    return _UNSPACED.match(word) is not None


class ByWord(dict[str, T]):
    """What a function gives for each word. It remembers the words, so it must not outlive their text."""

    def __init__(self, compute: Callable[[str], T]) -> None:
        self._compute = compute

    def __missing__(self, word: str) -> T:
        if len(self) >= REMEMBERED_WORDS:
            self.clear()
        return self.setdefault(word, self._compute(word))

"""Reduces words to the form in which they are matched, so that "bought" finds "buying"."""

import threading
import unicodedata
from itertools import groupby, pairwise

import Stemmer

from app.core.text.words import is_unspaced

STOP_WORDS = frozenset(
    """a an the and or of to in on at for with by from as about is are was were be been being am do does did has have
    had will would can could it its this that s t d m ll re ve i me my you your he him his she her they them their we
    our us what when where which who whom why how""".split()  # noqa: SIM905
)

# Irregular and informal forms, which no stemmer reaches. The first of each group stands for the rest.
_VARIANTS = """
    become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
    choose/chose/chosen come/came draw/drew/drawn drink/drank drive/drove/driven eat/ate/eaten fall/fell/fallen
    feel/felt find/found fly/flew/flown forget/forgot/forgotten get/got/gotten give/gave/given go/went/gone/goes
    grow/grew/grown hear/heard hold/held keep/kept know/knew/known leave/left lose/lost make/made meet/met pay/paid
    ride/rode run/ran say/said see/saw/seen sell/sold send/sent sing/sang/sung sleep/slept speak/spoke/spoken
    spend/spent swim/swam take/took/taken teach/taught tell/told think/thought throw/threw/thrown wear/wore/worn
    win/won write/wrote/written child/children/kid/kids man/men person/people/ppl woman/women birthday/bday
    boyfriend/bf girlfriend/gf father/dad mother/mom/mum favorite/favourite/fav/fave movie/film/films
    photo/picture/pictures/pic/pics you/u your/ur
"""
_USUAL_FORM = {form: group.partition("/")[0] for group in _VARIANTS.split() for form in group.split("/")}

# A word does not tell its language, but its script makes one the best guess.
_LANGUAGES = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
_LONGEST_WORD = 64


class _Stemmers(threading.local):
    """A stemmer cannot be shared between threads. Its cache is off, since that would keep erased words."""

    def __init__(self) -> None:
        self.english = Stemmer.Stemmer("english", 0)
        self.by_script = {script: Stemmer.Stemmer(language, 0) for script, language in _LANGUAGES.items()}


_stemmers = _Stemmers()


def stem(word: str) -> str:
    stemmer = _stemmers.english
    if not word.isascii():
        stemmer = _stemmers.by_script.get(unicodedata.name(word[0], "").partition(" ")[0], stemmer)
    return str(stemmer.stemWord(_USUAL_FORM.get(word) or word[:_LONGEST_WORD]))


def character_pairs(words: list[str]) -> list[str]:
    """In a script with no spaces each character is a word, and a pair of them is closer to a real one."""
    if all(map(str.isascii, words)):
        return []
    return [a + b for unspaced, run in groupby(words, is_unspaced) if unspaced for a, b in pairwise(run)]

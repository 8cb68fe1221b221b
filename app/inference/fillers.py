"""Leaving out the tokens that say least, since the time to embed a text is in proportion to its tokens.

The others keep their positions, so the model still reads them as a sentence. That matters: closing the gaps costs
much of its sense of meaning.
"""

from typing import Any

_WORDS = """a an the and or but so of to in on at for with by from as about is are was were be been being do does did
    has have had would could its this that just really very oh . , ! ? ; : ' " - ( ) ’ “ ”"""
_APOSTROPHES = "'’"
_CONTRACTIONS = "s d m ll re ve"


class Fillers:
    """For an English WordPiece vocabulary."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._words, self._apostrophes, self._contractions = (
            set(map(tokenizer.token_to_id, tokens)) for tokens in (_WORDS.split(), _APOSTROPHES, _CONTRACTIONS.split())
        )

    def positions_to_keep(self, ids: list[int]) -> list[int]:
        """`ids` begins and ends with the model's markers. A text of nothing but fillers is kept whole."""
        kept = [at for at in range(1, len(ids) - 1) if not self._is_filler(*ids[at - 1 : at + 2])]
        return [0, *kept, len(ids) - 1] if kept else list(range(len(ids)))

    def _is_filler(self, before: int, token: int, after: int) -> bool:
        looks_like_one = token in self._words or (token in self._contractions and before in self._apostrophes)
        # Not if it only begins a longer word, as `the` does in `the ##ra ##min`.
        return looks_like_one and not self._tokenizer.id_to_token(after).startswith("##")

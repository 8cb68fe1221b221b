"""Takes a speaker's name out of a question's vector.

Each message is embedded with its speaker's name, so a question about Ana is close to all that she says, and closest
to what says least. Who spoke is a signal of its own, which leaves the vector to say what about.
"""

import math

import numpy as np

from app.memory.ranking.arrays import Floats
from app.memory.ranking.index import SpaceIndex

_SAMPLES = 32
# Not all of it, since someone's messages also share the subjects that they care about.
_REMOVED_SHARE = 0.8
# What a few messages share is their subject. This halves the effect at about ten of them.
_DAMPING = 40


def without_voice(vector: Floats, index: SpaceIndex, speaker: int) -> Floats:
    """`speaker` is the marker of someone who speaks in the space."""
    voice = index.derived(_voice, speaker)
    return vector if voice is None else vector - _REMOVED_SHARE * float(vector.dot(voice)) * voice


def _voice(index: SpaceIndex, speaker: int) -> Floats | None:
    """The direction that the speaker's messages have in common, if any is embedded."""
    (spoken,) = index.find([speaker])
    vectors = index.vectors(np.sort(spoken)[:: len(spoken) // _SAMPLES + 1])
    if not len(vectors):
        return None
    total: Floats = vectors.sum(axis=0, dtype=np.float64)  # exact, so their order does not matter
    return (total / math.sqrt(total @ total + _DAMPING)).astype(np.float32)

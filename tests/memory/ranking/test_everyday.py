"""Small spaces like those that a new user makes first, with the real embedder."""

import pytest

from app.inference.local import LocalEmbedder
from app.memory.ranking import embedding_text
from app.settings import DEFAULT_EMBEDDER, Settings
from tests.memory.ranking import spaces
from tests.memory.ranking.spaces import ask, entry, index_of

# Each question maps to a word of the memory that answers it.
FACTS = [
    "I am allergic to peanuts.",
    "My dog is called Biscuit.",
    "I work as a nurse at the children's hospital.",
    "Prefers window seats on long flights.",
    "I like hiking in the mountains.",
    "Sushi is my favourite.",
    "We moved to Lisbon last year, after a long and tiring search for a flat that all four of us could agree on.",
    "My sister's name is Ana.",
    "Drives a blue Toyota.",
    "The user is vegetarian.",
]
ABOUT_FACTS = {
    "Do I have any allergies?": "peanuts",
    "What's my dog's name?": "Biscuit",
    "What is my pet's name?": "Biscuit",
    "What is my job?": "nurse",
    "What do I do for a living?": "nurse",
    "Where should I sit on the plane?": "window",
    "What outdoor activities do I enjoy?": "hiking",
    "What Japanese food do I like?": "Sushi",
    "Which city do I live in?": "Lisbon",
    "Do I have siblings?": "Ana",
    "What car does the user have?": "Toyota",
    "Does the user eat meat?": "vegetarian",
    "dietary preferences": "vegetarian",
    "seat preference": "window",
}

CHAT = [
    ("user", "Hi! I'm planning a trip to Japan in April."),
    ("assistant", "That sounds wonderful! Spring is a lovely season there. Is there anything I should know first?"),
    ("user", "I'm allergic to shellfish."),
    ("assistant", "Thanks for telling me. I will keep that in mind, and I am happy to help with anything else."),
    ("user", "My budget is 3000 dollars."),
    ("assistant", "Got it. What is your daughter's name?"),
    ("user", "Mia. She just turned six."),
    ("assistant", "Lovely! I recommend the Park Hyatt hotel, which has a pool and large family rooms."),
    ("user", "I teach maths at a high school, so I can only go in the holidays."),
    ("assistant", "Understood."),
    ("user", "btw my cat is called Miso"),
    ("assistant", "What a sweet name! You may want to book a sitter well before you leave, as they fill up quickly."),
]
ABOUT_CHAT = {
    "Where am I travelling?": "Japan",
    "When is the trip?": "Japan",
    "What foods should I avoid?": "shellfish",
    "What is the user allergic to?": "shellfish",
    "How much money can I spend?": "3000",
    "What is my budget?": "3000",
    "Which hotel did you suggest?": "Hyatt",
    "What subject do I give lessons in?": "maths",
    "What pet do I have?": "Miso",
    "What is my cat's name?": "Miso",
    "How old is my daughter?": "Mia",
    "What is my daughter's name?": "Mia",
}


@pytest.fixture(scope="module")
def first_hit():
    embedder = LocalEmbedder.load(DEFAULT_EMBEDDER, Settings().cache_dir)

    async def search(memories, question, conversation=None):
        embedded = await embedder.embed_documents([embedding_text(text, speaker) for speaker, text in memories])
        entries = (
            entry(at, text, speaker=speaker, conversation=conversation, vectors=embedded[at])
            for at, (speaker, text) in enumerate(memories)
        )
        return memories[ask(index_of(*entries), question, await embedder.embed_query(question))[0].position][1]

    yield search
    embedder.close()


@pytest.mark.parametrize("others", [0, 1, 2, len(FACTS)])
@pytest.mark.parametrize(("question", "answer"), ABOUT_FACTS.items())
async def test_the_fact_that_answers_comes_first(first_hit, question, answer, others):
    stored = sorted(FACTS, key=lambda fact: answer not in fact)[: others + 1]
    assert answer in await first_hit([(None, fact) for fact in stored], question)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(("question", "answer"), ABOUT_CHAT.items())
async def test_the_message_that_answers_comes_first(first_hit, question, answer, named):
    stored = [(speaker if named else None, text) for speaker, text in CHAT]
    assert answer in await first_hit(stored, question, spaces.CHAT)

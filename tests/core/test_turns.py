import asyncio
import random
from collections import Counter

from app.core.fairness.turns import Turns


async def test_owners_take_turns_however_many_each_has_waiting():
    turns, order = Turns(1), []

    async def work(owner):
        async with turns.taken(owner):
            order.append(owner)
            await asyncio.sleep(0)

    await asyncio.gather(*map(work, "aaaaabbc"))

    assert "".join(order) == "abcabaaa"


async def test_no_place_is_lost_or_lent_twice_whenever_takers_give_up():
    chance, turns, held, most = random.Random(1), Turns(5, share=2), Counter(), set()

    async def work(owner):
        async with turns.taken(owner):
            held[owner] += 1
            most.add((held[owner], held.total()))
            try:
                for _ in range(chance.randrange(4)):
                    await asyncio.sleep(0)
            finally:
                held[owner] -= 1

    tasks = [asyncio.create_task(work(chance.choice("aaabcd"))) for _ in range(600)]
    while unfinished := [task for task in tasks if not task.done()]:
        await asyncio.sleep(0)
        chance.choice(unfinished[:12]).cancel()

    assert tuple(map(max, zip(*most, strict=True))) == (2, 5)
    assert (turns.in_use, turns.waiting) == (0, 0)

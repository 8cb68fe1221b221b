from tests.support.client import failure, scope_of
from tests.support.erasure import erase
from tests.support.facts import add, read, seen
from tests.support.members import hire, new_team

CONTRADICTION = "id status facts { text } kept { text }"
LIST = f"""query($scope: ScopeInput!, $status: ContradictionStatus = OPEN) {{
    contradictions(scope: $scope, status: $status) {{ nodes {{ {CONTRADICTION} }} }} }}"""
DUNMERE, ASKHOLT = "Lives in Dunmere.", "Lives in Askholt."


async def listed(client, who, **options):
    return (await client.call(LIST, scope=scope_of(who), **options))["nodes"]


async def decide(client, contradiction, keep=None):
    mutation, given = ("contradictionResolve", {"keep": keep}) if keep else ("contradictionDismiss", {})
    decided = await client.mutate(mutation, f"contradiction {{ {CONTRADICTION} }}", id=contradiction["id"], **given)
    return decided["contradiction"]


async def quarrel(client):
    old = await add(client, "u1", DUNMERE, 2019)
    new = await add(client, "u1", ASKHOLT, 2021, contradicts=[old, old])
    [contradiction] = await listed(client, "u1")
    return old, new, contradiction


async def test_a_contradiction_is_listed_and_can_be_decided_any_way_and_again(acme):
    old, new, found = await quarrel(acme.client)
    assert (found["status"], found["facts"]) == ("OPEN", [{"text": DUNMERE}, {"text": ASKHOLT}])
    assert await seen(acme.client, "u1") == [DUNMERE, ASKHOLT]

    assert (await decide(acme.client, found, keep=new))["kept"] == {"text": ASKHOLT}
    assert (await seen(acme.client, "u1"), await seen(acme.client, "u1", asOf="2020-01-01")) == ([ASKHOLT], [DUNMERE])

    resolved = await decide(acme.client, found, keep=old)
    assert await seen(acme.client, "u1") == await seen(acme.client, "u1", asOf="2021-01-01") == [DUNMERE]
    assert (await listed(acme.client, "u1"), await listed(acme.client, "u1", status="RESOLVED")) == ([], [resolved])

    dismissed = await decide(acme.client, found)
    assert await seen(acme.client, "u1") == [DUNMERE, ASKHOLT]
    assert await listed(acme.client, "u1", status="DISMISSED") == await listed(acme.client, "u1", status=None)
    assert (dismissed["status"], await listed(acme.client, "u1")) == ("DISMISSED", [])


async def test_a_contradiction_lapses_reopens_and_goes_with_its_facts(acme):
    old, new, found = await quarrel(acme.client)

    await acme.client.mutate("memoryEnd", "__typename", id=old)
    assert await listed(acme.client, "u1") == []
    assert await listed(acme.client, "u1", status="LAPSED") == [found | {"status": "LAPSED"}]

    await decide(acme.client, found, keep=new)
    await acme.client.mutate("memoryReinstate", "__typename", id=old)
    assert await listed(acme.client, "u1") == [found]

    await acme.client.mutate("memoryDelete", "deletedId", id=new)
    assert await listed(acme.client, "u1", status=None) == []


async def test_overruling_a_fact_that_is_yet_to_begin_hides_it_now(acme):
    old = await add(acme.client, "u1", DUNMERE)
    await add(acme.client, "u1", ASKHOLT, 2999, contradicts=[old])

    await decide(acme.client, (await listed(acme.client, "u1"))[0], keep=old)

    assert await seen(acme.client, "u1") == [DUNMERE]


async def test_two_facts_are_never_made_to_end_each_other(acme):
    old = await add(acme.client, "u1", DUNMERE)
    await add(acme.client, "u1", ASKHOLT, supersedes=[old], contradicts=[old])
    [found] = await listed(acme.client, "u1", status="LAPSED")

    assert (await failure(decide(acme.client, found, keep=old))).code == "INVALID_INPUT"
    assert await seen(acme.client, "u1") == [ASKHOLT]


async def test_the_fact_to_keep_is_one_of_the_two(acme):
    _, _, found = await quarrel(acme.client)
    unrelated = await add(acme.client, "u1", "Rows.")

    assert (await failure(decide(acme.client, found, keep=unrelated))).code == "INVALID_INPUT"


async def test_one_end_user_cannot_retire_anothers_shared_fact(acme, at):
    first, second = acme.client.pinned("u1"), acme.client.pinned("u2")
    theirs = await add(first, at(), DUNMERE, 2019)

    mine = await add(second, at(), ASKHOLT, 2021, supersedes=[theirs])

    assert await seen(first, at()) == [DUNMERE, ASKHOLT]
    [found] = await listed(first, at())
    for call in (
        decide(second, found, keep=mine),
        decide(second, found),
        second.mutate("memoryEnd", "__typename", id=theirs),
    ):
        assert (await failure(call)).code == "FORBIDDEN"
    await decide(first, found, keep=mine)
    assert await seen(second, at()) == [ASKHOLT]

    await erase(acme.admin, endUserRef="u2")
    assert (await seen(first, at()), await listed(first, at(), status=None)) == ([DUNMERE], [])


async def test_an_author_or_the_application_can_retire_a_shared_fact(acme, at):
    first = await add(acme.client, at("u1"), DUNMERE)
    second = await add(acme.client, at("u1"), "Lives in Bree.", supersedes=[first])
    official = await add(acme.client, at(), ASKHOLT, supersedes=[second])
    assert (await seen(acme.client, at()), await listed(acme.client, at())) == ([ASKHOLT], [])

    await add(acme.client, at("u1"), "Lives afloat.", supersedes=[first])

    assert (await read(acme.client, official))["validTo"] is None
    assert len(await listed(acme.client, at())) == 1


async def test_members_contradict_each_other_in_a_team_and_an_admin_decides(acme):
    ada, bo = await hire(acme, "Ada"), await hire(acme, "Bo", isAdmin=True)
    team = await new_team(acme, "Movers", ada, bo)
    theirs = await add(bo, team, DUNMERE)
    mine = await add(ada, team, ASKHOLT, supersedes=[theirs])
    [found] = await listed(ada, {})

    assert (await failure(decide(ada, found, keep=mine))).code == "FORBIDDEN"
    assert await listed(await hire(acme, "Cy"), {}) == []
    await decide(bo, found, keep=theirs)
    assert await seen(ada, {}) == [DUNMERE]

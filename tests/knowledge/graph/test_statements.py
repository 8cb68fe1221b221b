from datetime import UTC, datetime

import pytest

from tests.support.client import failure
from tests.support.graph import (
    FACT,
    create,
    listed,
    measure,
    named,
    names,
    promise,
    read,
    ref,
    relate,
    table_sizes,
)
from tests.support.server import count_statements

FERNWORKS = named("Fernworks", "COMPANY")
AROUND = """query($id: ID!, $hops: Int!, $limit: Int! = 100) {
    neighbourhood(entityId: $id, hops: $hops, limit: $limit) {
    truncated neighbours { hops entity { name } } relationships { subject { name } object { name } } } }"""


async def test_a_relationship_gets_a_recallable_fact_that_follows_it(server, acme):
    job = await relate(acme.client, "u1", "Orla Finch", "WORKS_AT", FERNWORKS)
    assert await acme.client.recalled("u1", "Where does Orla work?") == ["Orla Finch works at Fernworks."]
    assert await listed(acme.client, "u1", "relationships", "id", 'predicate: "works at"') == [job["id"]]

    await acme.client.mutate("relationshipUpdate", "relationship { id }", id=job["id"], predicate="owns")

    [memory] = await listed(acme.client, "u1", "memories", "text entities { name }")
    assert memory == {"text": "Orla Finch owns Fernworks.", "entities": [{"name": "Orla Finch"}, {"name": "Fernworks"}]}
    assert await listed(acme.client, "u1", "relationships", "id", 'predicate: "works at"') == []
    await acme.client.mutate("relationshipDelete", "deletedId", id=job["id"])
    assert (await acme.client.texts("u1"), await table_sizes(server, acme)) == ([], {})


async def test_a_fact_that_holds_more_outlives_a_statement(acme):
    job = await relate(acme.client, "u1", "Orla Finch", "works at", FERNWORKS)
    await measure(acme.client, "u1", job["subject"], "jobs", {"count": 1}, factId=job["fact"]["id"])

    await acme.client.mutate("relationshipDelete", "deletedId", id=job["id"])

    assert await listed(acme.client, "u1", "relationships", "id") == []
    assert await listed(acme.client, "u1", "recordedValues", "count") == [1]


@pytest.mark.parametrize(
    ("value", "kind", "written"),
    [
        ({"amount": "52000.10", "unit": "EUR"}, "AMOUNT", "52000.10 EUR"),
        ({"count": 0}, "COUNT", "0"),
        ({"date": "1990-04-02"}, "DATE", "1990-04-02"),
    ],
)
async def test_a_value_comes_back_as_it_was_given_and_can_be_corrected(acme, value, kind, written):
    stored = await measure(acme.client, "u1", "Orla", "figure", value)

    assert {name: stored[name] for name in ("amount", "count", "date", "unit") if stored[name] is not None} == value
    assert (stored["kind"], stored["fact"]["text"]) == (kind, f"Orla's figure is {written}.")
    await acme.client.mutate("recordedValueUpdate", "recordedValue { id }", id=stored["id"], attribute="mark")
    assert await acme.client.texts("u1") == [f"Orla's mark is {written}."]


async def test_a_new_value_supersedes_the_old_and_the_past_can_be_read(acme):
    orla = (await measure(acme.client, "u1", "Orla", "salary", {"count": 40}, validFrom="2020-01-01"))["entity"]
    await measure(acme.client, "u1", orla, "hives", {"count": 3}, validFrom="2020-01-01")
    before = datetime.now(UTC).isoformat()
    await measure(acme.client, "u1", orla, "Salary", {"count": 60}, validFrom="2024-01-01", supersede=True)
    await measure(acme.client, "u1", orla, "salary", {"count": 50}, validFrom="2022-01-01", supersede=True)

    async def values(**time):
        found = await read(acme.client, orla, "values { nodes { count } } facts { totalCount }", **time)
        assert found["facts"]["totalCount"] == len(found["values"]["nodes"])
        return [node["count"] for node in found["values"]["nodes"]]

    assert await values() == [3, 60]
    assert await values(asOf="2021-01-01") == await values(knownAt=before) == [40, 3]
    assert await values(asOf="2023-01-01") == [3, 50]
    assert await values(asOf="2019-01-01") == []
    assert await values(includeHistory=True) == [40, 3, 60, 50]


async def test_a_late_value_ends_all_that_held_when_it_began(acme):
    for count, year in ((40, 2020), (41, 2020), (60, 2024), (50, 2022)):
        period = {"validFrom": f"{year}-01-01", "supersede": year > 2020}
        await measure(acme.client, "u1", "Orla", "salary", {"count": count}, **period)

    assert await listed(acme.client, "u1", "recordedValues", "count", asOf="2023-01-01") == [50]


async def test_the_time_holds_for_lists_names_and_every_hop(acme):
    home = await relate(acme.client, "u1", "Ilka", "lives in", named("Dunmere", "PLACE"), validFrom="2020-01-01")
    await measure(
        acme.client, "u1", home["object"], "people", {"count": 9}, validFrom="2020-01-01", validTo="2022-01-01"
    )
    before = datetime.now(UTC).isoformat()
    moved = {"validFrom": "2024-01-01", "supersede": True}
    await relate(
        acme.client, "u1", named("Ilka Roos", "PERSON", "Ilka"), "lives in", named("Askholt", "PLACE"), **moved
    )
    path = "relationships { nodes { other { name values { nodes { count } } } } }"

    then = await read(acme.client, home["subject"], path, asOf="2021-01-01")

    assert then["relationships"]["nodes"] == [{"other": {"name": "Dunmere", "values": {"nodes": [{"count": 9}]}}}]
    assert await names(acme.client, "u1") == ["Ilka Roos", "Askholt"]
    assert await names(acme.client, "u1", asOf="2021-01-01") == ["Dunmere", "Ilka Roos"]
    assert await names(acme.client, "u1", knownAt=before) == ["Dunmere", "Ilka"]


async def test_commitments_are_open_overdue_or_done(acme):
    late = await promise(acme.client, "u1", "Orla", "send it", "Tavi", dueAt="2021-01-01", validFrom="2020-01-01")
    await promise(acme.client, "u1", "Tavi", "row", dueAt="2999-01-01")
    await promise(acme.client, "u1", "Tavi", "sing")

    async def texts(arguments, **time):
        return await listed(acme.client, "u1", "commitments", "text", arguments, **time)

    async def update(**changes):
        updated = await acme.client.mutate("commitmentUpdate", "commitment { doneAt }", id=late["id"], **changes)
        return updated["commitment"]["doneAt"]

    assert (late["overdue"], late["fact"]["text"]) == (True, "Orla promised Tavi: send it (due 2021-01-01).")
    assert (await texts("overdue: true"), await texts("overdue: false")) == (["send it"], ["row", "sing"])
    assert await update(doneAt="2022-01-01") == await update(done=True) == "2022-01-01T00:00:00+00:00"
    assert (await texts("open: true"), await texts("open: false")) == (["row", "sing"], ["send it"])
    assert await texts("overdue: true", asOf="2021-06-01") == ["send it"]
    assert await update(done=False) is None
    owed = await read(acme.client, late["promiser"], "commitments(party: PROMISEE) { totalCount }")
    assert owed["commitments"]["totalCount"] == 0


@pytest.mark.parametrize("has_fact", [False, True])
async def test_a_commitments_entity_mirrors_it(server, acme, has_fact):
    basis = {"factId": (await acme.client.add("u1", "She will post the plumtree"))[0]["id"]} if has_fact else {}
    made = await promise(acme.client, "u1", "Orla", "post the plumtree", "Tavi", dueAt="2030-01-01", **basis)

    changed = await acme.client.mutate(
        "commitmentUpdate", f"commitment {{ {FACT} }}", id=made["id"], text="call", dueAt=None
    )

    text = "She will post the plumtree" if has_fact else "Orla promised Tavi: call."
    assert changed["commitment"]["fact"]["text"] == text
    mirror = await read(acme.client, made["entity"], "aliases { text } relationships { nodes { other { name } } }")
    assert mirror["aliases"] == [{"text": "call"}]
    assert [node["other"]["name"] for node in mirror["relationships"]["nodes"]] == ["Orla", "Tavi"]
    assert (
        await failure(acme.client.mutate("entityDelete", "deletedId", **ref(made["entity"])))
    ).code == "INVALID_INPUT"
    await acme.client.mutate("commitmentDelete", "deletedId", id=made["id"])
    assert not {"commitments", "relationships"} & (await table_sizes(server, acme)).keys()
    assert await names(acme.client, "u1", "kind: COMMITMENT") == []


async def test_a_neighbourhood_stops_at_its_hops_and_its_limit(acme):
    edges = [await relate(acme.client, "u1", one, "knows", other) for one, other in ("AB", "CB", "CD", "DE", "AC")]

    async def around(**options):
        found = await acme.client.call(AROUND, id=edges[0]["subject"]["id"], **options)
        drawn = [edge["subject"]["name"] + edge["object"]["name"] for edge in found["relationships"]]
        return {each["entity"]["name"]: each["hops"] for each in found["neighbours"]}, drawn, found["truncated"]

    assert await around(hops=2) == ({"A": 0, "B": 1, "C": 1, "D": 2}, ["AC", "AB", "CD", "CB"], False)
    assert await around(hops=3, limit=2) == ({"A": 0, "B": 1, "C": 1}, ["AC", "AB"], True)
    assert (await failure(around(hops=6))).code == "LIMIT_EXCEEDED"


async def test_an_entitys_relationships_page_both_ways(acme):
    orla = await create(acme.client, "u1", "Orla")
    for other in "ABC":
        await relate(acme.client, "u1", orla, "knows", other)
    await relate(acme.client, "u1", "D", "knows", orla)

    async def page(arguments):
        selection = f"relationships({arguments}) {{ pageInfo {{ endCursor }} nodes {{ other {{ name }} }} }}"
        found = (await read(acme.client, orla, selection))["relationships"]
        return "".join(node["other"]["name"] for node in found["nodes"]), found["pageInfo"]["endCursor"]

    start, cursor = await page("first: 2")
    rest = [(await page(each))[0] for each in (f'after: "{cursor}"', "last: 3", "direction: INCOMING")]
    assert [start, *rest] == ["AB", "CD", "BCD", "D"]


async def test_three_hops_take_as_many_statements_in_a_wide_graph_as_in_a_line(server, acme):
    selection = "name"
    for _ in range(3):
        selection = f"name relationships(first: 5, direction: OUTGOING) {{ nodes {{ other {{ {selection} }} }} }}"

    async def count(who, paths):
        edges = [await relate(acme.client, who, path[:-1], "knows", path) for path in paths]
        await server.idle()
        with count_statements(server, acme) as statements:
            assert paths[-1] in repr(await read(acme.client, edges[0]["subject"], selection))
            assert paths[-1] in repr(await acme.client.call(AROUND, id=edges[0]["subject"]["id"], hops=3))
        return len(statements)

    wide = ["ra", "rb", "raa", "rab", "rba", "raaa", "raab", "raba", "rbaa", "rbab"]
    assert await count("u1", ["ra", "raa", "raaa"]) == await count("u2", wide)


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"attribute": " "}, "INVALID_INPUT"),
        ({"attribute": "x" * 501}, "LIMIT_EXCEEDED"),
        ({"value": {}}, "INVALID_INPUT"),
        ({"value": {"count": 1, "amount": "1"}}, "INVALID_INPUT"),
        ({"value": {"amount": "NaN"}}, "INVALID_INPUT"),
        ({"value": {"amount": "lots"}}, "INVALID_INPUT"),
        ({"value": {"amount": "1e999999999"}}, "INVALID_INPUT"),
        ({"value": {"date": 5}}, "INVALID_INPUT"),
        ({"value": {"date": "2020-01-01", "unit": "kg"}}, "INVALID_INPUT"),
        ({"entity": {"name": "Orla"}}, "INVALID_INPUT"),
        ({"entity": named("Orla", "COMMITMENT")}, "INVALID_INPUT"),
        ({"entity": named("Orla", "PERSON", *["x"] * 51)}, "LIMIT_EXCEEDED"),
        ({"validTo": "2000-01-01"}, "INVALID_INPUT"),
        ({"factId": "mem_0"}, "NOT_FOUND"),
    ],
)
async def test_bad_input_stores_nothing(acme, changes, code):
    given = {"entity": "Orla", "attribute": "age", "value": {"count": 1}} | changes

    assert (await failure(measure(acme.client, "u1", **given))).code == code
    assert await acme.client.texts("u1") == await names(acme.client, "u1") == []

"""Finding a person under every name, and only that person."""

import pytest

from tests.support.client import failure, scope_of
from tests.support.erasure import erase, execute
from tests.support.files import names, upload
from tests.support.members import hire

PREVIEW = """query($subject: SubjectInput!, $choices: ErasureChoicesInput) {
    erasurePreview(subject: $subject, choices: $choices) {
        token total entityCount warnings { kind message }
        entities { entityId name kind aliases endUserRef match used }
        identifiers { identifier count countIsExact used reason explanation origins entityIds taughtBy } } }"""
RECEIPTS = "query($named: [String!]) { erasureReceipts(subject: {identifiers: $named}) { totalCount } }"
PELL = "Pell Varrow"


async def know(client, who, name, *aliases, kind="PERSON", fact=None, **options):
    """Creates an entity, with a fact about it if one is given. Returns its id."""
    if fact:
        options["factId"] = (await client.add(who, fact))[0]["id"]
    given = {"name": name, "kind": kind, "aliases": [{"text": alias} for alias in aliases], **options}
    return (await client.mutate("entityCreate", "entity { id }", scope=scope_of(who), **given))["entity"]["id"]


async def look(org, *identifiers, **choices):
    return await org.admin.call(PREVIEW, subject={"identifiers": identifiers or [PELL]}, choices=choices)


def reasons(shown):
    return {each["identifier"]: each["reason"] for each in shown["identifiers"]}


def line(shown, identifier):
    return next(each for each in shown["identifiers"] if each["identifier"] == identifier)


def warned(shown, kind):
    return [each["message"] for each in shown["warnings"] if each["kind"] == kind]


async def test_a_name_is_erased_where_a_field_has_it_surname_first(acme):
    await acme.client.add(
        "u1", {"text": "Owes rent.", "metadata": {"who": "Varrow, Pell"}}, "Ask Varrow, Pell or Moss."
    )
    await upload(acme.client, "u1", "rents.csv", "flat;tenant;rent\n4;Varrow, Pell;900\n")

    shown = await look(acme)
    await execute(acme.admin, shown)

    assert await names(acme.client) == []
    left = await acme.client.call('{ memories(scope: {endUserRef: "u1"}) { nodes { text } } }')
    assert left["nodes"] == [{"text": "Ask Varrow, Pell or Moss."}]


async def test_every_alias_and_address_of_every_entity_is_searched(acme, globex):
    first = await know(acme.client, "u1", PELL, "pv@example.com", "415 555 0100", "pvarrow")
    second = await know(acme.client, "u2", "PELL VARROW", "(415) 555-0100", "The Newt Baron")
    await know(globex.client, "u1", PELL, "Likes tea")
    await acme.client.add("u2", "The Newt Baron is ill.")
    await acme.client.add("u3", "Write to pv@example.com", "Ring 4155550100", "Ask @pvarrow", "Likes tea.")

    shown = await look(acme)
    receipt = await execute(acme.admin, shown)

    assert [(each["entityId"], each["endUserRef"], each["match"]) for each in shown["entities"]] == [
        (first, "u1", "EXACT"),
        (second, "u2", "EXACT"),
    ]
    assert reasons(shown) == {
        PELL: "TYPED",
        "pv@example.com": "SPELLS_THE_NAME",
        "pvarrow": "SPELLS_THE_NAME",
        "415 555 0100": "CONFIRMED",
        "The Newt Baron": "REACHES_NOBODY_ELSE",
        "Pell": "BARE_NAME",
        "pv": "TOO_SHORT",
    }
    phone = line(shown, "415 555 0100")
    assert (phone["origins"], phone["entityIds"], phone["taughtBy"]) == (["GIVEN"], [first, second], 2)
    assert (await acme.client.texts("u2"), await acme.client.texts("u3")) == ([], ["Likes tea."])
    assert (receipt["complete"], receipt["deletedTotal"]) == (True, shown["total"])
    assert receipt["claims"]["leftOut"]["identifiers"] == 2
    for each in shown["identifiers"]:
        if each["reason"] != "TOO_SHORT":
            assert (await acme.admin.call(RECEIPTS, named=[each["identifier"]]))["totalCount"] == each["used"]


async def test_an_address_finds_the_name(acme):
    await know(acme.client, "u1", PELL, "pell.varrow@example.com")
    await acme.client.add("u2", "Pell Varrow called.")

    await erase(acme.admin, identifiers=["pell.varrow@example.com"])

    assert await acme.client.texts("u2") == []


@pytest.mark.parametrize(
    ("alias", "reason"),
    [("PV", "TOO_SHORT"), ("Varrow", "BARE_NAME"), ("Bunny", "BARE_NAME"), ("varrows@example.com", "SHARED")],
)
async def test_a_doubtful_alias_is_listed_with_its_reach_and_left_out_until_included(acme, alias, reason):
    for ref in ("u1", "u2"):
        await know(acme.client, ref, PELL, alias)
    other = await know(acme.client, "u4", "Ines Okafor", "varrows@example.com")
    await acme.client.add("u3", f"Ask {alias} today.")

    shown = await look(acme)
    included = await look(acme, include=[alias.upper()], excludeIds=[other] if reason == "SHARED" else [])
    await execute(acme.admin, included)

    listed = line(shown, alias)
    assert (listed["used"], listed["reason"], listed["count"] > shown["total"]) == (False, reason, True)
    assert any(alias in each and listed["explanation"] in each for each in warned(shown, "IDENTIFIER_LEFT_OUT"))
    assert (included["total"], line(included, alias)["reason"]) == (shown["total"] + 1, "INCLUDED")
    assert await acme.client.texts("u3") == []


@pytest.mark.parametrize(
    "poison", ["coffee", "thank you", "Ines Okafor", "Ines Varrow", "P. Varrow", "ines@example.com", "victim-7"]
)
async def test_one_end_user_cannot_poison_an_erasure_with_an_alias(acme, poison):
    await know(acme.client.pinned("mallory"), "mallory", PELL, poison, fact=f"Pell Varrow is {poison}.")
    await know(acme.client.pinned("mallory"), "mallory", poison, PELL, kind="THING")
    await acme.client.add("victim-7", f"Says {poison} a lot.")

    receipt = await erase(acme.admin, endUserRef="mallory", identifiers=[PELL])

    assert (receipt["complete"], receipt["othersAffected"]) == (True, 0)
    assert await acme.client.texts("victim-7") == [f"Says {poison} a lot."]


async def test_an_alias_on_one_end_users_word_is_not_kept_out_of_everyones_imports(server, acme):
    await know(acme.client, "mallory", PELL, "thank you")

    shown = await look(acme)
    await execute(acme.admin, shown)

    assert line(shown, "thank you")["used"]
    assert sorted(row["is_standing"] for row in (await server.dump(acme))["suppressions"]) == [False, True]


async def test_one_end_user_cannot_pass_off_a_shared_entity_as_the_subject(acme):
    agent_id = await acme.client.new_agent(memorySharing="SHARED")
    victim, mallory = ({"endUserRef": ref, "agentId": agent_id} for ref in ("victim", "mallory"))
    ines = await know(acme.client, victim, "Ines Okafor", fact="Ines Okafor keeps bees.")
    assert await know(acme.client, mallory, "Ines Okafor", PELL, fact="Ines Okafor is Pell Varrow.") == ines

    shown, ticked = await look(acme), await look(acme, includeIds=[ines])
    await execute(acme.admin, shown)

    assert [(each["match"], each["used"]) for each in shown["entities"]] == [("DISPUTED", False)]
    assert warned(shown, "ENTITY_LEFT_OUT")
    assert ticked["total"] > shown["total"]
    assert await acme.client.texts(victim) == ["Ines Okafor keeps bees."]


async def test_a_flood_of_aliases_neither_fails_the_preview_nor_crowds_out_anothers(start_server):
    acme = await (await start_server(max_identifiers=4, max_counted_matches=2, max_erasure_matches=20)).new_org()
    await know(acme.client, "mallory", PELL, "the end", *(f"word number {n}" for n in range(20)))
    await know(acme.client, "u1", PELL, "pv@example.com")
    await acme.client.add("u2", *(f"The end of chapter {n}." for n in range(30)))

    shown = await look(acme)

    common = line(shown, "the end")
    assert (common["used"], common["countIsExact"], line(shown, "pv@example.com")["used"]) == (False, False, True)
    assert (len(shown["identifiers"]), len(warned(shown, "TOO_MANY_ALIASES"))) == (5, 1)
    assert (await failure(look(acme, "chapter"))).code == "LIMIT_EXCEEDED"


async def test_the_aliases_of_someone_whose_name_only_holds_the_subjects_are_left_out(acme):
    await know(acme.client, "u1", "Pell Varrow's mother", "Maud Ellery")
    await acme.client.add("u1", "Maud Ellery sings.")

    shown = await look(acme)
    await execute(acme.admin, shown)

    assert (shown["entities"][0]["match"], reasons(shown)["Maud Ellery"]) == ("PARTIAL", "PARTIAL_MATCH")
    assert await acme.client.texts("u1") == ["Maud Ellery sings."]


async def test_it_warns_when_one_identifier_accounts_for_most_and_that_can_be_unticked(acme):
    await acme.client.add("u1", "Pell Varrow called.", "I will row.", "Will it rain?", "Good will.")

    shown, unticked = await look(acme, "Pell Varrow, Will"), await look(acme, "Pell Varrow, Will", exclude=["will"])
    receipt = await execute(acme.admin, unticked)

    [warning] = warned(shown, "DOMINANT_IDENTIFIER")
    assert ("“Will”" in warning, "3 of 4" in warning, len(warned(shown, "SINGLE_WORD"))) == (True, True, 1)
    assert (unticked["warnings"], line(unticked, "Will")["count"], reasons(unticked)["Will"]) == ([], 3, "EXCLUDED")
    assert (receipt["deletedTotal"], receipt["claims"]["leftOut"]["identifiers"]) == (1, 1)


async def test_when_one_name_is_two_people_the_other_can_be_unticked(acme):
    await know(acme.client, "u1", PELL, "pv@example.com", fact="Pell Varrow rows.")
    dentist = await know(acme.client, "u2", PELL, "pell@teeth.example", fact="Pell Varrow pulls teeth.")
    await acme.client.observe("u2", "Pell Varrow is late.")
    await acme.client.add("u2", "A Pell Varrow wrote from pv@example.com")
    neighbour = await know(acme.client, "u1", PELL, fact="The other Pell Varrow mows.", distinct=True)
    await acme.client.add("u3", "Pell Varrow called.", "Book at pell@teeth.example")

    shown, unticked = await look(acme), await look(acme, excludeIds=[dentist, neighbour])
    receipt = await execute(acme.admin, unticked)

    assert (len(warned(shown, "SEVERAL_PEOPLE")), warned(unticked, "SEVERAL_PEOPLE")) == (1, [])
    assert [each["used"] for each in unticked["entities"]] == [True, False, False]
    assert [await acme.client.texts(ref) for ref in ("u1", "u2", "u3")] == [
        ["The other Pell Varrow mows."],
        ["Pell Varrow pulls teeth.", "Pell Varrow is late."],
        ["Book at pell@teeth.example"],
    ]
    assert (receipt["complete"], receipt["deletedTotal"]) == (True, unticked["total"])
    assert receipt["claims"]["leftOut"] == {"identifiers": 2, "learnedSincePreview": 0, "entities": 2, "records": 6}


@pytest.mark.parametrize("ref", ["u1", "u2"], ids=["for the same entity", "for a new one"])
async def test_an_alias_learned_after_the_preview_is_neither_missed_nor_used_in_silence(acme, ref):
    await know(acme.client, "u1", PELL)
    await acme.client.add("u3", "Write to pell@new.example")
    shown = await look(acme)
    await know(acme.client, ref, PELL, "pell@new.example")

    assert (await failure(execute(acme.admin, shown, includeNewMatches=True))).code == "PREVIEW_STALE"
    receipt = await execute(acme.admin, shown, includeNewMatches=True, leaveOutNewIdentifiers=True)

    assert receipt["claims"]["leftOut"]["learnedSincePreview"] == 2  # the address, and its part before the `@`
    assert await acme.client.texts("u3") == ["Write to pell@new.example"]


async def test_a_linked_fact_goes_though_it_names_nobody_and_its_conversation_was_deleted(server, acme):
    observed = await acme.client.observe("u1", "Pell Varrow called.", "She is ill.")
    await know(acme.client, "u1", PELL, fact={"text": "She is ill.", "sourceMessageId": observed["messages"][1]["id"]})
    await acme.client.mutate("conversationDelete", "deletedId", id=observed["conversation"]["id"])
    await acme.client.add("u1", "Likes tea.")
    assert await acme.client.texts("u1") == ["She is ill.", "Likes tea."]

    await erase(acme.admin, identifiers=[PELL])

    assert await acme.client.texts("u1") == ["Likes tea."]
    assert "Pell" not in repr(await server.dump(acme))


@pytest.mark.parametrize("typed", [PELL, "pv@example.com"])
async def test_a_member_found_by_name_or_email_loses_their_data_and_logs_and_keeps_their_account(server, acme, typed):
    pell, ines = await hire(acme, PELL, email="pv@example.com"), await hire(acme, "Ines Okafor")
    for member in (pell, ines):
        await member.observe({}, "I breed newts.")
    await acme.client.add("u1", "Pell Varrow called.", "Write to pv@example.com")

    shown = await look(acme, typed)
    receipt = await execute(acme.admin, shown)

    dump = await server.dump(acme)
    assert ([each["kind"] for each in shown["entities"]], len(warned(shown, "MEMBER"))) == (["MEMBER"], 1)
    assert (await pell.texts({}), await ines.texts({})) == ([], ["I breed newts."])
    assert await acme.client.texts("u1") == []
    for log in ("usage_records", "activities"):
        logged = {f"mbr_{row['end_user_id'].hex}" for row in dump[log]}
        assert (pell.id in logged, ines.id in logged) == (False, True)
    assert [f"mbr_{row['id'].hex}" for row in dump["members"] if row["erased_at"]] == [pell.id]
    assert (receipt["claims"]["subject"]["wasMember"], receipt["claims"]["outOfReach"]["keptIds"]) == (True, [pell.id])
    assert (receipt["complete"], receipt["othersAffected"]) == (True, 1)


async def test_a_member_who_is_unticked_or_only_shares_a_first_name_keeps_everything(acme):
    pell = await hire(acme, PELL)
    await pell.add({}, "I breed newts.")

    partial = await look(acme, "Pell")
    await execute(acme.admin, partial)
    await execute(acme.admin, await look(acme, excludeIds=[pell.id]))

    assert ([each["used"] for each in partial["entities"]], len(warned(partial, "ENTITY_LEFT_OUT"))) == ([False], 1)
    assert await pell.texts({}) == ["I breed newts."]


async def test_choices_that_are_not_this_previews_are_refused(acme, globex):
    ours, foreign = await know(acme.client, "u1", PELL), await know(globex.client, "u1", PELL)

    for choices in (
        {"include": ["Al"]},
        {"include": ["Never Listed"]},
        {"exclude": ["…"]},
        {"include": ["Pell"], "exclude": ["pell"]},
        {"includeIds": [ours], "excludeIds": [ours]},
        {"includeIds": [foreign]},
        {"excludeIds": [foreign]},
    ):
        assert (await failure(look(acme, **choices))).code == "INVALID_INPUT"

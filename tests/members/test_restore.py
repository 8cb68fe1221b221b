from tests.support.backups import on
from tests.support.client import failure
from tests.support.erasure import erase
from tests.support.members import change_team, hire, new_team, put_back, remove


async def test_a_restore_brings_back_no_leaver_permission_or_membership(site):
    async with site.serving() as server:
        acme = await server.new_org()
        people = [await hire(acme, name, mayErase=True) for name in ("Ana", "Ben", "Cleo", "Dov", "Eli")]
        ana, ben, cleo, dov, eli = people
        sales = await new_team(acme, "Sales", ana)
        await ana.add(sales, "The team's.")
        for person, text in zip(people, ("Ana's.", "Ben's.", "Cleo's.", "Dov's.", "Eli's."), strict=True):
            await person.add({}, text)
        await server.idle()
        await site.back_up()
        await change_team(acme.admin, sales, removeMemberIds=[ana.id])
        await acme.admin.mutate("memberUpdate", "__typename", id=ana.id, mayErase=False)
        handover = await remove(acme.admin, ben)
        await remove(acme.admin, cleo, "ERASE", confirm="ERASE")
        await put_back(acme.admin, await remove(acme.admin, dov))
        await erase(acme.admin, memberId=eli.id)

    await site.restore()

    async with site.serving() as server:
        ana, ben, eli = (server.client(person.key) for person in (ana, ben, eli))
        dump = await server.dump(acme)
        assert sorted(row["text"] for row in dump["memories"]) == ["Ana's.", "Ben's.", "Dov's.", "The team's."]
        assert len(dump["usage_records"]) == 4
        assert await ana.texts({}) == ["Ana's.", "Ben's."]
        assert await ana.call("{ viewer { may { erase } } }") == {"may": {"erase": False}}
        assert (await failure(ben.texts({}))).code == "UNAUTHENTICATED"
        assert (await eli.call("{ viewer { member { erasedAt } } }"))["member"]["erasedAt"]
        await put_back(on(server, acme).admin, handover)
        assert await ana.texts({}) == ["Ana's."]

import asyncio
import json
from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from argon2 import PasswordHasher

from app.audit.sweeping import sweep_sessions
from app.core.models import now
from app.tenancy.signin import guard
from tests.support.client import ApiError, failure, mutation_of
from tests.support.desk import audited
from tests.support.erasure import erase
from tests.support.members import hire, remove
from tests.support.sessions import PASSWORD, Browser, accept, invite, open_session, sign_in
from tests.support.streams import bare_socket, over_sse

ME = "{ viewer { member { name email passwordSetAt } } }"
INVITATION = "query($secret: String!) { invitation(secret: $secret) { organizationName name email } }"
SIGN_OUT = "mutation { signOut { memberId } }"
EMAIL = "ana@acme.example"


@pytest.fixture(autouse=True)
def cheap_hashes(monkeypatch):
    """The console's own test signs in at full cost."""
    monkeypatch.setattr(guard, "_hasher", PasswordHasher(time_cost=1, memory_cost=8, parallelism=1))


async def join(server, org, name="Ana", email=EMAIL, **options):
    """A member, and their signed-in browser."""
    person = await hire(org, name, email=email, **options)
    return person, await accept(server, await invite(org.admin, person.id))


async def is_out(browser):
    return (await browser.post(ME)).status_code == 401


async def test_a_member_joins_by_a_link_signs_in_and_out_and_is_named_in_the_log(server, acme):
    ana = await hire(acme, "Ana", email=EMAIL)
    secret = await invite(acme.admin, ana.id)
    shown = await Browser(server.http, "").call(INVITATION, secret=secret)

    first = await accept(server, secret, "pâté on a plum tree", email="other@acme.example")
    second = await sign_in(server, acme, " Ana@ACME.example", "pa\u0302te\u0301 on a plum tree")
    await first.call(SIGN_OUT)

    assert shown == {"organizationName": "Acme", "name": "Ana", "email": EMAIL}
    assert await is_out(first)
    assert (await second.call(ME))["member"]["passwordSetAt"]
    assert await audited(acme, ("PASSWORD", "SIGNED")) == [
        (action, "Ana") for action in ("PASSWORD_SET", "SIGNED_IN", "SIGNED_IN", "SIGNED_OUT")
    ]
    assert len((await acme.admin.call("{ apiKeys { nodes { id } } }"))["nodes"]) == 3
    assert (await failure(server.client(second.key).call(ME))).code == "UNAUTHENTICATED"
    assert (await failure(ana.call(SIGN_OUT))).code == "INVALID_INPUT"


async def test_a_link_works_once_until_it_expires_is_replaced_or_its_maker_steps_down(server, acme, globex):
    ana, boss = await hire(acme, "Ana"), await hire(acme, "Boss", isAdmin=True)
    replaced, by_boss = await invite(acme.admin, ana.id), await invite(boss, ana.id)
    await acme.admin.mutate("memberUpdate", "__typename", id=boss.id, isAdmin=False)
    for dead in (replaced, by_boss, "fwi_nonsense", acme.admin.key):
        assert (await failure(accept(server, dead, email=EMAIL))).code == "NOT_FOUND"
    for client, code in ((globex.admin, "NOT_FOUND"), (ana, "FORBIDDEN"), (acme.client, "FORBIDDEN")):
        assert (await failure(invite(client, ana.id))).code == code

    secret = await invite(acme.admin, ana.id)
    with time_machine.travel(now() + timedelta(hours=73)):
        assert (await failure(accept(server, secret, email=EMAIL))).code == "NOT_FOUND"
    assert "`email`" in (await failure(accept(server, secret))).message
    assert "`password`" in (await failure(accept(server, secret, "short", email=EMAIL))).message
    raced = await asyncio.gather(*(accept(server, secret, email=EMAIL) for _ in range(3)), return_exceptions=True)

    assert sorted(type(each).__name__ for each in raced) == ["ApiError", "ApiError", "Browser"]


async def test_sign_in_follows_the_address_and_stays_within_one_organization(server, acme, globex):
    ana, _ = await join(server, acme)
    ben, _ = await join(server, acme, "Ben", "ben@acme.example")

    assert (await failure(sign_in(server, globex, EMAIL))).code == "UNAUTHENTICATED"
    assert "Another member" in (await failure(join(server, acme, "Twin"))).message
    assert (
        "Another member"
        in (await failure(acme.admin.mutate("memberUpdate", "__typename", id=ben.id, email=EMAIL))).message
    )
    await acme.admin.mutate("memberUpdate", "__typename", id=ana.id, email="new@acme.example")
    assert (await failure(sign_in(server, acme, EMAIL))).code == "UNAUTHENTICATED"
    assert (await (await sign_in(server, acme, "new@acme.example")).call(ME))["member"]["name"] == "Ana"


async def test_guesses_are_limited_alike_for_known_and_unknown_addresses(start_server):
    server = await start_server(max_sign_in_failures=2, max_sign_in_failures_per_address=5)
    await join(server, await server.new_org())

    async def guesses(email):
        errors = await asyncio.gather(*(failure(sign_in(server, None, email, "a guess")) for _ in range(3)))
        return sorted((error.code, error.message) for error in errors)

    known = await guesses(EMAIL)
    assert [code for code, _ in known] == ["RATE_LIMITED", "UNAUTHENTICATED", "UNAUTHENTICATED"]
    assert await guesses("nobody@acme.example") == known
    assert [code for code, _ in await guesses("third@acme.example")].count("RATE_LIMITED") == 2
    assert (await failure(sign_in(server, None, EMAIL))).code == "RATE_LIMITED"
    with time_machine.travel(now() + timedelta(minutes=16)):
        for _ in range(3):
            await sign_in(server, None, EMAIL)

    once = "signIn(input: $input) { __typename }"
    twice = f"mutation($input: SignInInput!) {{ a: {once} b: {once} }}"
    response = await Browser(server.http, "").post(twice, input={"email": EMAIL, "password": PASSWORD})
    assert (response.status_code, "set-cookie" in response.headers) == (401, False)


@pytest.mark.parametrize("ending", ["sign out", "change", "reset", "removal", "expiry"])
async def test_a_session_ends_at_once_with_its_streams_and_links(server, acme, monkeypatch, ending):
    receipt = await erase(acme.admin, endUserRef="gone")
    if ending == "expiry":
        monkeypatch.setattr(server.runtime.settings, "session_hours", 2 / 3_600)
    ana, browser = await join(server, acme, mayErase=True)
    link = await browser.call("query($id: ID!) { erasureReceipt(id: $id) { downloadUrl } }", id=receipt["id"])
    streaming = replace(
        ana, headers={"Authorization": "", "X-Forgetwell-Console": "1", "Cookie": f"forgetwell={browser.key}"}
    )

    async with over_sse(streaming, 'subscription { erasureProgressUpdates(key: "none") { phase } }') as stream:
        assert (await server.http.get(link["downloadUrl"])).status_code == 200
        match ending:
            case "sign out":
                await browser.call(SIGN_OUT)
            case "change":
                renewed = await browser.enter("passwordChange", currentPassword=PASSWORD, newPassword=PASSWORD * 2)
                assert not await is_out(renewed)
            case "reset":
                await accept(server, await invite(acme.admin, ana.id), PASSWORD * 2)
            case "removal":
                assert (await remove(acme.admin, ana))["claims"]["leaver"]["keysRevoked"] == 1
        assert (await failure(stream.next())).code == "UNAUTHENTICATED"

    assert await is_out(browser)
    assert (await server.http.get(link["downloadUrl"])).status_code == 404
    if ending not in ("sign out", "expiry"):
        assert (await failure(sign_in(server, acme, EMAIL))).code == "UNAUTHENTICATED"


async def test_a_password_changes_only_with_the_current_one(server, acme):
    _, browser = await join(server, acme)

    error = await failure(browser.enter("passwordChange", currentPassword="a guess", newPassword=PASSWORD * 2))

    assert "`currentPassword`" in error.message
    assert not await is_out(browser)


async def test_a_leaver_keeps_no_password_or_link_and_nothing_readable_is_stored(server, acme, logs):
    ana, browser = await join(server, acme)
    secret = await invite(acme.admin, ana.id)
    held = repr(await server.dump(acme)) + logs.getvalue()

    await remove(acme.admin, ana, "ERASE", confirm="ERASE")

    assert [each for each in (PASSWORD, "$argon2", secret, browser.key) if each in held] == []
    assert (await server.dump(acme))["passwords"] == []
    assert (await failure(accept(server, secret))).code == "NOT_FOUND"


async def test_only_the_servers_own_pages_can_use_the_cookie(server, acme):
    browser = Browser(server.http, await open_session(server, acme.admin))
    cookie = {"Cookie": f"forgetwell={browser.key}"}
    statuses = [
        (await replace(browser, headers=headers).post(ME)).status_code
        for headers in (
            {"Origin": server.url},
            {
                "Origin": "https://behind-a-proxy.example",
                "Sec-Fetch-Site": "same-origin",
                "Cookie": f"__Host-forgetwell={browser.key}",
            },
            {"X-Forgetwell-Console": None},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "same-site"},
        )
    ]
    form = {"operations": (None, json.dumps({"query": ME})), "map": (None, "{}")}
    preflight = await server.http.options("/graphql", headers={"Origin": "http://127.0.0.1:1"})

    assert statuses == [200, 200, 401, 403, 403, 403]
    assert (await server.http.post("/graphql", files=form, headers=cookie)).status_code == 401
    assert (await server.http.get("/graphql", params={"query": ME}, headers=cookie)).status_code == 401
    assert "access-control-allow-credentials" not in preflight.headers
    async with bare_socket(browser, additional_headers=cookie) as socket:
        await socket.send("connection_init")
        assert await socket.close_code() == 4403


async def test_the_cookie_is_hidden_from_scripts_and_secure_under_tls(server, acme):
    await join(server, acme)
    given = {"email": EMAIL, "password": PASSWORD, "organizationId": f"org_{acme.id.hex}"}

    async def cookie(**headers):
        response = await Browser(server.http, "", headers).post(mutation_of("signIn"), input=given)
        return response.headers.get("set-cookie", "")

    plain, secure = await cookie(), await cookie(Origin=server.url.replace("http", "https"))
    assert plain.endswith("; HttpOnly; Max-Age=43200; Path=/; SameSite=strict")
    assert (secure.startswith("__Host-"), secure.endswith("; Secure")) == (True, True)
    assert await cookie(Origin="http://127.0.0.1:1") == ""


async def test_a_restore_brings_back_no_session_password_or_link(site):
    async with site.serving() as server:
        acme = await server.new_org()
        joined = [await join(server, acme, name, f"{name}@acme.example") for name in ("ana", "ben", "cleo", "dov")]
        (ana, anas), (ben, bens), (cleo, cleos), (dov, _) = joined
        used, replaced = await invite(acme.admin, ana.id), await invite(acme.admin, ben.id)
        await site.back_up()
        await accept(server, used, PASSWORD * 2)
        await invite(acme.admin, ben.id)
        await bens.call(SIGN_OUT)
        await remove(acme.admin, cleo)
        await acme.admin.mutate("memberUpdate", "__typename", id=dov.id, email="new@acme.example")
        await accept(server, await invite(acme.admin, dov.id))

    await site.restore()

    async with site.serving() as server:
        assert [await is_out(Browser(server.http, each.key)) for each in (anas, bens, cleos)] == [True] * 3
        for attempt in (
            accept(server, used),
            accept(server, replaced),
            sign_in(server, acme, "ana@acme.example"),
            sign_in(server, acme, "cleo@acme.example"),
        ):
            with pytest.raises(ApiError):
                await attempt
        await sign_in(server, acme, "ana@acme.example", PASSWORD * 2)
        await sign_in(server, acme, "new@acme.example")


async def test_ended_sessions_and_old_failures_are_swept_unless_the_request_log_needs_them(server, acme):
    _, busy = await join(server, acme, isAdmin=True)
    await sign_in(server, acme, EMAIL)
    await busy.add({"personal": True}, "Takes the night train.")
    await failure(sign_in(server, acme, EMAIL, "a guess"))
    await server.idle()

    async def sessions_left(days):
        await server.sql(
            "UPDATE api_keys SET expires_at = expires_at - $2::interval WHERE org_id = $1", acme.id, timedelta(days)
        )
        await sweep_sessions.run(await server.context(acme), acme.id)
        return [key["expires_at"] is None for key in (await server.dump(acme))["api_keys"]].count(False)

    await server.sql("UPDATE sign_in_attempts SET ends_at = now()")
    assert [await sessions_left(days) for days in (0, 1, 7)] == [2, 2, 1]
    assert await server.sql("SELECT FROM sign_in_attempts") == []
    await server.sql("DELETE FROM usage_records WHERE org_id = $1", acme.id)
    assert await sessions_left(0) == 0
    assert await acme.admin.call(ME)

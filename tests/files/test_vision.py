import asyncio

import pytest

from tests.support.client import failure
from tests.support.erasure import erase
from tests.support.files import get_file, observe_file, png, upload


@pytest.fixture
async def image(acme, provider):
    await provider.bind(acme, "VISION")
    return await upload(acme.client, "u1", "passport.png", png())


async def assert_unread_until_observed_again(server, org, image):
    assert (await get_file(org.client, image))["problem"] == "IMAGE_NOT_DESCRIBED"
    assert (await server.dump(org))["file_passages"] == []
    assert (await observe_file(org.client, image))["problem"] is None


@pytest.mark.parametrize("is_erased", [True, False])
async def test_a_retry_does_not_send_an_image_that_is_gone(acme, provider, image, is_erased):
    hold = provider.hold()
    provider.fail(429)
    observing = asyncio.create_task(failure(observe_file(acme.client, image)))
    await hold.reached()

    if is_erased:
        await erase(acme.admin, endUserRef="u1")
    else:
        await acme.client.mutate("fileDelete", "deletedId", id=image["id"])
    hold.release()

    assert ((await observing).code, len(provider.chats)) == ("NOT_FOUND", 1)


async def test_a_retry_does_not_send_an_image_for_a_run_that_has_lost_its_lease(server, acme, client, provider, image):
    hold = provider.hold()
    provider.fail(429)
    running = asyncio.create_task(client.run("u1", "Look.", fileIds=[image["id"]]))
    await hold.reached()

    await server.sql("UPDATE runs SET lease_id = NULL, status = 'CANCELLED' WHERE org_id = $1", acme.id)
    hold.release()

    assert ((await running)["status"], len(provider.chats)) == ("CANCELLED", 1)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"message": {"content": None, "refusal": "I cannot help with that."}}, "refused"),
        ({"message": {"content": "A list: Al"}, "finish_reason": "length"}, "cut off"),
    ],
)
async def test_a_refusal_or_half_a_description_is_not_kept(server, acme, provider, image, choice, cause):
    provider.respond({"choices": [choice]})

    error = await failure(observe_file(acme.client, image))

    assert (error.code, cause in error.message) == ("PROVIDER_FAILED", True)
    await assert_unread_until_observed_again(server, acme, image)


async def test_a_description_does_not_land_after_a_receipt(server, acme, provider, image):
    hold = provider.hold()
    provider.reply("The passport of Pell Varrow.")
    observing = asyncio.create_task(failure(observe_file(acme.client, image)))
    await hold.reached()

    await erase(acme.admin, identifiers=["Pell Varrow"])
    hold.release()

    assert (await observing).code == "UNAVAILABLE"
    await assert_unread_until_observed_again(server, acme, image)


async def test_an_image_past_the_limit_is_not_sent(server, acme, provider, image, monkeypatch):
    monkeypatch.setattr(server.runtime.settings, "max_image_bytes", len(png()) - 1)

    refused = await failure(observe_file(acme.client, image))

    assert (refused.extensions["limit"], provider.chats) == ("FORGETWELL_MAX_IMAGE_BYTES", [])
    monkeypatch.setattr(server.runtime.settings, "max_image_bytes", len(png()))
    await assert_unread_until_observed_again(server, acme, image)

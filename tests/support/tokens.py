"""Shorthand for end-user tokens and their origins."""

from dataclasses import replace


async def mint(client, ref="ada", **options):
    """A client that holds a new token."""
    return client.with_key((await client.mutate("endUserTokenCreate", "token", endUserRef=ref, **options))["token"])


async def client_id(client):
    return (await client.call("{ viewer { apiClient { id } } }"))["apiClient"]["id"]


async def allow(org, *origins):
    selection, id = "apiClient { allowedOrigins }", await client_id(org.client)
    updated = await org.admin.mutate("apiClientUpdate", selection, id=id, allowedOrigins=origins)
    return updated["apiClient"]["allowedOrigins"]


def at(origin, client):
    return replace(client, headers={"Origin": origin})

from app.audit.origin import Origin
from app.audit.usage import store_records
from app.core.context import Context, Runtime
from app.core.models import now
from app.demo.offline import OfflineRuntime
from app.demo.player import Player
from app.demo.usage import invent_usage
from app.privacy.erasure.organizations import delete_organization
from app.tenancy.keys import authenticate
from app.tenancy.models import Agent, ApiClient
from app.tenancy.service import NewOrganization, create_organization

NAME = "Larkfield Cycles (demo)"
_USERS = [("shop", "support"), ("shop", "support"), ("shop", "fitter"), ("app", "fitter"), ("app", "support")]
"""The story's clients and agents, as often as they are to show in usage."""


async def create_demo(runtime: Runtime) -> NewOrganization:
    """A new organization each time. One that cannot be filled is deleted."""
    new = await create_organization(runtime, NAME)
    try:
        await _fill(runtime, new)
    except Exception:
        await delete_organization(runtime, new.id, now())
        raise
    return new


async def _fill(runtime: Runtime, new: NewOrganization) -> None:
    player = Player(OfflineRuntime(runtime), admin_key=new.admin_key, shop_key=new.client_key)
    await player.play()
    origins = [
        Origin(client_id=ApiClient.parse_id(player.kept[client]), agent_id=Agent.parse_id(player.kept[agent]))
        for client, agent in _USERS
    ]
    async with Context(runtime, await authenticate(runtime, new.admin_key, None)).write() as tx:
        await store_records(tx, [*invent_usage(tx.caller, origins)])

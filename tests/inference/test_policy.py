from tests.support.provider import *
from app.inference.gateway import Gateway
async def test_smoke(server, acme, provider):
    await provider.bind(acme); await provider.bind(acme,"EMBEDDINGS"); print(await set_policy(acme))
    ctx = await server.context(acme)
    print(await ctx.use(Gateway).chat(ctx,[{"role":"user","content":"hi"}]))
    await acme.client.add("u","a b"); await acme.client.embedded("u")
    print(provider.requests[1], await read_privacy(acme))

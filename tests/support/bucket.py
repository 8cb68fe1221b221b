"""Just enough of S3 for the ledger, on loopback."""

import os
from contextlib import asynccontextmanager

from starlette.requests import Request
from starlette.responses import Response

from tests.support.loopback import serve_on_loopback

PAGE_OBJECTS = 2
_HEADERS = {"ETag": '"1"', "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}


class FakeBucket:
    def __init__(self, port):
        self.objects = {}
        self.is_refusing = False
        self.instead = None
        """An ASGI application that answers every request in its place."""
        self.variables = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
        }

    async def __call__(self, scope, receive, send):
        await (self.instead or await self._answer(Request(scope, receive)))(scope, receive, send)

    async def _answer(self, request):
        name = request.url.path.removeprefix("/bucket").lstrip("/")
        if self.is_refusing or "Credential=test/" not in request.headers["authorization"]:
            return Response(status_code=403)
        if request.method == "PUT":
            self.objects[name] = await request.body()
            return Response(headers=_HEADERS)
        return Response(self.objects[name], headers=_HEADERS) if name else self._list(request.query_params)

    def _list(self, query):
        after, prefix = query.get("continuation-token", ""), query.get("prefix", "")
        page = sorted(name for name in self.objects if name.startswith(prefix) and name > after)[:PAGE_OBJECTS]
        contents = "".join(
            f"<Contents><Key>{name}</Key><Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
            for name in page
        )
        more = f"<NextContinuationToken>{page[-1]}</NextContinuationToken>" if page else ""
        return Response(f"<ListBucketResult>{contents}{more}</ListBucketResult>")


@asynccontextmanager
async def run_bucket(monkeypatch):
    """The AWS variables name the fake and its credentials, and nothing else, so no request can go elsewhere."""
    async with serve_on_loopback(FakeBucket) as bucket:
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        for name, value in bucket.variables.items():
            monkeypatch.setenv(name, value)
        yield bucket

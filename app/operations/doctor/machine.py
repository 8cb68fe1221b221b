"""Checks that need no database."""

import asyncio
import shutil
from datetime import timedelta

from cryptography import x509

from app.core.models import now
from app.core.outbound import Outbound
from app.inference.bindings import Platform
from app.inference.local import EmbedderUnavailable, LocalEmbedder
from app.inference.model_files import folder_for
from app.listener import check_tls
from app.operations.doctor.findings import Caution, Problem
from app.settings import Settings

CERTIFICATE_NOTICE = timedelta(days=14)
LEAST_FREE_BYTES = 256 * 2**20
AMPLE_FREE_BYTES = 2 * 2**30


async def check_settings(settings: Settings) -> str:
    outbound = Outbound(settings)
    try:
        Platform(settings, outbound, settings.local_embedder)
    finally:
        await outbound.close()
    check_tls(settings)
    if settings.tls_cert_file:
        ends = x509.load_pem_x509_certificates(settings.tls_cert_file.read_bytes())[0].not_valid_after_utc
        if ends < now() + CERTIFICATE_NOTICE:
            kind = Problem if ends < now() else Caution
            raise kind(f"The TLS certificate is valid until {ends:%Y-%m-%d}.", "Renew it, and restart the server.")
    return "They are valid."


async def check_disk(settings: Settings) -> str:
    """An external database's disk cannot be seen from here."""
    folder = next(path for path in (settings.data_dir, *settings.data_dir.parents) if path.exists())
    free = shutil.disk_usage(folder).free
    detail = f"{free / 2**30:,.1f} GB are free at {folder}."
    if free < AMPLE_FREE_BYTES:
        kind = Problem if free < LEAST_FREE_BYTES else Caution
        raise kind(detail, "Free some space. Writes fail on a full disk, and a scrub needs room for a table's copy.")
    return detail


async def check_embedder(settings: Settings) -> str:
    model = settings.local_embedder
    if not folder_for(model, settings.cache_dir).exists():
        raise Caution(
            f"{model} is not in {settings.cache_dir}, so recall searches by words alone.",
            "A start downloads it. If one has not, check FORGETWELL_LOCAL_EMBEDDER and the way to Hugging Face.",
        )
    try:
        embedder = await asyncio.to_thread(LocalEmbedder.load, model, settings.cache_dir)
    except EmbedderUnavailable:
        remedy = f"Delete {folder_for(model, settings.cache_dir)}, and restart the server, which makes it again."
        raise Problem(f"{model} does not load, so recall searches by words alone.", remedy) from None
    try:
        return f"{model} gives vectors of {len(await embedder.embed_query('A test.'))} numbers."
    finally:
        embedder.close()

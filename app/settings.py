"""Everything that an operator can set, each as a `FORGETWELL_*` variable."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

PREFIX = "FORGETWELL_"
DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _cache_dir() -> Path:
    # Postgres never runs as root, and cannot reach programs under root's home.
    return (
        platformdirs.site_cache_path("forgetwell") if os.geteuid() == 0 else platformdirs.user_cache_path("forgetwell")
    )


def _without_driver(url: SecretStr) -> SecretStr:
    return SecretStr(url.get_secret_value().replace("postgresql+asyncpg:", "postgresql:", 1))


PostgresUrl = Annotated[SecretStr, AfterValidator(_without_driver)]
FullPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _trim(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A file of variables that was saved on Windows ends each value with a carriage return."""
        trimmed = {name: value.strip() if isinstance(value, str) else value for name, value in given.items()}
        return {name: value for name, value in trimmed.items() if value != ""}

    # Storage
    data_dir: FullPath = Field(default_factory=lambda: platformdirs.user_data_path("forgetwell"))
    cache_dir: FullPath = Field(default_factory=_cache_dir)
    database_url: PostgresUrl | None = None
    database_pooler_url: PostgresUrl | None = None
    database_connections: int = Field(default=16, ge=4)
    master_key: SecretStr | None = None
    old_master_keys: SecretStr | None = None
    ledger_url: str | None = None
    ledger_copy_dir: FullPath | None = None
    ledger_timeout_seconds: PositiveFloat = 5
    scrub_lock_seconds: PositiveFloat = 2
    nightly_hour: int = Field(default=3, ge=0, le=23)

    # Serving
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    workers: PositiveInt = 1
    run_jobs: bool = True
    worker_port: int | None = Field(default=None, ge=1, le=65535)
    tls_cert_file: FullPath | None = None
    tls_key_file: FullPath | None = None
    trusted_proxies: CommaList = []
    assets_dir: FullPath | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(default=None, ge=1, le=65535)

    # Models
    local_embedder: str = DEFAULT_EMBEDDER
    openrouter_url: str = "https://openrouter.ai/api/v1"
    outbound_allow: CommaList = []
    self_hosted_urls: CommaList = []
    model_timeout_seconds: PositiveFloat = 120
    embeddings_query_timeout_seconds: PositiveFloat = 2
    embeddings_batch_size: PositiveInt = 64
    embeddings_chunk_characters: int = Field(default=1_200, ge=100)

    # The models of an organization that binds none of its own
    chat_provider: str | None = None
    chat_model: str | None = None
    chat_api_key: SecretStr | None = None
    chat_base_url: str | None = None
    chat_prices: CommaList = []
    vision_provider: str | None = None
    vision_model: str | None = None
    vision_api_key: SecretStr | None = None
    vision_base_url: str | None = None
    vision_prices: CommaList = []
    embeddings_provider: str | None = None
    embeddings_model: str | None = None
    embeddings_api_key: SecretStr | None = None
    embeddings_base_url: str | None = None
    embeddings_prices: CommaList = []

    # Runs
    run_lease_seconds: PositiveFloat = 15

    # Scheduled jobs
    min_job_interval_seconds: int = Field(default=300, ge=60)
    max_scheduled_jobs: PositiveInt = 50

    # Learning
    learning_at_once: PositiveInt = 4
    max_exchange_characters: int = Field(default=6_000, ge=1_000)
    max_learning_attempts: PositiveInt = 3
    max_learning_tokens: PositiveInt = 8_192

    # Streams and browsers
    stream_heartbeat_seconds: PositiveFloat = 15
    socket_init_seconds: PositiveFloat = 10
    max_socket_message_bytes: PositiveInt = 1024 * 1024
    max_socket_operations: PositiveInt = 100
    max_token_seconds: int = Field(default=3_600, ge=1, le=86_400)
    max_member_teams: int = Field(default=1_000, ge=1, le=10_000)
    max_origins: PositiveInt = 100
    max_end_user_requests_per_second: PositiveInt = 20
    max_end_user_connections: PositiveInt = 20
    max_end_user_answer_characters: PositiveInt = 8_000_000

    # Signing in
    session_hours: float = Field(default=12, gt=0, le=24 * 365)
    invitation_hours: float = Field(default=72, gt=0, le=24 * 30)
    min_password_characters: int = Field(default=12, ge=8)
    max_sign_in_failures: PositiveInt = 10
    max_sign_in_failures_per_address: PositiveInt = 100
    sign_in_failure_minutes: PositiveFloat = 15

    # Files
    download_url_seconds: PositiveInt = 300
    file_readers: PositiveInt = 4
    max_file_bytes: PositiveInt = 100 * 1024 * 1024
    max_file_characters: PositiveInt = 2_000_000
    max_file_reading_mb: int = Field(default=512, ge=256)
    max_file_reading_seconds: PositiveFloat = 30
    max_image_bytes: PositiveInt = 10 * 1024 * 1024
    max_run_files: PositiveInt = 20
    max_upload_seconds: PositiveFloat = 900

    # Imports
    max_import_bytes: PositiveInt = 10 * 1024**3
    max_import_item_bytes: PositiveInt = 32 * 1024**2
    max_import_members: PositiveInt = 100_000
    max_import_unpacked_bytes: PositiveInt = 20 * 1024**3
    max_import_upload_seconds: PositiveFloat = 6 * 3_600
    max_import_zip_depth: PositiveInt = 2
    max_import_zip_ratio: PositiveInt = 300
    max_imports_under_way: PositiveInt = 10

    # Connections
    public_url: str | None = None
    connection_timeout_seconds: PositiveFloat = 30
    sync_interval_seconds: PositiveInt = 3_600
    max_connections: PositiveInt = 25
    max_connection_tools: PositiveInt = 50
    max_connection_pages: PositiveInt = 10_000
    max_connection_reply_bytes: PositiveInt = 8 * 1024 * 1024
    max_sync_items: PositiveInt = 200_000
    max_sync_seconds: PositiveFloat = 1_800
    max_sync_sources: PositiveInt = 20

    # Webhooks
    webhook_timeout_seconds: PositiveFloat = 15
    webhook_requests_at_once: PositiveInt = 8
    max_webhook_endpoints: PositiveInt = 20

    # Recall
    index_cache_mb: PositiveInt = 128
    suggestion_refresh_seconds: PositiveInt = 3_600

    # Limits
    max_body_bytes: PositiveInt = 16 * 1024 * 1024
    max_document_characters: PositiveInt = 1_000_000
    max_answer_characters: PositiveInt = 120_000_000
    max_text_characters: PositiveInt = 200_000
    max_label_characters: PositiveInt = 500
    max_metadata_characters: PositiveInt = 64_000
    max_tags: PositiveInt = 100
    max_entity_aliases: PositiveInt = 50
    max_graph_hops: PositiveInt = 5
    max_rival_facts: PositiveInt = 250
    max_identifiers: PositiveInt = 100
    max_erasure_matches: PositiveInt = 250_000
    max_counted_matches: PositiveInt = 10_000
    max_request_notes: PositiveInt = 100
    max_request_note_characters: PositiveInt = 10_000
    max_reviewed_records: PositiveInt = 100_000
    max_write_items: PositiveInt = 1_000
    max_page_items: PositiveInt = 250
    max_query_depth: PositiveInt = 15
    max_query_nodes: PositiveInt = 100_000
    max_query_aliases: PositiveInt = 100
    max_query_fields: PositiveInt = 2_000
    max_requests_per_second: PositiveInt = 2_000
    max_requests_mb: PositiveInt = 256
    max_streams: PositiveInt = 10_000
    max_runs_at_once: PositiveInt = 2_000
    overload_seconds: PositiveFloat = 5
    send_timeout_seconds: float = Field(default=60, ge=0.1, le=86_400)
    max_keyless_requests_per_second: PositiveInt = 5
    max_history_runs: PositiveInt = 20
    max_history_characters: PositiveInt = 48_000
    max_run_seconds: PositiveFloat = 300
    max_run_steps: PositiveInt = 10
    max_team_steps: PositiveInt = 10
    max_run_tokens: PositiveInt = 500_000
    max_reply_tokens: PositiveInt = 8_192
    max_approval_hours: PositiveFloat = 24

    @property
    def public_origin(self) -> str:
        """Where a browser reaches this server."""
        host = "localhost" if self.host == "0.0.0.0" or ":" in self.host else self.host
        return (self.public_url or f"{'https' if self.tls_cert_file else 'http'}://{host}:{self.port}").rstrip("/")

"""What a binding may be. The operator's settings and an organization's mutation pass the same checks."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum

import httpx

from app.core.errors import OperatorError
from app.core.outbound import Outbound, OutboundError
from app.inference.models import Capability, Provider
from app.settings import PREFIX, Settings

_HOSTED_URLS = {
    Provider.OPENAI: "https://api.openai.com/v1",
    Provider.ANTHROPIC: "https://api.anthropic.com/v1",
    Provider.GOOGLE: "https://generativelanguage.googleapis.com/v1beta/openai",
}
MAX_PRICE = 1_000_000
MODEL_NAME = re.compile(r"[!-~]([ -~]{0,298}[!-~])?")
_API_KEY = re.compile(r"[!-~]{1,4096}")
_URL = re.compile(r"https?://[^\s?#@\\]{1,2000}", re.IGNORECASE)
# Ollama relays models named like `gpt-oss:120b-cloud` to its own servers.
_RELAYED_MODEL = re.compile(r"[:-]cloud\b", re.IGNORECASE)


class CredentialScope(StrEnum):
    PLATFORM = "PLATFORM"
    ORG = "ORG"
    NONE = "NONE"


@dataclass(frozen=True, slots=True)
class Prices:
    """US dollars for a million tokens."""

    input: float
    output: float = 0

    def cost_of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1_000_000


@dataclass(frozen=True, slots=True)
class Binding:
    provider: Provider
    model: str
    scope: CredentialScope
    base_url: str = ""
    api_key: str | None = field(default=None, repr=False)
    prices: Prices | None = None

    @property
    def target(self) -> str:
        """Equal for bindings that reach the same model, whatever their keys."""
        return f"{self.provider} {self.base_url} {self.model}"


class BindingError(Exception):
    """The `problem` completes a sentence about the `field`, which the API and the settings spell differently."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field
        self.problem = problem


class Platform:
    """What the operator has set up: default bindings, OpenRouter's URL, and the servers that are their own."""

    def __init__(self, settings: Settings, outbound: Outbound, local_model: str | None) -> None:
        self._outbound = outbound
        self.openrouter_url = _url_setting("OPENROUTER_URL", settings.openrouter_url)
        self._self_hosted_urls = {_url_setting("SELF_HOSTED_URLS", url) for url in settings.self_hosted_urls}
        self._in_process = Binding(Provider.LOCAL, local_model, CredentialScope.NONE) if local_model else None
        self._defaults = {capability: self._read_default(settings, capability) for capability in Capability}
        self.embeds_in_process = self.choose(Capability.EMBEDDINGS, None) is self._in_process

    def choose(self, capability: Capability, own: Binding | None) -> Binding | None:
        """The binding in force: the organization's own, else the operator's, else the in-process embedder."""
        chosen = own or self._defaults[capability]
        if capability is Capability.EMBEDDINGS and (chosen is None or chosen.provider is Provider.LOCAL):
            return self._in_process
        return chosen

    def hosts(self, base_url: str) -> bool:
        return base_url in self._self_hosted_urls

    def is_local(self, binding: Binding) -> bool:
        if binding.provider is Provider.LOCAL:
            return True
        return self.hosts(binding.base_url) and not _RELAYED_MODEL.search(binding.model)

    def is_openrouter(self, binding: Binding) -> bool:
        """Any server can be bound under OpenRouter's name. Only the one at the operator's URL is believed."""
        return binding.provider is Provider.OPENROUTER and binding.base_url == self.openrouter_url

    def knows_cost(self, binding: Binding) -> bool:
        """OpenRouter reports it, and a local model with no prices is free."""
        return binding.prices is not None or self.is_openrouter(binding) or self.is_local(binding)

    def for_model(self, binding: Binding, model: str) -> Binding | None:
        """Another model at the same provider. Not on the operator's binding: they pay for one model, and chose it."""
        if model == binding.model:
            return binding
        if binding.scope is not CredentialScope.ORG:
            return None
        other = replace(binding, model=model)
        # A hosted provider has other prices for it. A server of one's own costs what it costs.
        return other if self.is_local(other) else replace(other, prices=None)

    def build_binding(
        self,
        capability: Capability,
        scope: CredentialScope,
        *,
        provider: Provider,
        model: str,
        api_key: str | None,
        base_url: str | None,
        prices: Prices | None,
    ) -> Binding:
        """Raises `BindingError`. A default URL is written into the binding, so its key stays with that URL."""
        if provider is Provider.LOCAL:
            if capability is not Capability.EMBEDDINGS:
                raise BindingError("provider", "can be LOCAL only for embeddings. Use OPENAI_COMPATIBLE for a server")
            for name, given in {"api_key": api_key, "base_url": base_url, "prices": prices}.items():
                if given:
                    raise BindingError(name, "must be left out when the provider is LOCAL")
            return Binding(provider, "", scope)
        if (provider, capability) == (Provider.ANTHROPIC, Capability.EMBEDDINGS):
            raise BindingError("provider", "cannot be ANTHROPIC, which has no embedding models")
        if not MODEL_NAME.fullmatch(model):
            raise BindingError("model", "must name a model in 1 to 300 printable ASCII characters")
        if api_key is not None and not _API_KEY.fullmatch(api_key):
            raise BindingError("api_key", "must be 1 to 4,096 printable ASCII characters, with no space or line break")
        if prices and not (0 <= prices.input <= MAX_PRICE and 0 <= prices.output <= MAX_PRICE):
            raise BindingError("prices", f"must each be from 0 to {MAX_PRICE:,} dollars for a million tokens")
        if base_url is None:
            base_url = self.openrouter_url if provider is Provider.OPENROUTER else _HOSTED_URLS.get(provider)
            if base_url is None or api_key is None:
                raise BindingError("api_key" if base_url else "base_url", f"is needed for {provider}")
        return Binding(provider, model, scope, self._reachable(_canonical(base_url)), api_key, prices)

    def _reachable(self, base_url: str) -> str:
        try:
            if not self.hosts(base_url):
                self._outbound.check(base_url)
        except OutboundError as error:
            raise BindingError("base_url", f"{error} or {PREFIX}SELF_HOSTED_URLS") from None
        return base_url

    def _read_default(self, settings: Settings, capability: Capability) -> Binding | None:
        names = ("provider", "model", "api_key", "base_url", "prices")
        provider, model, api_key, base_url, prices = given = [
            getattr(settings, f"{capability.lower()}_{name}") for name in names
        ]
        if not any(given):
            return None
        try:
            if (provider := (provider or "").upper()) not in Provider.__members__:
                raise BindingError("provider", f"must be one of {', '.join(Provider)}")
            return self.build_binding(
                capability,
                CredentialScope.PLATFORM,
                provider=Provider(provider),
                model=model or "",
                api_key=api_key and api_key.get_secret_value(),
                base_url=base_url,
                prices=_parse_prices(capability, prices) if prices else None,
            )
        except BindingError as error:
            raise OperatorError(f"{PREFIX}{capability}_{error.field.upper()} {error.problem}.") from None


def _parse_prices(capability: Capability, written: list[str]) -> Prices:
    with suppress(ValueError):
        if len(written) == 2 or (len(written) == 1 and capability is Capability.EMBEDDINGS):
            return Prices(*map(float, written))
    raise BindingError("prices", "must be the dollars for a million input and output tokens, such as 0.5,1.5")


def _canonical(base_url: str) -> str:
    """One spelling for each API root, so that URLs are compared whole and exactly as they will be requested."""
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(base_url).copy_with()  # the second parse drops a default port after `HTTPS://` too
        if _URL.fullmatch(base_url) and url.host and (url.port is None or 0 < url.port < 2**16):
            return str(url).rstrip("/")
    raise BindingError("base_url", "must be an API root such as https://host/v1, with no user, query or fragment")


def _url_setting(name: str, url: str) -> str:
    try:
        return _canonical(url)
    except BindingError as error:
        raise OperatorError(f"{PREFIX}{name} {error.problem}.") from None

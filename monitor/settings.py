"""Settings, from MONITOR_* environment variables. `docs/settings.md` describes them."""

from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlsplit

import platformdirs
from pydantic import Field, IPvAnyAddress, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from monitor.errors import Refusal


def sqlite_url(path: Path) -> str:
    return "sqlite:///" + quote(path.as_posix(), safe="/: ")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MONITOR_", env_ignore_empty=True)

    data_folder: Path = platformdirs.user_data_path("bayes-monitor", appauthor=False)
    database_url: SecretStr | None = None
    base_url: str | None = None
    smtp_url: SecretStr | None = None
    mail_from: str | None = None
    webhook_allow_hosts: str = ""
    trusted_proxy: IPvAnyAddress | None = None
    lease_seconds: Annotated[float, Field(ge=1, le=3600)] = 20

    @field_validator("base_url")
    @classmethod
    def _origin(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        if url and not (
            parts.scheme in ("http", "https")
            and parts.hostname
            and parts.port != 0
            and url.rstrip("/") == f"{parts.scheme}://{parts.netloc}"
        ):
            raise ValueError("must be like https://monitor.example.org, with no path")
        return url and url.rstrip("/")

    @property
    def database(self) -> str:
        return (
            self.database_url.get_secret_value() if self.database_url else sqlite_url(self.data_folder / "monitor.db")
        )

    @property
    def allowed_hosts(self) -> set[str]:
        return {host.strip().lower().strip("[]") for host in self.webhook_allow_hosts.split(",")} - {""}


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refusal(
            f"MONITOR_{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}."
        ) from None

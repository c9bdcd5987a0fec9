"""The database, the queue, and the limits of a job."""

import os
from pathlib import Path
from typing import Annotated, Self

import platformdirs
from pydantic import AfterValidator, Field, SecretStr, model_validator

from tfknot.options import MIB, Limits
from tfknot_connectors.fields import Positive, PositiveInt, RedisUrl, Section, url_scheme

_DatabaseUrl = Annotated[SecretStr, url_scheme("postgresql", "postgres", "postgresql+psycopg", "sqlite")]


class JobSettings(Section):
    """The settings of the database, the jobs and how long things are kept."""

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: platformdirs.user_data_path("tfknot")
    )
    database_url: _DatabaseUrl | None = None
    broker_url: RedisUrl | None = None
    retention_days: Positive = 730
    full_history_days: Positive = 90
    plan_max_age_days: Positive = 30
    watch_releases: bool = False

    workers: PositiveInt = Field(default_factory=lambda: min(4, os.cpu_count() or 1))
    job_timeout: Positive = 600
    job_memory_mib: int = Field(default=4096, ge=0)
    job_attempts: int = Field(default=3, ge=2)
    lease_seconds: float = Field(default=15, ge=1)
    max_object_mib: Positive = 1024

    @model_validator(mode="after")
    def _workers_share_the_database(self) -> Self:
        if self.broker_url and not self.database_url:
            raise ValueError("broker_url needs database_url, a database that the Celery workers can reach too")
        return self

    @property
    def limits(self) -> Limits:
        size = int(self.max_object_mib * MIB)
        return Limits(size=size, unpacked_size=size)

"""Git repositories that hold the workspaces' configuration, and the hosts that modules may come from."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from tfknot_connectors.fields import Patterns, Positive, Section, WebUrl, matches
from tfknot_connectors.git.remotes import Credentials, Remote
from tfknot_connectors.root_settings import RootLayout, RootSettings

_File = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
_Text = Annotated[str, Field(coerce_numbers_to_str=True)]


class RepositorySettings(Section):
    """The settings of one git repository that the service watches."""

    url: str
    name: str = Field(default_factory=lambda fields: fields.get("url", ""), min_length=1)
    token: SecretStr | None = None
    username: str = "x-access-token"
    ssh_key_file: _File | None = None
    known_hosts_file: _File | None = None

    default_branch: str | None = None
    forge: Literal["github", "gitlab"] | None = None
    api_url: WebUrl | None = None
    commit_status: bool = False
    comment: bool = False
    branches: Patterns = Field(default_factory=lambda fields: () if fields.get("forge") else ("*",))
    exclude_branches: Patterns = ()

    include: Patterns = ("*",)
    exclude: Patterns = ()
    # YAML gives null for a list whose entries are all commented out.
    roots: Annotated[tuple[RootSettings, ...], BeforeValidator(lambda roots: roots or ())] = ()
    environment: dict[str, _Text] = Field(default={}, repr=False)

    @field_validator("url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        if not url:
            raise ValueError("must be a git URL or a local path")
        remote = Remote.parse(url)
        if remote.credentials.token:
            raise ValueError("must hold no password or token: set `token`, and `username` if the host needs one")
        return remote.url

    @model_validator(mode="after")
    def _forge_is_complete(self) -> Self:
        if self.commit_status and not (self.forge and self.token):
            raise ValueError("commit_status needs `forge` and a `token` that may set it")
        if self.comment and not (self.forge and self.token):
            raise ValueError("comment needs `forge` and a `token` that may write it")
        if self.forge and not (self.api_url or self.remote.host):
            raise ValueError("`forge` needs the repository's URL on the forge, not a local path")
        return self

    @property
    def remote(self) -> Remote:
        token = self.token.get_secret_value() if self.token else ""
        return Remote.parse(self.url, Credentials(token, self.username, self.ssh_key_file, self.known_hosts_file))

    def watches_branch(self, name: str) -> bool:
        return matches(name, self.branches) and not matches(name, self.exclude_branches)

    @property
    def layout(self) -> RootLayout:
        return RootLayout(self.include, self.exclude, self.roots)


def _repository(entry: object) -> object:
    return {"url": entry} if isinstance(entry, str) else entry


class GitSettings(Section):
    """The settings for reaching repositories and modules, and for caching them."""

    repositories: tuple[Annotated[RepositorySettings, BeforeValidator(_repository)], ...] = ()
    module_hosts: Patterns = ()
    module_tokens: dict[str, SecretStr] = Field(default={})
    cache_dir: _File | None = None
    module_cache_mib: Positive = 2048
    max_fetch_mib: Positive = 2048
    git_timeout: Positive = 120

    @model_validator(mode="after")
    def _repository_names_differ(self) -> Self:
        for name, count in Counter(repository.name for repository in self.repositories).items():
            if count > 1:
                raise ValueError(f"two repositories are named {name!r}: give each its own name")
        return self

    def repository(self, name: str) -> RepositorySettings | None:
        return next((repository for repository in self.repositories if repository.name == name), None)

"""The part of `tfknot check` that tries the repositories. It clones nothing."""

from collections.abc import Iterator
from typing import Literal

from tfknot.errors import InputError
from tfknot_workers.db.probing import folder_problem
from tfknot_workers.repositories.polling import list_branches
from tfknot_workers.repositories.watched import Watched, cache_folder
from tfknot_workers.settings import Settings


def check_repositories(settings: Settings) -> Iterator[tuple[Literal["ok", "note", "FAIL"], str, str]]:
    for repository in settings.repositories:
        try:
            default, *others = list_branches(Watched(settings, repository))
        except InputError as error:
            yield "FAIL", repository.name, str(error)
        else:
            yield "ok", repository.name, f"listed {default.proposal}, and {len(others):,} branches or pull requests"
    if settings.repositories and (problem := folder_problem(cache_folder(settings))):
        yield "FAIL", "cache", f"{problem}; mend that, or set TFKNOT_CACHE_DIR"
    if settings.repositories and not settings.module_hosts:
        yield (
            "note",
            "modules",
            "no remote module will be seen; set module_hosts, as in [registry.terraform.io, github.com]",
        )

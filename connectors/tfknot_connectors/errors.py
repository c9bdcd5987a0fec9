"""Errors of backends, repositories, registries and forges. No message holds a token, or a URL that could."""

from tfknot.errors import InputError

PIPE_IT = "give the state with --state, as in `terraform state pull | tfknot preview --state -`"


class RemoteError(InputError):
    """git or a server failed, and may work later."""


class UnseenBackendError(InputError):
    """A setting that is needed to read the state is missing, or cannot be worked out."""


class UnseenUnitError(InputError):
    """Terragrunt may well run a unit, but tfknot cannot see what it is made of."""


class MissingFolderError(UnseenUnitError):
    """A module's package was fetched, and lacks the folder that the source names after `//`. So `init` fails."""


class DamagedCloneError(RemoteError):
    """git found a clone in the cache damaged. The next job that needs it fetches it anew."""

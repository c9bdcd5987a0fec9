"""Errors of repositories, registries and forges. No message holds a token, or a URL that could."""

from tfknot.errors import InputError


class RemoteError(InputError):
    """git or a server failed, and may work later."""


class UnseenUnitError(InputError):
    """Terragrunt may well run a unit, but tfknot cannot see what it is made of."""


class DamagedCloneError(RemoteError):
    """git found a clone in the cache damaged. The next job that needs it fetches it anew."""

"""What the engine will do beside the predicted actions, told in the report's notes and gaps."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from tfknot.addrs import Resource, split_block
from tfknot.model import Gap, ResourceChange
from tfknot.options import UNSEEN_OPTION
from tfknot.planning.prediction import lifecycle
from tfknot.planning.prediction.variables import Given, root_variables
from tfknot.readers.configuration.loader import LoadedConfiguration

_DESTROYING = ("delete", "delete-create", "create-delete")
_NARROWING = ("target", "target-file", "exclude", "exclude-file", "refresh", "refresh-only", "minimal-refresh")
_UNSEEN_OPTIONS = (
    "Some options or var files of the plan cannot be read, and they may set variables. In Terragrunt's "
    "extra_arguments, look for run_cmd, a get_env that is not set, or a file outside the repository."
)


def prevented_destroys(loaded: LoadedConfiguration, changes: Iterable[ResourceChange]) -> tuple[Resource, ...]:
    certain = (item for item in changes if item.action in _DESTROYING and not item.alternatives and not item.deposed)
    return tuple(block for block in dict.fromkeys(item.block for item in certain) if _prevents_destroy(loaded, block))


def _prevents_destroy(loaded: LoadedConfiguration, block: str) -> bool:
    path, name = split_block(block)
    body = loaded.modules[path].merged.blocks.get(name) if path in loaded.modules else None
    setting = lifecycle.setting(body, "prevent_destroy") if body else None
    return setting is not None and setting.value in (True, "true")


def undeclared_flags(loaded: LoadedConfiguration, given: Mapping[str, Given]) -> Iterator[Gap]:
    """The name is not repeated: where it was forgotten, the start of the value stands in its place."""
    if any(given[name].origin == "--var" for name in given.keys() - root_variables(loaded).keys()):
        message = "A -var sets a variable that the root module does not declare. The engine rejects that."
        yield Gap("rejected", "-var", message)


def unfollowed_options(options: Iterable[str], changes: Collection[ResourceChange]) -> Iterator[Gap]:
    """An option that only leaves out part of the work cannot close a cycle in a plan that destroys nothing."""
    for option in (option for option in options if option not in ("var", "var-file")):
        if option == UNSEEN_OPTION:
            yield Gap("option", option, _UNSEEN_OPTIONS)
            continue
        destroys = any(action in _DESTROYING for item in changes for action in (item.action, *item.alternatives))
        message = f"The plan runs with -{option}, which tfknot does not follow. This is the plan without it."
        yield Gap("option", f"-{option}", message, hides_change=destroys or option not in _NARROWING)


def unread_files(files: Collection[str]) -> Iterator[Gap]:
    """The plan was predicted with no var file, so nothing shows that this one is another workspace's."""
    for file in files:
        message = f"The change edits {file}. If this workspace takes variables from there, add --var-file."
        yield Gap("file", file, message)

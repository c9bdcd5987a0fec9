"""Which engine a root module is meant for, by what `init` left in it and by the language that it uses."""

from tfknot.engine import Engine
from tfknot.hcl.syntax import Body
from tfknot.readers.configuration.installed import MANIFEST, WorkingDirectory
from tfknot.readers.configuration.loader import LoadedConfiguration
from tfknot.readers.configuration.trees import files_below
from tfknot.readers.origin import named_in


def engine_of(loaded: LoadedConfiguration, directory: WorkingDirectory) -> Engine:
    """Where no sign tells, Terraform is only assumed."""
    tree = directory.tree
    merged = [module.merged for module in loaded.modules.values()]
    blocks = (block for module in merged for block in (*module.blocks.values(), *module.others))
    if any(name.endswith((".tofu", ".tofu.json")) for name in tree.names(".")) or any(map(_is_opentofu_only, blocks)):
        return Engine("opentofu")
    installed = " ".join(files_below(tree, f"{directory.data_folder}/providers")).encode()
    name = named_in(loaded.lock_file or b"") or named_in(installed) or named_in(directory.read(MANIFEST))
    # Version managers read this file.
    name = name or ("opentofu" if ".opentofu-version" in tree.names(".") else None)
    return Engine(name) if name else Engine(assumed=True)


def _is_opentofu_only(block: Body) -> bool:
    return (
        (block.type == "terraform" and bool(block.children("encryption")))
        or (block.type == "provider" and "for_each" in block.attributes)
        or any("enabled" in lifecycle.attributes for lifecycle in block.children("lifecycle"))
    )

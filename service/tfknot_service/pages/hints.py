"""Rewords advice that names a flag, a command or a parameter of the API, for someone who has only the page."""

import re

_REWORDED = tuple(
    (re.compile(pattern), words)
    for pattern, words in (
        (r"A binary plan or --config", "A binary plan, or the configuration,"),
        (r"Set it with --engine", "An analysis can name another in its Engine field"),
        (r"in --engine", "in the Engine field"),
        (r"Set it with --workspace", "Choose a workspace in the form to use its name"),
        (r"ive it with --var-file(, --var or TF_VAR_[\w-]+)?", "ive it in a terraform.tfvars in the root module"),
        (r"its state and --config", "its state and its configuration"),
        (r"give one, and the folder with --config", "give one, or choose a workspace"),
        (r"--config, and a --base whose modules are installed", "the new configuration, and the last applied one"),
        (r"name its folder", "put it in an archive"),
        (r"the folder of \.tf files|a folder of \.tf files, an archive of one", "an archive of the .tf files"),
        (r"give it to `tfknot explain`", "paste it under “Explain an Error: Cycle”"),
        (r"give it to `tfknot analyze`", "upload it under “Check a plan, a state or a configuration”"),
        (r", use workspace=auto,", ","),
        (r"say what to silence: .*", "say what to silence: workspaces (* for all), a rule or a module"),
        (r"module_source must", "it must"),
    )
)


def for_page(message: str) -> str:
    for pattern, words in _REWORDED:
        message = pattern.sub(words, message)
    return message

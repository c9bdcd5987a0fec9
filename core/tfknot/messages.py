"""The catalogue of codes, with the sentence for each diagnostic and for each error whose advice depends on the reader.

Codes and the names of their arguments are stored and public, so add to them and rename none. Sentences may change.
"""

from typing import Literal, NamedTuple

DiagnosticKind = Literal["rejected", "incomplete", "note"]
Medium = Literal["terminal", "page"]


class Message(NamedTuple):
    """What a code says. Its texts can name the arguments, `{address}`, `{place}`, `{engine}` and `{command}`."""

    kind: DiagnosticKind
    text: str
    gap: tuple[str, str] | None = None
    """The `kind` and `name` of its `Gap`, by default the diagnostic's kind and address. Alerts remember both."""
    terminal: str = ""
    """Advice that follows the text on the command line, where it can name an option."""
    page: str = ""
    """Advice that follows it on a page of the service."""
    fix: str = ""
    """What to change, where the engine refuses the plan."""

    def advice(self, medium: Medium) -> str:
        return self.page if medium == "page" else self.terminal


def _rejected(cause: str, fix: str) -> Message:
    """A finding of `plan-fails`, whose `pattern` is the code."""
    return Message("rejected", cause, fix=fix)


def _incomplete(gap_kind: str, text: str, name: str = "", *, terminal: str = "", page: str = "") -> Message:
    """Its gap goes by `name`, or else by the name or the address that the text is about."""
    name = name or ("{name}" if "{name}" in text else "{address}")
    return Message("incomplete", text, (gap_kind, name), terminal, page)


def _note(text: str, *, terminal: str = "", page: str = "") -> Message:
    """A note becomes a gap only as the reason for a verdict of `unknown`."""
    return Message("note", text, ("verdict", "cycle"), terminal, page)


def _error(text: str, terminal: str, page: str = "") -> Message:
    """For an `InputError`. Its text alone is stored and sent to programs, so that must be whole without the advice."""
    return Message("incomplete", text, terminal=terminal, page=page)


_MAY_MISS = "so tfknot could miss a cycle"
_SET_ENGINE = {"terminal": "Set it with --engine.", "page": "An analysis can name another in its Engine field."}
_USE_TFVARS = "Set it in a terraform.tfvars in the root module."
_USE_CONFIG = "Pass the folder with --config."
_USE_RENDERED = "Save the output of `terragrunt render --json`, and pass it to `tfknot preview` with --rendered."
_ADD_TABLE = "Add a table of its arguments to the folder that the service's setting provider_tables names."
_MEET_CONDITION = "Change the values that it tests, or the condition."
_LASTING = "Use a value that is not ephemeral."

FAILING_EXPRESSIONS = ("invalid-expression", "invalid-variable", "invalid-instances")
"""The refusals that leave a value unseen, and with it the rest of the plan."""

MESSAGES: dict[str, Message] = {
    # The engine refuses the configuration or the plan.
    "not-utf8": _rejected("{place} is not UTF-8, so {engine} rejects it.", "Save the file as UTF-8."),
    "undeclared-depends-on": _rejected(
        "{place}: depends_on names {address}, which is not declared.", "Declare it, or remove it from depends_on."
    ),
    "self-reference": _rejected("{place}: {name} refers to itself, which {engine} rejects.", "Remove the reference."),
    "missing-output": _rejected(
        "{place} refers to the output {output}, which {address} does not have: {hint}",
        "Use an output that the module has, or add this one to it.",
    ),
    "moved-still-declared": _rejected(
        "{place}: a moved block moves {name}, but that address is still declared.",
        "Rename it, or remove the moved block.",
    ),
    "moved-cycle": _rejected(
        "The moved blocks of {names} form a cycle, which {engine} rejects.", "Remove one of them."
    ),
    "provider-removed": _rejected(
        "{address} is removed together with provider {provider}, which {engine} needs to destroy it.",
        "Keep the provider configuration until that is applied.",
    ),
    "undeclared-variable": _rejected(
        "A -var sets a variable that the root module does not declare.", "Declare it, or remove the option."
    ),
    "target-omits-moved": _rejected(
        "{engine} refuses targets that leave out a moved resource.", "Also target {addresses}."
    ),
    "plan-errored": _rejected(
        "{engine} marked this plan as failed, so it cannot be applied.", "Correct the error that the run's log shows."
    ),
    # The engine refuses the text, whatever the values are.
    "invalid-syntax": _rejected("{place}: {reason}.", "Correct it. `{command} validate` shows the details."),
    "old-syntax": _rejected(
        "{place}: an argument's name is quoted or dotted, or a comma follows its value.",
        "Write each argument on a line of its own, as name = value.",
    ),
    "argument-repeated": _rejected(
        "{place} sets an argument that its block has set already.", "Remove one of the two."
    ),
    "duplicate-declaration": _rejected(
        "{place}: {name} is already declared at {hint}.", "Rename or remove one of the two."
    ),
    "duplicate-block": _rejected(
        "{place}: only one {name} block is allowed here, and there is one at {hint}.", "Keep one of the two."
    ),
    "nothing-to-override": _rejected(
        "{place} overrides {name}, which no other file declares.",
        "Declare it in an ordinary file, or remove the override.",
    ),
    "invalid-argument": _rejected(
        "{place}: the value of {name} is not valid: it must be {expected}.", "Correct {name}."
    ),
    "missing-argument": _rejected("{place}: {within} needs {name}.", "Add {name}."),
    "conflicting-arguments": _rejected(
        "{place}: {name} and {other} cannot be used together.", "Remove one of the two."
    ),
    "misplaced": _rejected("{place}: {name} is not allowed in {within}.", "Remove it, or move it to where it belongs."),
    "unsupported-setting": _rejected(
        "{place}: {engine} has no {name} in {within}.{hint}", "Correct the name, or remove it."
    ),
    "invalid-provider-name": _rejected(
        "{place}: {name} cannot be the name of a provider.", "Use only lower-case letters, digits and dashes."
    ),
    "reserved-variable-name": _rejected(
        "{place}: a variable cannot be called {name}, as module blocks use that name.", "Rename the variable."
    ),
    "constant-condition": _rejected(
        "{place}: the condition of this {name} block refers to nothing.",
        "Make it test something in the configuration, or remove the block.",
    ),
    "provisioner-removed": _rejected(
        "{place}: {engine} no longer has the {name} provisioner.", "Use remote-exec or local-exec in its place."
    ),
    "experiment": _rejected(
        "{place} turns on an experiment, and releases of {engine} allow none.", "Remove experiments."
    ),
    "undeclared-reference": _rejected(
        "{place} refers to {name}, which is not declared in its module.{hint}", "Declare it, or correct the reference."
    ),
    "reference-out-of-place": _rejected("{place}: {name} only has a value {where}.", "Refer to something else."),
    "destroy-provisioner-refers": _rejected(
        "{place}: a destroy-time provisioner, or its connection, refers to {name}. It can only use self, count.index "
        "and each.key.",
        "Put the value in an argument of the resource, and read it through self.",
    ),
    "condition-refers-to-itself": _rejected(
        "{place}: a condition of {name} refers to it by name.", "Use self, in a postcondition."
    ),
    "missing-instance-key": _rejected(
        "{place} takes an attribute of {name}, which has {repetition} and so is a collection.",
        "Pick an instance, as in {name}[...], or take them all with a for expression.",
    ),
    "unexpected-instance-key": _rejected(
        "{place} picks an instance of {name}, which has no count or for_each.", "Remove the index."
    ),
    "missing-feature": _rejected("{place}: {engine} {version} does not support {name}.", "Remove it, or use {hint}."),
    "undefined-function": _rejected("{place}: {engine} has no function {name}.{hint}", "Correct the name."),
    "unknown-module-argument": _rejected(
        "{place} sets {name}, but {module} has no such variable.{hint}",
        "Remove the argument, or declare the variable in the module.",
    ),
    "missing-module-argument": _rejected(
        "{place}: {module} needs {name}, which has no default.",
        "Set {name} in the module block, or give the variable a default.",
    ),
    "undeclared-provider": _rejected(
        "{place}: {address} uses the provider configuration {name}, which its module neither declares nor is given.",
        "Add a provider block with that alias, or pass it in the providers of the module call.",
    ),
    "provider-not-passed": _rejected(
        "{place}: {module} needs the provider configuration {name}.", "Pass {name} in the call's providers."
    ),
    "provider-overridden": _rejected(
        "{place} passes the provider {name} to {module}, which configures that one itself.",
        "Remove it from providers, or remove the module's provider block.",
    ),
    "provider-mismatch": _rejected(
        "{place} passes {name}, which is {given}, but {module} needs {wanted}.",
        "Give the provider the same source in the required_providers of both modules.",
    ),
    "module-folder-deleted": _rejected(
        "{address} is still called, but the change deletes its folder, {folder}.",
        "Restore the folder, or change or remove the call.",
    ),
    "module-folder-missing": _rejected(
        "`init` fails: this version of {name} does not have the folder that its source names after //.",
        "Name the folder that it has moved to, or another version.",
    ),
    "read-file-deleted": _rejected(
        "{address} still reads a file or folder that the change deletes.",
        "Restore it, or change or remove the data source.",
    ),
    "terragrunt-expression-fails": _rejected(
        "{name}, line {line}: Terragrunt stops, since {subject} fails: {reason}.",
        "Correct it or remove it. Terragrunt works out every local value and input, even one that nothing uses.",
    ),
    "generated-file-exists": _rejected(
        "Terragrunt stops at {name}, whose file already exists and may not be overwritten.",
        'Give it another path, remove the other file, or set if_exists to "overwrite" or "skip".',
    ),
    "invalid-if-exists": _rejected(
        "Terragrunt stops at {name}, whose if_exists it does not know.",
        'Use "overwrite", "overwrite_terragrunt", "skip" or "error".',
    ),
    "module-has-provider": _rejected(
        "{place}: a call with {name} leads to {module}, which has a provider block of its own.",
        "Move the provider block to the root module, or remove {name}.",
    ),
    "moved-to-itself": _rejected("{place} moves {name} to the address that it has.", "Remove the moved block."),
    "moved-to-two": _rejected(
        "{place}: moved blocks take {name} both to {first} and to {second}.", "Remove one of them."
    ),
    "moved-from-two": _rejected(
        "{place}: moved blocks take both {name} and {other} to {to}.",
        "Remove one, or make them a chain, in which one moves to the old address of the other.",
    ),
    "moved-kinds-differ": _rejected(
        "{place} moves {name} to {other}, which is a different kind of address.",
        "Move a resource to a resource, and a module to a module.",
    ),
    "moved-type-unsupported": _rejected(
        "{address} is moved to the type {type}, which cannot take over an object of another type.",
        "Replace the moved block with a removed block that keeps the object, and an import block.",
    ),
    "removed-still-declared": _rejected(
        "{place}: a removed block names {name}, which is still declared.",
        "Delete its declaration, or the removed block.",
    ),
    "import-without-target": _rejected(
        "{place} imports to {name}, which is not declared.", "Declare the resource, or correct the address."
    ),
    "engine-version": _rejected(
        '{place} asks for {engine} "{constraint}", and the version in use is {version}.',
        "Use a version that fits, or widen the constraint.",
    ),
    "no-engine-release": _rejected(
        '{place} asks for {engine} "{constraint}", which no release fits.', "Correct the constraint."
    ),
    "conflicting-constraints": _rejected(
        '{place}: no version of {name} fits "{constraint}"{hint}.', "Change the constraints so that they overlap."
    ),
    "upgrade-forbidden": _rejected(
        '{place} asks for {name} "{constraint}", which forbids {version}.',
        "Raise the constraint. If it is in a module that is not yours, upgrade that module too.",
    ),
    "lock-file-mismatch": _rejected(
        '{place} asks for {name} "{constraint}", but the lock file holds {version}.',
        "Run `{command} init -upgrade`, and commit the lock file.",
    ),
    "unknown-type": _rejected(
        "{place}: the provider {provider} has no {type}.{hint}",
        "Correct the type, or use a version of the provider that has it.",
    ),
    "unsupported-argument": _rejected(
        "{place}: {type} has no argument or block {name}.{hint}",
        "Correct or remove it, or use a version of {provider} that has it.",
    ),
    "unknown-attribute": _rejected(
        "{place}: {type} has no attribute {name}.{hint}",
        "Correct the reference, or use a version of {provider} that has it.",
    ),
    "misused-argument": _rejected(
        "{place}: {name} of {type} {expected}.", "Write it as the provider's documentation shows."
    ),
    "type-dropped": _rejected(
        "{address} is in the state, but this version of {provider} no longer has its type.{hint}",
        "Destroy or forget it with the old version first, or take it out with `{command} state rm`.",
    ),
    "state-newer-than-provider": _rejected(
        "{address} was stored by a newer version of {provider}, so this one cannot read it.",
        "Keep the newer version, or take the object out of the state and import it again.",
    ),
    # The engine refuses a value.
    "prevent-destroy": _rejected(
        "{engine} will refuse this plan: it destroys {address}, which has prevent_destroy.",
        "Undo the change that destroys it, or remove prevent_destroy.",
    ),
    "validation-fails": _rejected(
        "{place}: the value of {address} fails this validation.", "Give it a value that meets the condition."
    ),
    "precondition-fails": _rejected("{place}: this precondition of {address} is false.", _MEET_CONDITION),
    "postcondition-fails": _rejected("{place}: this postcondition of {address} is false.", _MEET_CONDITION),
    "invalid-expression": _rejected(
        "{place}: an expression of {address} fails: {reason}.",
        "Correct the expression. If what it reads can be absent, guard it with a condition or try().",
    ),
    "invalid-variable": _rejected(
        "{place}: {address} does not get a valid value: {reason}.", "Give it a value that its declaration allows."
    ),
    "invalid-instances": _rejected(
        "{place}: the {name} of {address} is not valid: {reason}.",
        "Give count a whole number, and for_each a map or a set of strings. toset() makes a set of a list.",
    ),
    "mistyped-argument": _rejected(
        "{place}: {name} of {address} has the wrong type: {reason}.",
        "Give it a value of the type that the provider takes.",
    ),
    "invalid-import-id": _rejected(
        "{place}: the id with which {address} is imported {reason}.",
        "Give it a plain string that is known while planning.",
    ),
    "sensitive-instances": _rejected(
        "{place}: the {name} of {address} is sensitive, and {engine} would have to show it in addresses.",
        "Build it from values that are not sensitive, or wrap it in nonsensitive() if its keys are no secret.",
    ),
    "sensitive-output": _rejected(
        "{place}: {address} holds a sensitive value, but is not declared sensitive.",
        "Add sensitive = true to the output.",
    ),
    "ephemeral-instances": _rejected(
        "{place}: the {name} of {address} is ephemeral, so no plan can store it.", _LASTING
    ),
    "ephemeral-output": _rejected(
        "{place}: {address} holds an ephemeral value, but is not declared ephemeral.", _LASTING
    ),
    "ephemeral-argument": _rejected(
        "{place}: {name} of {address} gets an ephemeral value, but is not write-only.", _LASTING
    ),
    "instances-unknown-until-apply": _rejected(
        "The count or for_each of {address} is not known until apply, so the plan fails there.",
        "Use values that are known while planning, or first apply their source with -target.",
    ),
    # Part of the configuration was not seen.
    "module-not-installed": _incomplete(
        "module",
        "Not checked, since the required version is not installed: {addresses}. "
        "Run `{command} init` in the root module, and supply the whole folder with its local modules.",
    ),
    "module-not-fetched": _incomplete("module", "{causes}"),
    "module-source-unknown": _incomplete("source", "{address} was not checked: {reason}."),
    "unknown-block": _incomplete("block", f"{{place}}: the block type {{name}} is not known, {_MAY_MISS}."),
    "unknown-argument": _incomplete(
        "argument", f"{{place}}: the setting {{name}} of {{within}} is not known, {_MAY_MISS}."
    ),
    "unknown-keyword": _incomplete(
        "keyword", f"{{place}}: the keyword {{name}} in {{within}} is not known, {_MAY_MISS}."
    ),
    "engine-too-new": _incomplete(
        "engine",
        f"{{name}} is newer than {{newest}}, the last that is modelled, {_MAY_MISS}. Upgrade tfknot.",
    ),
    "action-order-unknown": _incomplete(
        "action", f"It is not known how {{engine}} orders the actions of {{addresses}}, {_MAY_MISS}."
    ),
    # Part of a saved plan was not understood.
    "plan-defers-changes": _incomplete(
        "plan", "The plan has deferred changes, which tfknot does not check.", "deferred_changes"
    ),
    "plan-invokes-action": _incomplete("plan", "The plan runs with -invoke, which tfknot does not check.", "invoke"),
    "plan-json-hides-actions": _incomplete(
        "plan", f"Plan JSON omits what actions refer to, {_MAY_MISS}. Use the binary plan file.", "action"
    ),
    "plan-json-hides-checks": _incomplete(
        "plan",
        f"Plan JSON omits which data sources are in check blocks, {_MAY_MISS}. Use the binary plan file.",
        "check",
    ),
    "unknown-plan-action": _incomplete(
        "action", "tfknot does not know what the plan does to {addresses}. Upgrade tfknot."
    ),
    "unknown-plan-field": _incomplete(
        "plan", "The plan holds {names}, which tfknot does not know and could not check. Upgrade tfknot.", "{name}"
    ),
    # Part of a predicted plan is not known.
    "no-values": _incomplete(
        "values",
        "tfknot sees which resources are removed, but not which change. "
        "Supply the state file itself (version 4) and the configuration's own files.",
        "state",
    ),
    "unset-variable": _incomplete(
        "variable",
        "var.{name} has no value.",
        terminal="Set it with --var-file, --var or TF_VAR_{name}.",
        page=_USE_TFVARS,
    ),
    "terragrunt-value-unseen": _incomplete(
        "variable", "tfknot cannot see {name}, which Terragrunt finds out as it runs.", terminal=_USE_RENDERED
    ),
    "generated-file-unseen": _incomplete(
        "file",
        "tfknot cannot work out the file that Terragrunt's `generate {name}` writes, so it misses what that declares.",
        terminal=_USE_RENDERED,
    ),
    "state-not-located": _incomplete(
        "values",
        "No plan is predicted, since part of the unit's backend is only known as Terragrunt runs. "
        "Only the configuration is checked.",
        "state",
        terminal="Give the state with --state, the missing settings with --backend-config, or the saved output of "
        "`terragrunt render --json` with --rendered.",
    ),
    "unit-unseen": _incomplete("values", "No plan is predicted. {reason}.", "unit"),
    "state-moved": _incomplete(
        "values",
        "The change points the backend at another state, and the plan is predicted from the old one. "
        "Unless the state is migrated first, everything is created anew.",
        "state",
        terminal="If it has been migrated, give the new one with --state.",
    ),
    "unknown-function": _incomplete("function", "tfknot cannot run the function {name}, so its result is not known."),
    "file-not-read": _incomplete(
        "file",
        "A file that `{name}` reads is outside the repository, too large or a state, so tfknot did not read it.",
    ),
    "unknown-expression": _incomplete("expression", "tfknot cannot work out {name}."),
    "expression-fails": _incomplete("error", "An expression fails, and {engine} may reject it too: {name}."),
    "instances-unknown": _incomplete(
        "{cause}", "tfknot cannot work out a count or for_each, since {reason}.", "{name}"
    ),
    "options-not-read": _incomplete(
        "option",
        "Some options or var files of the plan cannot be read, and they may set variables. In Terragrunt's "
        "extra_arguments, look for run_cmd, a get_env that is not set, or a file outside the repository.",
        "{name}",
    ),
    "option-not-followed": _incomplete(
        "option", "The plan runs with {name}, which tfknot does not follow. This is the plan without it."
    ),
    "var-file-not-used": _incomplete(
        "file",
        "The change edits {place}, which was not used. This workspace may take variables from it.",
        "{place}",
        terminal="If so, pass it with --var-file.",
    ),
    "branch-not-seen": _incomplete("branch", "tfknot cannot see all that this branch does: {cause}.", "change"),
    "prediction-outdated": _incomplete(
        "branch", "This report is an earlier one, since the latest prediction failed: {cause}.", "prediction"
    ),
    "provider-upgrade-not-measured": _incomplete(
        "provider",
        "tfknot has no table of the arguments of {address} {version}, so it cannot tell what that release drops, "
        "requires or replaces.",
        terminal="Once `{command} init` has installed it, `tfknot learn --provider {address}` makes one.",
        page=_ADD_TABLE,
    ),
    "cycle-in-doubt": _incomplete(
        "doubt", "Whether there is a cycle depends on what happens to {addresses}. That is not certain, since {reason}."
    ),
    "plan-time-in-doubt": _incomplete(
        "doubt",
        "Replacing {addresses} would make the plan take {duration}. "
        "Whether that happens is not certain, since {reason}.",
    ),
    "instances-in-doubt": _incomplete(
        "verdict", "A cycle cannot be ruled out, as the instances of {addresses} are in doubt: {reason}.", "cycle"
    ),
    "refusal-ignored": _incomplete(
        "verdict", "The plan is not fully checked, since it stops at a failure whose finding is ignored.", "cycle"
    ),
    "cycle-not-ruled-out": _incomplete(
        "verdict", "A cycle cannot be ruled out. Supply a binary plan, or the state with its configuration.", "cycle"
    ),
    # What this kind of input cannot show.
    "state-only": _note(
        "A state alone shows no references or lifecycle settings, so tfknot could miss a cycle or a needless "
        "replacement. A full check needs a binary plan, or the configuration too.",
        terminal=_USE_CONFIG,
    ),
    "state-json": _note(
        "The output of `show -json` omits provider aliases and create_before_destroy. Use the state file itself."
    ),
    "plan-json": _note(
        f"Plan JSON omits locals, create_before_destroy and the provider aliases of removed resources, {_MAY_MISS}. "
        "Use the binary plan file."
    ),
    "plan-configuration-not-read": _note(
        "The configuration inside this plan could not be parsed, so only its state and changes were checked."
    ),
    "engine-partly-modelled": _note(f"{{name}} orders some operations in ways that are not modelled, {_MAY_MISS}."),
    "cycle-unconfirmed": _note(
        "There may be a cycle through {addresses}. It depends on create_before_destroy and provider aliases, which "
        "this input omits. Use the binary plan or the state file."
    ),
    "changes-incomplete": _note("{engine} stopped part way through this plan, so it may have further changes."),
    # What was assumed.
    "engine-assumed": _note("The input could be Terraform's or OpenTofu's, so Terraform is assumed.", **_SET_ENGINE),
    "engine-version-assumed": _note("The input names no engine version, so a current one is assumed.", **_SET_ENGINE),
    "workspace-assumed": _note(
        'The configuration uses terraform.workspace, which is taken to be "default".',
        terminal="Set it with --workspace.",
        page="Choose a workspace in the form to use its name.",
    ),
    "provider-not-learnt": _note(
        "tfknot does not know which arguments of {types} force a replacement, as it has no table for this release of "
        "{address}.",
        terminal="After `{command} init`, `tfknot learn --provider {address}` makes one.",
        page=_ADD_TABLE,
    ),
    "provider-upgraded": _note("This is a provider upgrade: {address} goes to {version}."),
    "all-resources-removed": _note("No resource of the state is in the configuration. Is it the right folder?"),
    "base-module-not-installed": _note(
        "The previous version of {addresses} is not installed, so the change is compared with the state alone there."
    ),
    "imports-assumed": _note("Imported, and taken to match the configuration: {addresses}."),
    "keys-hidden": _note("New keys that are made from sensitive variables or from values in the state are hidden."),
    "what-if-without-plan": _note(
        "The what-if starts from the plan's state and configuration, without the plan's own changes."
    ),
    # What a simulated change or a finding takes for granted. A report has these under `assumes`.
    "dependents-replaced": _note("Dependents are replaced too."),
    "dependents-replaced-if-needed": _note(
        "Dependents are replaced too, unless their provider is known to update them in place."
    ),
    "dependents-updated": _note("Dependents are updated in place."),
    "dependents-unchanged": _note("Dependents do not change."),
    "cycle-assumes-otherwise": _note("The cycle appears under another assumption:"),
    "setting-inherited": _note(
        "A resource inherits create_before_destroy from its dependents and does not set it itself. The state does not "
        "show which is the case."
    ),
    "changes-pending": _note("The resources whose dependencies were edited have a change of their own pending."),
    "uses-rewritten": _note("Whatever uses {addresses} is given another value."),
    "others-unchanged": _note("Resources that stay in the configuration do not change."),
    "action-assumed": _note("The plan will {action} {addresses}."),
    "unknown-arguments-unchanged": _note("Arguments whose new values are not known yet stay the same."),
    "removed-by-upgrade": _note("A later version of {call} removes {address}. No input variable of this version can."),
    "removed-by-input": _note("You remove {address} by changing an input variable of {call}."),
    "module-assumed-own": _note("You can edit the code of {address}. A state does not show where a module comes from."),
    "opentofu-assumed": _note(
        "You use OpenTofu.",
        # A page shows a finding's assumptions as the terminal does, so this speaks to both.
        terminal="Terraform accepts this, so if you use Terraform, select it with --engine or the Engine field.",
    ),
    "output-use-unknown": _note(
        "A state holds a copy of every output, used or not. Only the reading workspace's configuration shows which "
        "ones it uses."
    ),
    "output-assumed-used": _note(
        "This workspace uses the output. Its state cannot confirm that, since it holds a copy of every output, used or "
        "not."
    ),
    # What the estimate of a plan's time leaves out. A report has these under `plan_time.notes`.
    "time-from-state": _note(
        "From the state alone, so it may take far longer: the cost of references, variables and for_each shows only in "
        "a binary plan or the configuration."
    ),
    "time-from-plan-json": _note(
        "Plan JSON has no locals or dynamic blocks, so their cost is left out. The binary plan has them."
    ),
    "time-without-modules": _note("The references and variables inside {addresses} were not seen, and are left out."),
    "time-without-counts": _note(
        "The configuration does not show the number of instances of {addresses}, so one of each is assumed.{hint}"
    ),
    "time-without-targets": _note("This is for a plan with no -target."),
    # From rules.
    "risk-search-stopped": _note(
        "The search for cycle risks stopped early, after trying {count} changes, so there may be more."
    ),
    "deferred-update": _note("The plan updates {addresses} in place only because {reason}. Likely nothing changes."),
    # About ignores.
    "ignore-not-merged": _note(
        "The ignore at {place} does not count yet: a change cannot ignore a critical {rule} that it introduces. "
        "Merge the ignore first, on its own."
    ),
    "ignore-unknown-rule": _note(
        "The ignore at {place} does not count: there is no rule {rule}. The rules are {rules}."
    ),
    "ignore-invalid": _note("The ignore at {place} does not count: {reason}."),
    "ignore-unused": _note("The ignore at {place} is unused: it covers no {rule} finding. Remove it."),
    "more-ignore-notes": _note("Similar notes apply to {count}."),
    # About a log.
    "log-only": _note(
        "The log names what is in the cycle, but not what waits for what. "
        "For the exact cycle, add the binary plan, or the state with the configuration."
    ),
    "log-nodes-skipped": _note("tfknot could not read {count} of the logged cycle, so the cause may lie elsewhere."),
    "log-not-matched": _note("These files do not have the logged cycle. Are they from the run that failed?"),
    "log-needs-more-files": _note(
        "These files do not have the logged cycle. Add the binary plan, or the state with the configuration."
    ),
    # About a split.
    "split-not-needed": _note(
        "The slowest plan takes {duration}, which is within the budget.",
        terminal="To split the workspace all the same, choose a resource or module call with --move.",
    ),
    "split-does-not-help": _note(
        "The slowest plan takes {duration}, and no split shortens it, as {addresses} cannot be divided between parts. "
        "Break that up in the configuration first."
    ),
    "split-over-budget": _note("A plan can still take longer than the budget of {seconds} seconds in {parts}."),
    "split-moves-along": _note("{address} moves too: {reason}."),
    "split-keeps-provider": _note(
        "Provider {provider} is configured from {sources}, which must stay in one part with its users {addresses}."
    ),
    "split-lacks-variables": _note(
        "No file sets {names}, and the plans in split.sh need the values of the last apply.",
        terminal="Set TF_VAR_name when you run it, or split again with --var-file.",
    ),
    "split-drops-setting": _note(
        "After the split, create_before_destroy is no longer inherited by {addresses}, as the resource that sets it is "
        "in a later part. Set it there if it is still needed."
    ),
    "split-copies-secrets": _note(
        "Values of {addresses} may be sensitive. They stay sensitive, but later parts' states get a copy."
    ),
    "split-freezes-outputs": _note(
        "The old state keeps its outputs as they are now. Point any workspace that reads them at the parts."
    ),
    "split-copies-files": _note(
        "Copied beside the parts, since a resource may store the path and would change with it: {paths}."
    ),
    "split-omits-credentials": _note("The parts' backend blocks leave out {names}. Supply that in the environment."),
    "split-one-workspace": _note("Only the workspace {name} is split. Keep the old root module for any other."),
    # About a fleet.
    "no-states": _incomplete("state", "These sources hold no state, so nothing was checked."),
    "state-not-read": _incomplete("state", "{key} cannot be read: {reason}."),
    "state-too-old": _incomplete(
        "state", "Links show only in a state file of Terraform 0.12 or later, so those of {keys} were not checked."
    ),
    "unit-not-read": _incomplete(
        "file", "The dependency blocks of the Terragrunt unit {folder} were not read: {reason}."
    ),
    "unit-without-state": _note("A Terragrunt unit with {address} has no state in these sources, so it was skipped."),
    "prefix-not-listed": _note("{source}: {reason}"),
    "link-unwatched": _note("Links from {keys} lead to states outside these sources, and were not checked."),
    # Input that cannot be analysed.
    "input-is-log": _error(
        "this is the log of a run that failed with a cycle, not a state or a plan",
        "Pass it to `tfknot explain`.",
        "Paste it under “Explain an Error: Cycle”.",
    ),
    "input-is-not-log": _error(
        "this looks like a plan, a state or an archive, not a log",
        "Pass it to `tfknot analyze`.",
        "Upload it under “Check a plan, a state or a configuration”.",
    ),
    "unknown-json": _error(
        "this JSON is neither a state nor a plan",
        "If it is a .tf.json file, name its folder.",
        "If it is a .tf.json file, put it in an archive.",
    ),
    "what-if-needs-state": _error(
        "a what-if needs a state or a plan",
        "Name one, and pass the folder with --config.",
        "Upload one, or choose a workspace.",
    ),
    "target-needs-prediction": _error(
        "a target applies only to a predicted plan, which needs a state file and the configuration", _USE_CONFIG
    ),
    "base-needs-configuration": _error(
        "a base configuration was given, but no newer configuration to compare it with", _USE_CONFIG
    ),
    "var-file-outside-repository": _error(
        "{name} leads out of the repository, so it is not read", "Pass it with --var-file.", _USE_TFVARS
    ),
    # A gap or a note that an earlier release wrote as a sentence.
    "uncoded": Message("note", "{message}", ("{gap}", "{name}")),
}

DOUBTS = {
    # By the kind of value that tfknot could not see.
    "variable": "var.{name} has no value",
    "function": "tfknot cannot run the function {name}",
    "file": "tfknot did not read a file that {name} reads",
    "module": "{name} is not installed",
    "read": "the result of {name} is not in the state",
    "attribute": "tfknot cannot work out {name}",
    "expression": "tfknot cannot work out {name}",
    "error": "an expression fails at {name}",
    "terragrunt": "tfknot cannot work out {name}",
    # By what else a prediction rests on.
    "built-file": "a build may write it before the plan",
    "provider": "the provider's behaviour is not known",
    "other-schema": "tfknot has the schema of another version of the provider",
    "assumptions": "tfknot assumes a data source's last result, a provider's behaviour or the workspace's name",
    "unread-variables": "the plan may take variables that tfknot did not read",
    "generated-file": "tfknot did not see a file that Terragrunt generates",
    "terragrunt-surroundings": "Terragrunt may run with other files, variables or outputs than tfknot sees",
    "file-built-later": "a step before the plan may make the file",
}
"""Why an action or a refusal is not certain. Each follows the word "since"."""


def doubted(text: str, reason: str) -> str:
    """The text, and after it any reason to doubt it."""
    return f"{text} That is not certain, since {reason}." if reason else text

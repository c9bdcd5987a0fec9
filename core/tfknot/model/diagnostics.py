"""The one type for all that is said about a plan beside its changes and findings."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from tfknot.engine import Engine
from tfknot.messages import MESSAGES, DiagnosticKind, Medium, Message, doubted

_ANY_ENGINE = Engine()
_FROM_LATER_RELEASE = Message("note", "A later release of tfknot reports {code}. Upgrade to see what that means.")


class Gap(Struct, frozen=True):
    """Something that tfknot could not see or does not understand, as a report words it."""

    kind: str
    """Such as `module`, `variable` or `function`."""
    name: str
    message: str
    hides_change: bool = True
    """False where it makes no difference to what changes."""

    @property
    def is_rejection(self) -> bool:
        """The engine is known to refuse the configuration or the plan."""
        return self.kind in ("rejected", "output", "target")


class Diagnostic(Struct, frozen=True):
    """Why Terraform or OpenTofu refuses a plan, what tfknot could not see, or a note. It holds no value."""

    code: str
    """Its entry in `messages.py`."""
    kind: DiagnosticKind
    address: str = ""
    file: str = ""
    """Relative to the root module."""
    line: int = 0
    arguments: dict[str, str] = {}
    hides_change: bool = False
    """Whether it keeps a check from passing."""

    @classmethod
    def of(cls, code: str, address: str = "", at: tuple[str, int] = ("", 0), /, **arguments: str) -> "Diagnostic":
        """With the kind that the catalogue gives the code. `at` is a file and a line."""
        kind = MESSAGES[code].kind
        return cls(code, kind, address, *at, arguments, hides_change=kind != "note")

    def hiding(self, hides_change: bool) -> "Diagnostic":
        """The same, with another answer to whether it keeps a check from passing. A note that does is no longer one."""
        return replace(self, kind="incomplete" if self.kind == "note" else self.kind, hides_change=hides_change)

    def in_doubt(self, reason: str) -> "Diagnostic":
        """A refusal that is not certain: a warning, and a gap if it `hides_change`. `reason` follows "since"."""
        return replace(self, kind="incomplete", arguments=self.arguments | {"doubt": reason})

    @property
    def doubt(self) -> str:
        return self.arguments.get("doubt", "")

    @property
    def is_gap(self) -> bool:
        """A refusal is a finding instead, except in what other releases stored."""
        if self.kind == "rejected":
            return self._entry.kind != "rejected"
        return self.kind == "incomplete" and (self.hides_change or not self.doubt)

    def __hash__(self) -> int:
        return hash((self.code, self.address, self.file, self.line, frozenset(self.arguments.items())))

    def message(self, engine: Engine = _ANY_ENGINE, medium: Medium = "terminal") -> str:
        return f"{self.cause(engine)} {self._worded(self._entry.advice(medium) or self._entry.fix, engine)}".rstrip()

    def cause(self, engine: Engine) -> str:
        """The message, less its advice."""
        return doubted(self._worded(self._entry.text, engine), self.doubt)

    def fix(self, engine: Engine) -> str:
        return self._worded(self._entry.fix, engine)

    @property
    def topic(self) -> tuple[str, str]:
        """The `kind` and `name` of its gap. Unlike the code, these are the same in what earlier releases stored."""
        kind, name = self._entry.gap or (self.kind, "{address}")
        return self._worded(kind), self._worded(name)

    def as_gap(self, engine: Engine) -> Gap:
        return Gap(*self.topic, self.message(engine), self.hides_change)

    @property
    def _entry(self) -> Message:
        return MESSAGES.get(self.code, _FROM_LATER_RELEASE)

    def _worded(self, template: str, engine: Engine = _ANY_ENGINE) -> str:
        """A stored diagnostic may lack an argument that its sentence has since gained."""
        place = f"{self.file}:{self.line}" if self.line else self.file
        fields = {"code": self.code, "address": self.address, "place": place}
        fields |= {"engine": engine.title, "command": engine.command}
        return template.format_map(defaultdict(str, fields | self.arguments))


def in_words(diagnostics: Iterable[Diagnostic]) -> str | None:
    """Their sentences as one paragraph, or None where there are none."""
    return " ".join(item.message() for item in diagnostics) or None


def adopt_uncoded(owner: Struct, gaps: Iterable[Gap], notes: Iterable[str] = (), protected: Iterable[str] = ()) -> None:
    """Gives a struct that 0.1.0 or 0.2.0 wrote its `diagnostics`, from the fields that those releases had."""
    found = [Diagnostic.of("prevent-destroy", resource) for resource in protected]
    for gap in gaps:
        kind: DiagnosticKind = "rejected" if gap.is_rejection else "incomplete"
        arguments = {"gap": gap.kind, "name": gap.name, "message": gap.message}
        found.append(Diagnostic("uncoded", kind, arguments=arguments, hides_change=gap.hides_change))
    said = {item.arguments.get("message") for item in found}
    found += (Diagnostic.of("uncoded", message=note) for note in notes if note not in said)
    force_setattr(owner, "diagnostics", tuple(found))

"""Three more root modules of the sample repository, and two branches that change all of them."""

from collections.abc import Iterator
from typing import NamedTuple

from tfknot_service.demo.files import DemoResource, SampleChange, plan, state

HARMFUL_BRANCH, HARMLESS_BRANCH = "tidy-up", "tag-the-owners"


class SampleRoot(NamedTuple):
    """A root module as it was applied, and what the two branches make of it."""

    folder: str
    source: str
    resources: list[DemoResource]
    """The first is the one that the harmless branch tags."""
    harmful_edits: dict[str, str]
    drift: tuple[SampleChange, ...] = ()
    """What only the real plan finds."""

    @property
    def key(self) -> str:
        return f"{self.folder}/terraform.tfstate"

    def state(self) -> bytes:
        return state(self.key, 5, self.resources)

    def harmful(self) -> str:
        source = self.source
        for old, new in self.harmful_edits.items():
            source = source.replace(old, new)
        return source

    def harmless(self) -> str:
        return self.source.replace("{\n", '{\n  tags = { owner = "platform" }\n\n', 1)


_PAYMENTS = """resource "aws_cloudwatch_log_group" "app" {
  name = "payments"
}

resource "aws_ecr_repository" "images" {
  name = "payments"
}
"""
_GATEWAY = """resource "aws_security_group" "web" {
  name        = "web"
  description = "Web"

  lifecycle {
    create_before_destroy = true
  }
}
"""
_AUDIT = """resource "aws_s3_bucket" "trail" {
  bucket = "acme-trail"

  lifecycle {
    prevent_destroy = true
  }
}

terraform {
  required_version = "~> 1.10.0"
}
"""
_WEB = DemoResource(
    "aws_security_group.web", create_before_destroy=True, attributes={"name": "web", "description": "Web"}
)
_TRAIL = DemoResource("aws_s3_bucket.trail", attributes={"bucket": "acme-trail"})

ROOTS = (
    # A new label destroys the log group needlessly, and a new name loses the images.
    SampleRoot(
        "payments",
        _PAYMENTS,
        [
            DemoResource("aws_cloudwatch_log_group.app", attributes={"name": "payments"}),
            DemoResource("aws_ecr_repository.images", attributes={"name": "payments", "force_delete": None}),
        ],
        {'"app"': '"service"', '"images" {\n  name = "payments"': '"images" {\n  name = "acme/payments"'},
        drift=(SampleChange("aws_ecr_repository.images", "update"),),
    ),
    # The replacement is created while the old group still has the name.
    SampleRoot("gateway", _GATEWAY, [_WEB], {'"Web"': '"Web servers"'}),
    # prevent_destroy refuses the bucket's replacement.
    SampleRoot("audit", _AUDIT, [_TRAIL], {"acme-trail": "acme-audit-trail"}),
)


def real_plans(commit: str) -> Iterator[tuple[str, bytes]]:
    """What CI saves for the harmless branch. The commit in the key lets tfknot score its predictions."""
    for root in ROOTS:
        changes = [SampleChange(root.resources[0].address, "update"), *root.drift]
        yield f"plans/{commit}/{root.folder}.tfplan", plan(root.key, root.state(), {"": root.harmless()}, changes)

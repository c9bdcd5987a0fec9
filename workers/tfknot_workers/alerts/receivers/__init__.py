"""The receivers, by their `type`. Each file has a `Receiver` and its settings; docs/extending.md shows one."""

RECEIVERS = {
    "slack": "slack:SlackSettings",
    "webhook": "webhook:WebhookSettings",
    "apprise": "apprise:AppriseSettings",
}
"""As `file:Class`. A file is imported only when the settings name its type."""

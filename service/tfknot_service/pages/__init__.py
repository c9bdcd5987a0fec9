"""The pages where an alert or a dashboard link lands. They are rendered on the server and run no script."""

from tfknot_service.pages import analyses, findings, fleet, links, manual, modules, plans, sign_in, silences, workspaces

_PARTS = (fleet, workspaces, findings, links, modules, analyses, plans, silences, manual, sign_in)
ROUTERS = tuple(part.router for part in _PARTS)

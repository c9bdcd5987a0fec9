import shutil
from contextlib import ExitStack, closing

import pytest

from tests.service.pages.site import Site
from tfknot_service.demo import Terminal, demo_settings, replay
from tfknot_service.demo.modules import serving_registry
from tfknot_workers.context import Context
from tfknot_workers.settings import Settings


@pytest.fixture(scope="session")
def replayed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with serving_registry(folder / "registry") as registry:
        context = Context(demo_settings(Settings(), folder, registry))
        with closing(context.database):
            context.database.migrate()
            replay(context, Terminal(), registry)
    return folder


@pytest.fixture
def open_site(replayed, tmp_path):
    """Opens a site on this test's own copy of the demo's fleet, or on an empty one."""
    with ExitStack() as stack:

        def open_site(*, empty=False, **settings):
            given = Settings(**settings)
            # The demo drops most settings.
            context = Context(
                demo_settings(given, tmp_path).model_copy(update={n: getattr(given, n) for n in settings})
            )
            stack.enter_context(closing(context.database))
            if empty:
                context.database.migrate()
            elif not (tmp_path / "bucket").exists():
                shutil.copytree(replayed, tmp_path, dirs_exist_ok=True)
            site = Site(context)
            stack.enter_context(site.client)
            return site

        yield open_site


@pytest.fixture
def site(open_site):
    return open_site()

import pytest
from support.recorded_tools import IN_GUEST, disks, tools  # noqa: F401 - fixtures


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if IN_GUEST:  # tests that answer from recordings elsewhere run for real here
        for item in items:
            if "tools" in item.fixturenames and not item.get_closest_marker("vm"):
                item.add_marker(pytest.mark.vm(recorded=True))
    else:  # not even `-m ''` may run the others on a real machine
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("vm")])
        items[:] = [item for item in items if not item.get_closest_marker("vm")]

import os


def pytest_collection_modifyitems(config, items):
    """Not even `-m ''` may run them on a real machine."""
    if "SALTERN_TEST_IN_VM" not in os.environ:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("vm")])
        items[:] = [item for item in items if not item.get_closest_marker("vm")]

"""The alternatives functions with the real update-alternatives."""

import pytest
from support.throwaway import require_tools, root  # noqa: F401

pytestmark = pytest.mark.system


def test_the_functions(root):  # noqa: F811
    require_tools("update-alternatives")
    call, link = root.salt_call, "/usr/local/bin/tool"
    assert call("alternatives.show_current", "tool") is False
    assert "using /bin/true" in call("alternatives.install", "tool", link, "/bin/true", 9)
    assert call("alternatives.install", "tool", link, "/bin/false", 1) == ""
    assert call("alternatives.check_exists", "tool", "/bin/false") is True
    assert call("alternatives.check_installed", "tool", "/bin/false") is False
    assert "in manual mode" in call("alternatives.set", "tool", "/bin/false")
    assert call("alternatives.display", "tool").startswith("tool - manual mode\n")
    assert "using /bin/true" in call("alternatives.auto", "tool")
    assert "using /bin/false" in call("alternatives.remove", "tool", "/bin/true")
    assert call("alternatives.show_current", "tool") == "/bin/false"

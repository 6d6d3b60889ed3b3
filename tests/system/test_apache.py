"""The extension saltext-apache, as published, with Debian's Apache. See test_mysql.py."""

import os
import sysconfig

import pytest
from support.converging import converge, refusal
from support.throwaway import BIN, require_tools, throwaway, unavailable

pytestmark = pytest.mark.system

FETCH = """
from urllib.request import ProxyHandler, build_opener
page = build_opener(ProxyHandler({})).open("http://127.0.0.1:8080/")
print(page.headers["X-Shop"], page.read().decode())
"""


@pytest.fixture(scope="module")
def root():
    require_tools("apache2ctl")
    if not (extensions := os.environ.get("SALTERN_TEST_EXTENSIONS")):
        unavailable("needs SALTERN_TEST_EXTENSIONS, a folder that holds saltext-apache")
    with throwaway() as root:
        root.copy_in(extensions, sysconfig.get_path("purelib"))
        yield root


def test_the_states_set_up_a_site_that_apache_serves(root):
    root.write("/var/www/shop/index.html", "welcome")
    host = [{"this": "*:8080"}, {"DocumentRoot": "/var/www/shop"}, {"Header": "set X-Shop open"}]
    config = [{"Listen": "127.0.0.1:8080"}, {"VirtualHost": host}]
    converge(root, "apache.configfile", "/etc/apache2/sites-available/shop.conf", config=config)
    converge(root, "apache_module.enabled", "headers")
    converge(root, "apache_site.enabled", "shop")
    converge(root, "apache_conf.disabled", "serve-cgi-bin")
    assert "headers_module" in root.salt_call("apache.modules")["shared"]
    root.salt_call("apache.signal", "start")
    assert root.run([f"{BIN}/python", "-c", FETCH]).stdout == "open welcome\n"


def test_a_module_that_apache_lacks_fails(root):
    assert "Failed to enable" in refusal(root, "apache_module.enabled", "no_such_module")

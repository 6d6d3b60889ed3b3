"""pyenv, with a script in the place of the one that downloads and compiles."""

import pytest
from support.converging import converge, refusal
from support.stand_ins import stand_in  # noqa: F401 - a fixture

PYENV = """\
    #!/bin/sh
    cd "$PYENV_ROOT"; mkdir -p versions
    case "$*" in
        "install --list") printf 'Available versions:\\n  3.12.1\\n  3.13.1\\n';;
        "install 3."*) mkdir versions/$2; echo "Installed $2 $CFLAGS" >&2;;
        install*) echo "definition not found: $2" >&2; exit 2;;
        uninstall*) rm -r versions/$3;;
        versions*) ls versions;;
        global) cat version 2>/dev/null || echo system;;
        global*) echo $2 > version;;
    esac
"""


@pytest.fixture
def clones(site, stand_in):  # noqa: F811
    site.configure(**{"pyenv.root": str(site.work / "pyenv"), "pyenv.build_env": "CFLAGS='-O2 -g'"})
    script = site.write("pyenv", PYENV)
    return stand_in("git", f"[ $1 = pull ] || {{ mkdir -p $4/bin; install {script} $4/bin; }}")


def test_states(site, clones):
    changes = converge(site, "pyenv.installed", "python-3.13.1", default=True)["changes"]
    assert changes == {"pyenv": "Installed", "3.13.1": "Installed", "default": "3.13.1"}
    assert site.state("pyenv.install_pyenv", "it")["comment"] == "pyenv is already installed"
    assert "definition not found" in refusal(site, "pyenv.installed", "nonesuch")
    changes = converge(site, "pyenv.absent", "3.13.1")["changes"]
    assert changes == {"default": "system", "3.13.1": "Uninstalled"}
    assert len(clones()) == 1


def test_functions(site, clones):
    assert (site.call("pyenv.is_installed"), site.call("pyenv.update")) == (False, False)
    assert (site.call("pyenv.install"), site.call("pyenv.update")) == (True, True)
    assert site.call("pyenv.list") == ["3.12.1", "3.13.1"]
    assert site.call("pyenv.install_python", "3.12.1") == "Installed 3.12.1 -O2 -g"
    assert site.call("pyenv.versions") == ["3.12.1"]
    assert (site.call("pyenv.default"), site.call("pyenv.get_default")) == ("system", "system")
    site.write("work/pyenv/shims/python", '#!/bin/sh\necho "$1$PYENV_VERSION"').chmod(0o755)
    assert site.call("pyenv.do", "python 'a b'") == "a b"
    assert site.call("pyenv.do_with_python", "3.12.1", "python") == "3.12.1"
    assert (site.call("pyenv.rehash"), site.call("pyenv.uninstall_python", "3.12.1")) == (
        True,
        True,
    )

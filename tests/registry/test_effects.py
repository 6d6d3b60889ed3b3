import subprocess
import sys
from textwrap import dedent

import pytest
from msgspec import NODEFAULT

from saltern.registry.functions import built_in_names, find_built_in


def names_with(effect):
    return [n for n in built_in_names("modules") if find_built_in("modules", n).effect == effect]


@pytest.mark.parametrize(
    ("kind", "name", "effect"),
    [
        ("modules", "pillar.get", "data"),
        ("modules", "cp.list_master", "data"),
        ("modules", "slsutil.file_exists", "data"),
        pytest.param("modules", "random.seed", "data", id="seeded by the id"),
        pytest.param("modules", "random.rand_int", "reads", id="the seed is optional"),
        pytest.param("modules", "pillar.file_exists", "reads", id="takes any path"),
        pytest.param("modules", "cp.get_file_str", "reads", id="takes any URL"),
        pytest.param("modules", "pillar.items", "reads", id="asks the master"),
        pytest.param("modules", "test.fib", "reads", id="reports its time"),
        pytest.param("modules", "test.cross_test", "reads", id="only calls by name"),
        pytest.param("modules", "cp.cache_file", "reads", id="fills the cache"),
        pytest.param("modules", "pkg.latest_version", "reads", id="refreshes lists"),
        pytest.param("modules", "file.find", "writes", id="delete="),
        pytest.param("modules", "http.query", "writes", id="method=POST"),
        pytest.param("modules", "archive.list", "writes", id="options= is a command"),
        pytest.param("modules", "git.diff", "writes", id="opts=--output"),
        pytest.param("modules", "dnsutil.serial", "writes", id="update=True"),
        pytest.param("modules", "slsutil.renderer", "writes", id="renders Python"),
        pytest.param("modules", "net.cli", "writes", id="any command of a device"),
        ("runners", "manage.up", "reads"),
        pytest.param("runners", "manage.down", "writes", id="removekeys=True"),
    ],
)
def test_effect(kind, name, effect):
    assert find_built_in(kind, name).effect == effect


def test_a_users_function_writes_even_under_a_built_in_name(site):
    site.write("states/_modules/grains.py", "def get(key):\n    return key\n")
    site.call("saltutil.sync_modules")
    assert site.context().function("grains.get").effect == "writes"


def test_functions_that_run_inline_need_only_grains_and_config(site):
    """They run on the minion's loop, where asking the minion for anything would block for good."""
    ctx = site.context()
    ctx.grains, ctx.extensions = {"os_family": "Debian"}, None
    ctx.node = None
    arguments = {"grains.equals": ["a", "b"], "grains.filter_by": [{"Debian": 1}]}
    inline = [name for name in names_with("data") if name.startswith(("test.", "grains."))]
    assert "test.ping" in inline
    for name in set(inline) - {"test.exception", "test.raise_exception"}:
        function = find_built_in("modules", name)
        required = ["a"] * sum(
            p.default is NODEFAULT for p in function.signature.parameters.values()
        )
        function.call(ctx, arguments.get(name, required), {})


def touches(site, names):
    """Call each with several kinds of argument, and list what an audit hook sees it do."""
    script = """
        import os, sys
        from msgspec import NODEFAULT
        from saltern.config import load_minion
        from saltern.compat.standalone import Standalone
        from saltern.errors import SalternError
        from saltern.registry import Context

        config = load_minion(sys.argv[1])
        ctx = Context(config, Standalone(config))
        ctx.grains, ctx.pillar, ctx.files
        samples = [config.conf_file, "10.0.0.1", "json", "base", "Argon", "YQ==", "sha1=a", 1]
        samples += [{"a": {}}, [{}]]

        def call(name):
            function = ctx.function(name)
            count = sum(p.default is NODEFAULT for p in function.signature.parameters.values())
            for sample in samples:
                try:
                    function.call(ctx, [sample] * count, {})
                except (SalternError, OSError, ValueError, TypeError):
                    pass

        def hook(event, args):
            is_path = event in ("open", "os.listdir", "os.scandir")
            if is_path and str(args[0]).startswith(config.file_roots["base"][0]):
                return
            if is_path or event.startswith(("os.", "socket.", "subprocess.", "shutil.")):
                print(name, event)

        for name in sys.argv[2:]:
            call(name)  # so that the hook does not see lazy imports
        sys.addaudithook(hook)
        for name in sys.argv[2:]:
            call(name)
    """
    command = [sys.executable, "-c", dedent(script), site.config_dir, *names]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines())


def test_no_data_function_touches_the_host(site):
    # file.read shows that the hook works.
    assert touches(site, [*names_with("data"), "file.read"]) == {"file.read open"}

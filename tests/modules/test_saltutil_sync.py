from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from saltern.errors import CommandError
from saltern.modules.saltutil.copying import sync_kinds


def module(value):
    return f"def f():\n  return {value!r}"


def test_a_site_without_python_writes_nothing(site):
    ctx = site.context()
    assert not any(sync_kinds(ctx).values())
    assert not Path(ctx.config.extension_modules).exists()
    assert site.call("saltutil.list_extmods") == {}


def test_the_running_job_sees_edits_and_removals(site):
    ctx, file = site.context(), site.write("states/_modules/m.py", module(1))
    for value in (1, 2):
        file.write_text(module(value))
        vars(ctx).pop("files", None)
        assert sync_kinds(ctx)["modules"] == ["modules.m"]
        assert ctx.call("m.f") == value
    assert site.call("saltutil.list_extmods") == {"modules": ["m"]}
    file.unlink()
    del ctx.files
    assert sync_kinds(ctx)["modules"] == ["modules.m"]
    assert ctx.find("m.f") is None


def test_a_job_sees_what_another_job_copied(site):
    site.write("states/_modules/m.py", module(1))
    ctx = site.context()
    assert ctx.find("m.f") is None
    sync_kinds(site.context())
    assert sync_kinds(ctx)["modules"] == []
    assert ctx.call("m.f") == 1


def test_jobs_at_once_copy_each_file_once(site):
    for number in range(20):
        site.write(f"states/_modules/m{number}.py", module(number))

    def job(ctx):
        copied = ctx.call("saltutil.sync_modules")
        assert [ctx.call(f"m{number}.f") for number in range(20)] == list(range(20))
        return copied

    with ThreadPoolExecutor(6) as pool:
        copied = [
            name for names in pool.map(job, [site.context() for _ in range(6)]) for name in names
        ]
    assert sorted(copied) == sorted(f"modules.m{number}" for number in range(20))


def test_environments_come_from_the_top_file_and_the_last_wins(site):
    roots = {env: [str(site.root / env)] for env in ("base", "dev", "other")}
    site.configure(file_roots=roots)
    site.write("base/top.sls", "base: {'*': [a]}\ndev: {'web*': [a]}\nother: {'db*': [a]}")
    for env in roots:
        site.write(f"{env}/_modules/m.py", module(env))
    assert site.call("saltutil.sync_modules") == ["modules.m"]
    assert site.call("saltutil.sync_modules") == []
    assert site.call("m.f") == "dev"
    site.call("saltutil.sync_modules", "base,other")
    assert site.call("m.f") == "other"


def test_settings_limit_what_is_copied_and_removed(site):
    files = [site.write(f"states/_modules/{name}.py", module(name)) for name in "abc"]
    site.configure(extmod_whitelist={"modules": ["a", "b"]}, extmod_blacklist={"modules": ["b"]})
    assert sync_kinds(site.context())["modules"] == ["modules.a"]
    files[0].unlink()
    site.configure(clean_dynamic_modules=False)
    site.call("saltutil.sync_modules")
    assert site.call("a.f") == "a"


def test_a_module_may_turn_into_a_package_and_back(site):
    for path in ("m.py", "m/__init__.py", "m.py"):
        file = site.write(f"states/_modules/{path}", module(path))
        site.call("saltutil.sync_modules")
        assert site.call("m.f") == path
        file.unlink()


def test_syncing_grains_refreshes_grains_and_pillar(site):
    site.write("pillar/top.sls", "base: {'*': [p]}")
    site.write("pillar/p.sls", "rack: {{ grains.get('rack', 0) }}")
    site.write("states/_grains/g.py", module({"rack": 4}))
    ctx = site.context()
    assert ctx.pillar == {"rack": 0}
    assert ctx.call("saltutil.sync_grains") == ["grains.g"]
    assert ctx.pillar == {"rack": 4}


def test_only_a_masterless_minion_syncs_pillar_modules(site):
    site.configure(file_client="remote")
    with pytest.raises(CommandError, match="run on the master"):
        site.call("saltutil.sync_pillar")


FOLDERS = {"proxymodules": "proxy", "outputters": "output"}
NAMES = (
    *("beacons", "clouds", "engines", "executors", "grains", "log_handlers", "matchers"),
    *("modules", "output", "outputters", "pillar", "proxymodules", "renderers", "resources"),
    *("returners", "sdb", "serializers", "states", "thorium", "tops", "utils", "wrapper"),
)


@pytest.mark.parametrize("name", NAMES)
def test_each_function_copies_its_own_kind_once(site, name):
    kind = FOLDERS.get(name, name)
    for each in {FOLDERS.get(other, other) for other in NAMES}:
        site.write(f"states/_{each}/m.py", module({}))
    assert site.call(f"saltutil.sync_{name}", refresh=False) == [f"{kind}.m"]
    assert site.call(f"saltutil.sync_{name}", refresh=False) == []
    assert site.call("saltutil.list_extmods") == {kind: ["m"]}


def test_refreshing_lets_a_running_job_see_edits(site):
    site.configure(module_dirs=[str(site.root / "own")])
    site.write("pillar/top.sls", "base: {'*': [p]}")
    site.write("pillar/p.sls", "rack: {{ grains.get('rack', 0) }}")
    site.write("own/modules/m.py", module(1))
    ctx = site.context()
    assert (ctx.call("m.f"), ctx.pillar) == (1, {"rack": 0})
    site.write("own/modules/m.py", module(2))
    site.write("conf/grains", "rack: 4")
    assert ctx.call("m.f") == 1
    assert ctx.call("saltutil.refresh_modules") is True
    assert ctx.call("m.f") == 2
    assert ctx.call("saltutil.refresh_grains", refresh_pillar=False) is True
    assert (ctx.grains["rack"], ctx.pillar) == (4, {"rack": 0})
    assert ctx.call("saltutil.refresh_grains") is True
    assert ctx.pillar == {"rack": 4}

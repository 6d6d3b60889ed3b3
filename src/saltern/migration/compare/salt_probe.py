"""Salt's side of a comparison. This is a script for Salt's own Python, which may be 3.6.

It reads one job from stdin and writes one answer to stdout, both as MessagePack. `records` has
their shapes. All that Salt caches goes to the scratch folders that the job names.
"""

import copy
import functools
import inspect
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

import msgpack
import salt.cache
import salt.config
import salt.daemons.masterapi
import salt.fileserver
import salt.loader
import salt.loader.context
import salt.loader.lazy
import salt.pillar
import salt.state
import salt.states.file
import salt.utils.extmods
import salt.utils.files
import salt.utils.minions
import salt.utils.stringutils
import salt.utils.templates
import salt.utils.url
import salt.version

_SALT_FOLDER = os.path.dirname(salt.__file__) + os.sep
_SYNCED = ("utils", "modules", "states", "renderers", "serializers", "sdb", "matchers")


def plain(data: Any) -> Any:
    if isinstance(data, Mapping):
        return {key: plain(value) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [plain(each) for each in data]
    if isinstance(data, int) and abs(data) >= 2**63:
        return str(data)
    return data if isinstance(data, (str, bytes, int, float, type(None))) else str(data)


def _calling_file() -> str:
    return sys._getframe(2).f_code.co_filename


def _is_sites(file: str) -> bool:
    """Whether code is a template or the site's Python, and not part of Salt or an extension."""
    return bool(file) and not (file.startswith((_SALT_FOLDER, __file__)) or "/saltext/" in file)


class Master:
    """The master's settings, and what its cache knows of the minions."""

    def __init__(self, job: Any) -> None:
        self._real = salt.config.master_config(job["config"])
        self._cache = salt.cache.factory(self._real)
        self.opts = copy.deepcopy(self._real)
        self.opts.update(job["master_settings"], pillar_cache=False, minion_data_cache=False)

    def cached(self, minion: str, bank: str) -> Any:
        """A minion's `grains` or `mine`. Salt 3008 changed where they are kept."""
        old = self._cache.fetch("minions/" + minion, "mine" if bank == "mine" else "data") or {}
        return self._cache.fetch(bank, minion) or (old if bank == "mine" else old.get(bank)) or {}

    def minions(self) -> Any:
        folder = os.path.join(self._real["pki_dir"], "minions")
        accepted = os.listdir(folder) if os.path.isdir(folder) else []
        names = accepted or [*self._cache.list("grains"), *self._cache.list("minions")]
        return sorted({name for name in names if not name.startswith(".")})

    def mine(self, tgt: Any, fun: Any, tgt_type: str = "glob", **_: Any) -> Any:
        matcher = salt.utils.minions.CkMinions(self._real)
        found: Any = {}
        names = fun.split(",") if isinstance(fun, str) else fun
        for minion in matcher.check_minions(tgt, tgt_type, greedy=False)["minions"]:
            for name, entry in self.cached(minion, "mine").items():
                if name in names:
                    is_wrapped = isinstance(entry, dict) and "__saltmine_acl__" in entry
                    found.setdefault(name, {})[minion] = entry["__data__"] if is_wrapped else entry
        return found.get(fun, {}) if names == [fun] else found


class Guard:
    """Stands between the site's templates or Python and the functions that they call."""

    def __init__(self, job: Any, master: Master) -> None:
        self._job, self._master = job, master
        self.calls: Any = []
        self.is_on_minion = False

    def watch_calls(self) -> None:
        run = salt.loader.lazy.LoadedFunc.__call__

        def call(*positional: Any, **kwargs: Any) -> Any:
            function, args = positional[0], positional[1:]
            if function.loader.tag != "module" or not _is_sites(_calling_file()):
                return run(function, *args, **kwargs)
            is_own = _is_sites(getattr(sys.modules.get(function.func.__module__), "__file__", ""))
            real = functools.partial(run, function, *args, **kwargs)
            return self._answer(function.name, args, kwargs, real, is_own)

        salt.loader.lazy.LoadedFunc.__call__ = call

    def supply_absent_functions(self) -> None:
        """For `salt["a.b"]` and `salt.a.b` in templates, and `__salt__["a.b"]` in Python."""
        aliased, dunder = salt.utils.templates.AliasedLoader, salt.loader.context.NamedLoaderContext
        find, find_module, find_item = aliased.__getitem__, aliased.__getattr__, dunder.__getitem__

        def or_stand_in(look_up: Any, loader: Any, name: str) -> Any:
            try:
                return look_up(loader, name)
            except KeyError:
                if not self._may_load_elsewhere(name):
                    raise
                return lambda *args, **kwargs: self._answer(name, args, kwargs)

        def module_or_stand_in(loader: Any, module: str) -> Any:
            try:
                return find_module(loader, module)
            except AttributeError:
                functions = {
                    name.partition(".")[2]: staticmethod(loader[name])
                    for name in (*self._job["effects"], *self._job["answers"])
                    if name.startswith(module + ".")
                }
                if not functions:
                    raise
                return type(module, (), functions)

        def item_or_stand_in(context: Any, name: Any) -> Any:
            if context.name == "__salt__" and _is_sites(_calling_file()):
                return or_stand_in(find_item, context, name)
            return find_item(context, name)

        aliased.__getitem__ = lambda loader, name: or_stand_in(find, loader, name)
        aliased.__getattr__, dunder.__getitem__ = module_or_stand_in, item_or_stand_in

    def hold_http_filter(self) -> None:
        def query(url: str, method: str = "GET", **options: Any) -> Any:
            return self._answer("http.query", [url], dict(options, method=method))

        salt.utils.templates.JinjaFilter.salt_jinja_filters["http_query"] = query

    def _may_load_elsewhere(self, name: str) -> bool:
        """A minion may have the platform or the program for which this host lacks a module."""
        is_known = name in self._job["effects"] or name in self._job["answers"]
        file = os.path.join(_SALT_FOLDER, "modules", str(name).partition(".")[0] + ".py")
        if is_known or not os.path.isfile(file):
            return is_known
        with open(file, encoding="utf-8") as source:
            return "\ndef {}(".format(name.partition(".")[2]) in source.read()

    def _answer(
        self, name: str, args: Any, kwargs: Any, run: Any = None, is_own: bool = False
    ) -> Any:
        effect = "data" if is_own else self._job["effects"].get(name, "writes")
        record = {"name": name, "arguments": plain([args, kwargs])}
        given = self._given(name, args)
        if given:
            record.update(how="given", answer=given[0])
        elif name == "mine.get":
            record.update(how="mine", answer=plain(self._master.mine(*args, **kwargs)))
        elif name == "saltutil.runner" and list(args) == ["mine.get"]:
            found = self._master.mine(*kwargs.get("arg", ()), **kwargs.get("kwarg", kwargs))
            record.update(how="mine", answer=plain(found))
        elif run and effect == "data":
            return run()
        elif effect == "writes" and not self._job["run_commands"]:
            record.update(how="held", answer=self._empty(name))
        else:
            try:
                answer = run()
            except Exception:  # noqa: BLE001 - this host lacks the module, a program or a file
                record.update(how="failed", answer=self._empty(name))
            else:
                if self.is_on_minion or effect == "writes":
                    # What has changed something must not run again for Saltern.
                    how = "ran" if effect == "writes" else "read"
                    self.calls.append(dict(record, how=how, answer=plain(answer)))
                return answer
        self.calls.append(record)
        return copy.deepcopy(record["answer"])

    def _given(self, name: str, args: Any) -> Any:
        """The user's answers that fit a call. In a template, `cmd.run` means `cmd.shell`."""
        answers = self._job["answers"]
        key = "cmd.run" if name == "cmd.shell" and name not in answers else name
        if key not in answers:
            return []
        if not isinstance(answers[key], dict) or list(answers[key]) != ["when"]:
            return [answers[key]]
        text = " ".join(map(str, args))
        return [each for pattern, each in answers[key]["when"].items() if re.search(pattern, text)]

    def _empty(self, name: str) -> Any:
        empty = self._job["empty_answers"]
        return next((each for end, each in empty.items() if name.endswith(end)), "")


def survey(job: Any) -> Any:
    """Fetch git remotes once for all hosts, and list the minions."""
    master = Master(job)
    fileserver = salt.fileserver.Fileserver(master.opts)
    fileserver.init()
    fileserver.update()
    for git_pillar in salt.daemons.masterapi.init_git_pillar(master.opts):
        git_pillar.fetch_remotes()
    grains = {name: plain(master.cached(name, "grains")) for name in master.minions()}
    bare: Any = dict(
        master.opts, grains={}, extension_modules=master.opts["cachedir"], module_dirs=[]
    )
    folders = {
        "modules": salt.loader.minion_mods(bare).module_dirs,
        "states": salt.loader.states(bare, {}, {}, {}).module_dirs,
    }
    return {"version": salt.version.__version__, "grains": grains, "folders": plain(folders)}


def compile_host(job: Any) -> Any:
    master, grains = Master(job), job["grains"]
    guard = Guard(job, master)
    guard.watch_calls()
    guard.supply_absent_functions()
    if not job["run_commands"]:
        guard.hold_http_filter()
    salt.loader.grains = lambda *_, **__: copy.deepcopy(grains)
    opts = salt.config.apply_minion_config(job["minion_settings"], cache_minion_id=False)
    opts.update(grains=copy.deepcopy(grains), __fs_update=True, __role="minion")
    master.opts["__fs_update"] = True
    found: Any = {"calls": guard.calls}
    try:
        found["pillar"] = _pillar(master.opts, opts)
        if found["pillar"].get("_errors"):
            return {"calls": guard.calls, "errors": plain(found["pillar"]["_errors"])}
        guard.is_on_minion = True
        _states(master.opts, opts, found)
    except Exception as error:  # noqa: BLE001 - Salt raises anything
        found["errors"] = [type(error).__name__ + ": " + str(error)]
    return found


def _pillar(master: Any, opts: Any) -> Any:
    grains = copy.deepcopy(opts["grains"])
    compiler = salt.pillar.Pillar(
        copy.deepcopy(master), grains, opts["id"], opts["saltenv"], pillarenv=opts["pillarenv"]
    )
    return plain(compiler.compile_pillar())


def _states(master: Any, opts: Any, found: Any) -> None:
    class FinishedPillar:
        def compile_pillar(self, *_: Any, **__: Any) -> Any:
            return copy.deepcopy(found["pillar"])

        def destroy(self) -> None:
            """It holds no connection."""

    tops = _master_tops(master, opts)
    salt.pillar.get_pillar = lambda *_, **__: FinishedPillar()
    salt.state.BaseHighState._master_tops = lambda _: copy.deepcopy(tops)
    opts["pillar"] = copy.deepcopy(found["pillar"])
    highstate = _synced_highstate(opts, ["base"])
    environments = list(highstate.top_matches(highstate.get_top()))
    if environments not in ([], ["base"]):
        highstate = _synced_highstate(opts, environments)
    highstate.push_active()
    low = highstate.compile_low_chunks()
    found["own"] = {
        "modules": _own_functions(highstate.state.functions, opts, "modules"),
        "states": _own_functions(highstate.state.states, opts, "states"),
    }
    if not all(isinstance(state, dict) for state in low):
        found["errors"] = plain(low)
        return
    found["low"] = plain(low)  # a copy, as a template may change its context
    functions = highstate.state.functions
    found["files"] = [
        {
            "state": at,
            "name": str(name),
            "source": source,
            "text": _text(functions, state, name, source),
        }
        for at, state in enumerate(low)
        if state["state"] == "file" and state.get("template")
        for name, source in _templates(functions, state)
    ]


def _master_tops(master: Any, opts: Any) -> Any:
    tops: Any = {}
    for name, function in (salt.loader.tops(master) if master["master_tops"] else {}).items():
        if name in master["master_tops"]:
            tops.update(function(opts=opts, grains=opts["grains"]))
    return tops


def _synced_highstate(opts: Any, environments: Any) -> Any:
    for kind in _SYNCED:
        salt.utils.extmods.sync(opts, kind, saltenv=environments)
    return salt.state.HighState(opts)


def _own_functions(loader: Any, opts: Any, kind: str) -> Any:
    """The functions of the tree's own modules that load for this host."""
    folder = os.path.join(opts["extension_modules"], kind) + os.sep
    files = [name for name, entry in loader.file_mapping.items() if entry[0].startswith(folder)]
    for name in files:
        if name not in loader.loaded_files:
            loader._load_module(name)
    return [
        name
        for name, function in list(loader._dict.items())
        if getattr(function, "__globals__", {}).get("__file__", "").startswith(folder)
    ]


def _templates(functions: Any, state: Any) -> Any:
    """The destination and the URL of each template of a state. Inline contents have no URL."""
    if state["fun"] == "managed" and isinstance(state.get("contents"), str):
        yield state["name"], ""
    sources = state.get("source")
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, str) or not source.startswith("salt://"):
            return
        path, saltenv = salt.utils.url.parse(source)
        saltenv = saltenv or state.get("saltenv") or state["__env__"]
        if state["fun"] == "managed" and functions["cp.hash_file"](source, saltenv):
            yield state["name"], source
            return
        folder = path.rstrip("/") + "/"
        below = functions["cp.list_master"](saltenv, folder) if state["fun"] == "recurse" else []
        patterns = state.get("include_pat"), state.get("exclude_pat")
        links = functions["cp.list_master_symlinks"](saltenv, folder) if below else {}
        for file in (each for each in below if not (state.get("keep_symlinks") and each in links)):
            relative = file[len(folder) :]
            if salt.utils.stringutils.check_include_exclude(relative, *patterns):
                url = "salt://" + file + "?saltenv=" + saltenv
                yield os.path.join(state["name"], relative), url
        if below:
            return


def _text(functions: Any, state: Any, name: str, source: str) -> Any:
    """What a template renders to; None if Salt cannot render it here."""
    taken = {"state", "fun", "saltenv", *inspect.signature(salt.states.file.managed).parameters}
    stray = {key: value for key, value in state.items() if key not in taken and key[:2] != "__"}
    engine, saltenv = state["template"], state.get("saltenv") or state["__env__"]
    context, defaults = copy.deepcopy([state.get("context"), state.get("defaults")])
    encoding = state.get("encoding") or "utf-8"
    try:
        if not source:
            render = functions["file.apply_template_on_contents"]
            lines = "".join(line + "\n" for line in state["contents"].splitlines())
            lines = lines if state.get("contents_newline", True) else lines.rstrip("\n")
            return render(lines, engine, context, defaults, saltenv).encode(encoding)
        mode = state.get("file_mode" if state["fun"] == "recurse" else "mode")
        mode = None if str(mode).lower() == "keep" else salt.utils.files.normalize_mode(mode)
        access = state.get("user"), state.get("group"), mode, None
        path, _, _ = functions["file.get_managed"](
            name, engine, source, "", None, *access, saltenv, context, defaults, **stray
        )
        with open(path, "rb") as file:
            data = file.read()
        return data if encoding == "utf-8" else data.decode().encode(encoding)
    except Exception:  # noqa: BLE001 - it may need a file or a program that only the minion has
        return None


def main() -> None:
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the site's Python may print
    job = msgpack.unpackb(sys.stdin.buffer.read(), raw=False, strict_map_key=False)
    found = compile_host(job) if "grains" in job else survey(job)
    answer.write(msgpack.packb(found, use_bin_type=True, unicode_errors="replace"))
    answer.close()
    os._exit(0)  # Salt's own teardown is slow, and can hang


if __name__ == "__main__":
    main()

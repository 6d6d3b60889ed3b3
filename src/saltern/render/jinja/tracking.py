"""A render on a master, which follows hosts' text through a template. See `render.hosts`."""

import re
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, ValuesView
from functools import partial
from typing import Any

from jinja2 import Template
from jinja2.environment import TemplateModule
from jinja2.runtime import Context

from saltern.render.hosts.operations import follow, mask_quoted, note_printed
from saltern.render.hosts.text import HostText, mask_all
from saltern.render.inputs.mapping import unwatched
from saltern.render.jinja.functions import BoundFunction
from saltern.render.jinja.options import Options
from saltern.render.jinja.printing import printable
from saltern.render.jinja.templates import Render
from saltern.render.source import Source

# These give texts as they got them, or none.
_CHANGES_NO_TEXT = frozenset(["attr", "count", "d", "default", "dictsort", "items", "length"])
# These pick items, which are single characters if they are given a text.
_PICKS_ITEMS = frozenset(
    ["_each", "first", "list", "map", "reject", "rejectattr", "select", "selectattr"]
)
_VIEWS = (KeysView, ValuesView, ItemsView)
_GIVES_HOSTS_DATA = re.compile(r"mine\.get|saltutil\.cmd|cache\.(?:grains|mine)|salt\.execute")
_BEFORE_A_NODE = re.compile(r"(?:\A|[-:?]\s|[\n\[{,])\s*(?:&[\w-]+\s+)?\Z")  # or its anchor


class _Printed(str):
    """What `{{ }}` gave, as opposed to the template's own text."""

    __slots__ = ("mapping_mark", "masked")
    masked: str
    mapping_mark: str

    def __str__(self) -> str:
        return self


class TrackingRender(Render):
    is_tracking = True

    def __init__(self, source: Source, options: Options, host: HostText) -> None:
        super().__init__(source, options)
        self._host = host
        self.filters = _Filters(self.filters, self._tracked)
        self.__dict__.update(finalize=self._print, concat=self._concat)

    def get_template(self, name: Any, parent: str | None = None, globals: Any = None) -> Template:
        if isinstance(name, str):
            self._host.refuse_in_name(name, self.source.file)
        return super().get_template(name, parent, globals)

    def getitem(self, obj: Any, argument: Any) -> Any:
        item = super().getitem(obj, argument)
        if isinstance(obj, str) and isinstance(item, str):
            self._host.add(item, self._host.masked(obj)[argument])
        return item

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        run = partial(super().call_binop, context, operator)
        return self._follow(operator, run, (left, right), {})

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if type(function) is BoundFunction:
            return self._call_function(context, function, args, kwargs)
        if not self._host.is_active:
            return super().call(context, function, *args, **kwargs)
        method = getattr(function, "__dict__", {}).get("__wrapped__", function)  # as `format` is
        if not isinstance(subject := getattr(method, "__self__", None), str | bytes):
            return super().call(context, function, *args, **kwargs)

        def run(subject: Any, /, *args: Any, **kwargs: Any) -> Any:
            return Render.call(self, context, self.getattr(subject, name), *args, **kwargs)

        name = method.__name__
        return self._follow(name, run, (subject, *args), _own(kwargs))

    def _call_function(
        self, context: Context, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        host, name = self._host, function._function.name
        args = tuple(map(unwatched, args))
        kwargs = {key: unwatched(value) for key, value in kwargs.items()}
        command = args[0] if args else kwargs.get("cmd")
        if name.startswith("cmd.") and isinstance(command, str) and host.positions(command):
            from saltern.render.hosts.structure import check_command

            check_command(host, command, self.source.file)
        result = super().call(context, function, *args, **kwargs)
        asked = (args[0] if args else kwargs.get("name")) if name == "saltutil.runner" else name
        if _GIVES_HOSTS_DATA.match(str(asked)):
            host.receive(result, f"the result of {asked}")
        elif host.is_active or "decode" in name:
            follow(host, name, function, (list(args), _own(kwargs)), result)
        return result

    def _tracked(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        if name in _CHANGES_NO_TEXT:
            return function
        host, decodes = self._host, "decode" in name
        passed = getattr(function, "jinja_pass_arg", None)

        def tracked(*args: Any, **kwargs: Any) -> Any:
            if not (host.is_active or decodes):
                return function(*args, **kwargs)
            run = partial(function, args[0]) if passed else function
            return self._filter(name, run, args[1:] if passed else args, kwargs)

        if passed:
            tracked.__dict__["jinja_pass_arg"] = passed
        return tracked

    def _filter(
        self, name: str, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        host, subject = self._host, args[0]
        if name == "_concatenate":
            return self._concat([self._write(each, str(each)) for each in args])
        if name in _PICKS_ITEMS:
            self._take_apart(subject)
            return run(*args, **kwargs)
        if name in ("load_yaml", "load_json") and isinstance(subject, str | TemplateModule):
            text = self._text_of(subject)
            # A template that parses a host's whole text asks for its structure.
            if (mark := host.mark_in(text)) and host.masked(text) != mask_all(text, mark):
                from saltern.render.hosts.structure import check_json, check_yaml

                (check_yaml if name == "load_yaml" else check_json)(host, text, self.source.file)
                return run(*args, **kwargs)
        return self._follow(name, run, args, kwargs)

    def _follow(
        self, name: str, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        listed = [list(each) if isinstance(each, Iterator) else each for each in args]
        result = run(*listed, **kwargs)
        if isinstance(result, Iterator):
            self._take_apart(args[0])
        seen = [list(each) if isinstance(each, _VIEWS) else each for each in listed]
        seen = [self._text_of(each) for each in seen]
        follow(self._host, name, run, (seen, kwargs), result)
        return result

    def _take_apart(self, value: Any) -> None:
        for at in self._host.positions(value) if isinstance(value, str) else ():
            self._host.add(value[at], self._host.masked(value)[at])

    def _text_of(self, value: Any) -> Any:
        """An imported template stands for what it printed."""
        return self._concat(value._body_stream) if isinstance(value, TemplateModule) else value

    def _print(self, value: Any) -> Any:
        shown = printable(value)
        return self._write(value, str(shown)) if self._host.is_active else shown

    def _write(self, value: Any, text: str) -> str:
        host, value = self._host, self._text_of(value)
        if isinstance(value, _VIEWS):
            value = list(value)
        mapping_mark = note_printed(host, value)
        if not (mark := host.mark_in(value)) and not mapping_mark:
            return text
        printed = _Printed(text)
        printed.mapping_mark = mapping_mark
        if isinstance(value, str):
            printed.masked = host.masked(value)
        else:
            printed.masked = mask_quoted(text, mark) if mark else text
        return printed

    def _concat(self, pieces: Iterable[str]) -> str:
        texts = list(pieces)
        if not self._host.is_active:
            return "".join(texts)
        masks = list(texts)
        for at, text in enumerate(texts):
            if isinstance(text, _Printed):
                masks[at] = text.masked
                before = "".join(texts[max(at - 3, 0) : at])[-200:]
                if text.mapping_mark and not _BEFORE_A_NODE.search(before):
                    # A mapping where the template expects a word: its syntax is the host's too.
                    masks[at] = mask_all(text, text.mapping_mark)
        return self._host.join(texts, masks)


def _own(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Without what Jinja adds to every call in a loop or a block."""
    return {key: each for key, each in kwargs.items() if key not in ("_loop_vars", "_block_vars")}


class _Filters(dict[str, Any]):
    """Wraps each filter when a template first asks for it."""

    def __init__(self, plain: dict[str, Any], wrap: Callable[[str, Any], Any]) -> None:
        self._plain, self._wrap = plain, wrap

    def __missing__(self, name: str) -> Any:
        wrapped = self[name] = self._wrap(name, self._plain[name])
        return wrapped

    def __contains__(self, name: object) -> bool:
        return name in self._plain

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._plain else default

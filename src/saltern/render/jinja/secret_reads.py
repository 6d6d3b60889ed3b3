"""Noticing that a template reads a secret, whatever it then makes of it."""

from types import BuiltinMethodType, MethodType
from typing import Any

from jinja2.runtime import Context

from saltern.render.jinja.functions import BoundFunction
from saltern.render.jinja.sandbox import Sandbox
from saltern.secrecy.known import Secrets

_PLAIN = (str, int, bool)
_METHODS = (BuiltinMethodType, MethodType)  # those of a watched dict are written in Python


class SecretWatchingSandbox(Sandbox):
    """The values themselves are passed on untouched."""

    secrets: Secrets

    def getattr(self, obj: Any, attribute: str) -> Any:
        value = Sandbox.getattr(self, obj, attribute)
        known = self.secrets.values
        # Templates do little else than this, so plain values that are no secret take a short cut.
        if known and (type(value) not in _PLAIN or str(value) in known):
            self.secrets.note_read(attribute, value)
        return value

    def getitem(self, obj: Any, argument: Any) -> Any:
        value = Sandbox.getitem(self, obj, argument)
        if self.secrets.values:
            self.secrets.note_read(argument, value)
        return value

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        value = Sandbox.call(self, context, function, *args, **kwargs)
        kind, secrets = type(function), self.secrets
        if not secrets.values:
            return value
        is_method = kind in _METHODS and isinstance(function.__self__, dict)
        if is_method and function.__name__ in ("items", "values"):
            for key, item in function.__self__.items():
                secrets.note_read(key, item)
        elif is_method or kind is BoundFunction:
            secrets.note_read(args[0] if args else kwargs.get("key"), value)
        return value

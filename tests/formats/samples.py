"""Every record that crosses a link or rests on a disk, and made-up values for them."""

import pkgutil
import re
from importlib import import_module

import msgspec
from msgspec import Struct, inspect

import saltern.messages

JID = "20260101000000000000_1"

_MODULES = [
    *(f"messages.{module.name}" for module in pkgutil.iter_modules(saltern.messages.__path__)),
    "pillar.pinned",
    "store.feed",
    "tree.manifest",
    "tree.stored",
]
_OTHERS = [
    "minion.job_process.Trace",
    "minion.schedules._KeptPillar",
    "proxy.device.KnownGrains",
    "schedule.accounts.Accounts",
    "schedule.records.Cursor",
    "store.jobs.JobRecord",
    "store.jobs.Route",
    "store.tokens.Holder",
]
# Recordings are never edited, so a record keeps the name that it was first recorded under.
_MOVED = {
    "minion.job_process.Trace": "minion.jobs.process.JobFile",
    "minion.schedules._KeptPillar": "minion.features.schedules._StoredPillar",
    "schedule.accounts.Accounts": "schedule.history.SchedulerState",
}
_MOST_CHOICES = 16


def kind_named(name):
    module, _, kind = _MOVED.get(name, name).rpartition(".")
    return getattr(import_module(f"saltern.{module}"), kind)


def all_kinds():
    names = [
        f"{module}.{name}"
        for module in _MODULES
        for name, kind in vars(import_module(f"saltern.{module}")).items()
        if isinstance(kind, type) and issubclass(kind, Struct)
        if kind.__module__ == f"saltern.{module}"
    ]
    return {name: kind_named(name) for name in sorted(names + _OTHERS)}


def variants(kind):
    """The record with only what is required, and then whole, with each choice that a field has."""
    info = inspect.type_info(kind)
    least = kind(**{f.name: _value(f.type, f.name) for f in info.fields if f.required})
    return [least, *(_struct(info, choice) for choice in range(_MOST_CHOICES))]


def _struct(info, choice=0):
    values = {field.name: _value(field.type, field.name, choice) for field in info.fields}
    flipped = {f.name: not f.default for f in info.fields if isinstance(f.default, bool)}
    return info.cls(**values | flipped)


def _value(info, name, choice=0):
    match info:
        case inspect.Metadata():
            return _value(info.type, name, choice)
        case inspect.StructType():
            return _struct(info)
        case inspect.UnionType():
            return _value(info.types[min(choice, len(info.types) - 1)], name, choice)
        case inspect.LiteralType():
            return info.values[min(choice, len(info.values) - 1)]
        case inspect.StrType():
            return next(s for s in (name, JID, "a" * 64) if re.search(info.pattern or "", s))
        case inspect.BytesType():
            return msgspec.msgpack.encode(name).ljust(info.min_length or 0, b"x")
        case inspect.CollectionType():
            return [_value(info.item_type, name)]
        case inspect.TupleType():
            return [_value(item, name) for item in info.item_types]
        case inspect.DictType():
            key = "key" if info.key_type == inspect.AnyType() else _value(info.key_type, "key")
            return {key: _value(info.value_type, name)}
        case inspect.RawType():
            return msgspec.Raw(msgspec.msgpack.encode({"type": "DescribeSite"}))
    return {
        inspect.AnyType: {"text": "é", "numbers": [1, 2.5], "nothing": None},
        inspect.BoolType: True,
        inspect.FloatType: 1.5,
        inspect.IntType: 7,
        inspect.NoneType: None,
    }[type(info)]

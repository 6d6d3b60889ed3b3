import pytest

from saltern.errors import ArgumentError
from saltern.registry import ArgumentGroup
from saltern.registry.binding import Signature


class Access(ArgumentGroup, frozen=True, kw_only=True):
    user: str | None = None


def function(ctx, name: str, port: int = 80, force: bool = False, *, from_=None, access: Access):
    pass


def test_arguments_take_their_parameters_types():
    args, kwargs = Signature(function).bind([8080, "22"], {"force": "no", "from": [1], "user": 0})
    assert args == ["8080", 22, False]
    assert kwargs == {"from_": [1], "access": Access(user="0")}


@pytest.mark.parametrize(
    ("args", "kwargs", "words"),
    [
        ([], {}, "needs the argument 'name'"),
        ([1, 2, 3, 4], {}, "at most 3 arguments"),
        (["a"], {"name": "b"}, "two values for 'name'"),
        (["a"], {"forse": 1}, "Did you mean 'force'"),
        (["a", "http"], {}, "'port' must be a whole number"),
        ([["a"]], {}, "'name' must be text"),
    ],
)
def test_wrong_arguments_are_named(args, kwargs, words):
    with pytest.raises(ArgumentError, match=words):
        Signature(function).bind(args, kwargs)


@pytest.mark.parametrize("typed", ["test.pnig", "tset.ping"])
def test_a_mistyped_function_gets_a_hint(site, typed):
    returned = site.run(typed)
    assert returned.value == f"'{typed}' is not available. Did you mean 'test.ping'?"
    assert returned.retcode == 255


def test_the_config_can_disable_functions(site):
    site.configure(disable_modules=["test.echo"], whitelist_modules=["test"])
    assert site.call("test.ping")
    for name in ("test.echo", "cmd.run"):
        assert "the config disables it" in site.run(name, "true").value


def test_whatever_a_function_does_it_ends_as_a_value_and_a_status(site):
    site.write("states/_modules/odd.py", "def leave(): exit(0)\ndef no(): return {'result': False}")
    site.call("saltutil.sync_modules")
    assert site.run("odd.no").retcode == site.run("odd.leave").retcode == 1

about: packages, _utils, overrides, aliases, __init__, decorators, exit status and what a sync reports
config:
  fileserver_list_cache_time: 0  # or Salt misses files that a step adds
files:
  states/_utils/units.py: |
    def double(number):
        return 2 * number
  states/_modules/shop/__init__.py: |
    def price(item):
        return {"tea": 3}[item]
  states/_modules/shop/prices.py: "TABLE = {'tea': 3}\n"
  states/_modules/README.md: "not code\n"
  states/_modules/test.py: |
    def echo(text):
        return text.upper()
  states/_modules/kit.py: |
    import sys
    from os.path import join

    import salt.utils.decorators
    import salt.utils.functools
    from salt.exceptions import CommandExecutionError

    __virtual_aliases__ = ("toolkit",)
    SEEN = {}

    def __virtual__():
        return True

    def __init__(opts):
        SEEN["id"] = opts["id"]

    def seen():
        return SEEN

    again = salt.utils.functools.alias_function(seen, "again")

    def doubled(number, times=1, *rest):
        return __utils__["units.double"](number) * times

    def job(**kwargs):
        return [kwargs["__pub_fun"], __salt__["kit.keywords"](a=1)]

    def keywords(**kwargs):
        return sorted(kwargs)

    def dotted():
        return [__salt__.test.echo("x"), "no.such" in __salt__, sys.modules[__name__].SEEN]

    def status():
        __context__["retcode"] = 7
        return "seven"

    def caught():
        try:
            __salt__["cmd.run"]("true", cwd="@WORK@/missing")
        except CommandExecutionError:
            return "caught"

    @salt.utils.decorators.depends("no_such_library")
    def hidden():
        return True
steps:
  - saltutil.sync_all
  - saltutil.sync_modules
  - shop.price tea
  - test.echo quiet
  - kit.again
  - toolkit.seen
  - kit.doubled 4 times=2
  - kit.job
  - kit.dotted
  - kit.status
  - kit.caught
  - sys.list_functions kit 'shop.*'
  - sys.list_modules 'k?t*' shop
  - sys.argspec kit.doubled
  - {args: kit.doubled 1 colour=red, mentions: [colour]}
  - args: saltutil.sync_modules
    write: {states/_modules/shop/__init__.py: "def price(item):\n    return 4\n", states/_modules/test.py: null}
  - shop.price tea
  - test.echo quiet
  - args: saltutil.sync_modules extmod_whitelist=extra
    write: {states/_modules/extra.py: "def one():\n    return 1\n"}
  - sys.list_modules extra kit

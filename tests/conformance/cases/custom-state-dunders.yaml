about: what a user's state sees of the run, mod_init, loose results, and the saltutil states
config:
  fileserver_list_cache_time: 0  # or Salt misses files that a step adds
files:
  states/_states/probe.py: |
    def mod_init(low):
        __context__.setdefault("inits", []).append(low["name"])
        return True

    def look(name, **kwargs):
        changes = {
            "kwargs": sorted(kwargs),
            "low": [__low__["__id__"], __low__["fun"], __low__["__sls__"]],
            "ran": sorted(result["__id__"] for result in __running__.values()),
            "all": [low["name"] for low in __lowstate__],
            "env": __env__,
            "test": __opts__["test"],
            "inits": list(__context__["inits"]),
        }
        return {"name": name, "result": 1, "changes": changes, "comment": ["a", "b"]}

    def nested(name):
        made = __states__["file.directory"](name)
        refused = __states__["file.managed"](name + "/no/such", contents="x")
        changes = {"made": made["result"], "refused": refused["result"], "name": made["name"]}
        return {"name": name, "result": True, "changes": changes, "comment": ""}
  states/sync.sls: |
    code: saltutil.sync_states
    rest: saltutil.sync_all
  states/main.sls: |
    first:
      probe.look:
        - colour: teal
    second:
      probe.look:
        - require:
          - probe: first
    @WORK@/made: probe.nested
steps:
  - saltutil.sync_states
  - state.apply main
  - state.apply sync test=True
  - args: state.single saltutil.sync_modules code
    write: {states/_modules/fresh.py: "def one():\n    return 1\n"}
  - args: state.single saltutil.sync_all code
    write: {states/_grains/fresh.py: "def one():\n    return {'one': 1}\n"}
  - state.apply sync
  - grains.get one

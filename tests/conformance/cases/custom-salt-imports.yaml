about: the salt.utils names that users' modules import give Salt's answers
files:
  states/_modules/uses.py: |
    import salt.serializers.json
    import salt.serializers.yaml
    import salt.utils.args
    import salt.utils.data
    import salt.utils.dictdiffer
    import salt.utils.files
    import salt.utils.hashutils
    import salt.utils.json
    import salt.utils.network
    import salt.utils.url
    import salt.utils.yaml
    from salt.utils import dictupdate, stringutils, versions
    from salt.utils.atomicfile import atomic_open

    OLD = {"a": 1, "b": {"c": 2, "d": 3}, "gone": 1}
    NEW = {"a": 1, "b": {"c": 4, "e": 5}, "new": [1]}

    def data():
        d = salt.utils.data
        return [
            [d.is_true(v) for v in ("True", "yes", "1", 0, -1, None, [0])],
            d.decode({b"k": [b"v", (b"w",)]}),
            d.repack_dictlist(["a", {"b": [{"c": 1}]}], recurse=True),
            d.repack_dictlist([{"a": 1, "b": 2}]),
            d.traverse_dict_and_list(NEW, "new:0"),
            d.subdict_match(NEW, "b:c:4"),
            d.compare_dicts(OLD, NEW),
            d.stringify([1, b"x"]),
            dictupdate.merge(OLD, NEW),
            dictupdate.merge(OLD, NEW, "list"),
            dictupdate.update({"l": [1]}, {"l": [2]}, merge_lists=True),
        ]

    def diffs():
        d = salt.utils.dictdiffer
        flat, deep = d.diff(NEW, OLD), d.recursive_diff(OLD, NEW, ignore_missing_keys=False)
        return [
            [sorted(keys) for keys in (flat.added(), flat.removed(), flat.changed(), flat.unchanged())],
            d.deep_diff(OLD, NEW, ignore=["gone"]),
            [deep.diffs, deep.old_values, deep.new_values],
            [deep.added(), deep.removed(), deep.changed()],
            d.recursive_diff(OLD, NEW).diffs,
        ]

    def text():
        return [
            salt.utils.yaml.safe_dump(NEW, default_flow_style=False),
            salt.utils.yaml.safe_load("mode: 0644"),
            salt.serializers.yaml.serialize(NEW),
            salt.serializers.json.deserialize('{"a": 1}'),
            salt.utils.json.find_json('noise\n{"a":\n 1}\nmore'),
            [stringutils.dequote("'a'"), stringutils.to_unicode(b"x"), stringutils.to_none("None")],
            [stringutils.expr_match("web1", "web*"), stringutils.to_num("1.5")],
            salt.utils.hashutils.sha256_digest("x"),
            salt.utils.args.split_input("a, b"),
            salt.utils.args.clean_kwargs(a=1, __b=2),
            salt.utils.url.parse("salt://a/b?saltenv=dev"),
            salt.utils.url.create("a/b", "dev"),
            salt.utils.url.redact_http_basic_auth("see https://u:p@host/x"),
            [versions.version_cmp("1.10", "1.9"), versions.compare("2", ">=", "2.1")],
            versions.LooseVersion("1.2") < versions.LooseVersion("1.10"),
            salt.utils.network.mac2eui64("52:54:00:12:34:56"),
            salt.utils.network.mac2eui64("52:54:00:12:34:56", "2001:db8::/64"),
            [salt.utils.files.normalize_mode(mode) for mode in (644, "0o755", "2775")],
        ]

    def files():
        with atomic_open("@WORK@/old") as file:
            file.write("replaced\n")
        with atomic_open("@WORK@/new", "wb") as file:
            file.write(b"made\n")
        with salt.utils.files.flopen("@WORK@/locked", "w") as file:
            file.write("é\n")
        with salt.utils.files.fopen("@WORK@/crlf") as file:
            return [file.read(), salt.utils.hashutils.get_hash("@WORK@/old", "md5")]
  work/old: {text: "before\n", mode: "0640"}
  work/locked: "a much longer text\n"
  work/crlf: "a\r\nb\r\n"
steps:
  - saltutil.sync_modules
  - uses.data
  - uses.diffs
  - uses.text
  - uses.files

about: A user's state builds on the execution functions behind file.managed.
files:
  states/top.sls: "base: {'*': [main]}"
  states/motd: "hello {{ who }} {{ mode }}\n"
  states/SUMS: "0cc175b9c0f1b6a831c399e269772661  a\n92eb5ffee6ae2fec3ad71c777531578f  b\n"
  work/private: {text: "x\n", mode: "0644"}
  work/folder: {dir: true}
  states/_states/own.py: |
    def rendered(name, template=None):
        source, digest = __salt__["file.source_list"](["salt://no", "salt://motd"], "", __env__)
        path, total, error = __salt__["file.get_managed"](
            name, template, source, digest, None, None, None, "0640", None, __env__,
            {"who": "all"}, {"who": "none"}, False)
        return __salt__["file.manage_file"](
            name, path, None, source, total, None, None, "0640", None, __env__, "")

    def written(name):
        text = __salt__["file.apply_template_on_contents"]("{{ n }}", "jinja", {"n": 1}, {}, __env__)
        return __salt__["file.manage_file"](
            name, "", None, None, {}, None, None, None, None, __env__, "", True, contents=text)

    def closed(name):
        ret, old = __salt__["file.check_perms"](name, None, None, None, "0700")
        ret["changes"]["was"] = old["lmode"]
        return ret
  states/main.sls: |
    @WORK@/motd: {own.rendered: [template: jinja]}
    @WORK@/raw: own.rendered
    @WORK@/sub/one: own.written
    @WORK@/private: own.closed
    @WORK@/folder: own.closed
  states/where.sls: |
    in-{{ opts.saltenv }}: test.nop
steps:
  - state.apply
  - state.apply
  - state.apply where
  - file.get_source_sum source=b source_hash=salt://SUMS

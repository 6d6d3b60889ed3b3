about: file.managed with links, local hashes, encodings, accumulators and new_file_diff
files:
  pillar/top.sls: "base:\n  '*': [data]\n"
  pillar/data.sls: "a: one\nb: {c: two}\nblob: AAECgP/+\n"
  states/main.sls: |
    @WORK@/unlinked:
      file.managed:
        - contents: own
        - follow_symlinks: false
    @WORK@/joined:
      file.managed:
        - contents_pillar: [a, b/c]
        - contents_delimiter: /
    @WORK@/nothing:
      file.managed:
        - contents: ''
    @WORK@/shown:
      file.managed:
        - contents: [a, b]
        - new_file_diff: true
    @WORK@/deep/er/private:
      file.managed:
        - source: salt://plain
        - mode: 640
        - makedirs: true
    @WORK@/hashed:
      file.managed:
        - source: @WORK@/target
        - source_hash: @WORK@/SUMS
        - mode: 600
    @WORK@/only-mode:
      file.managed:
        - mode: 600
    @WORK@/was-binary:
      file.managed:
        - source: salt://plain
        - mode: 755
    @WORK@/facts:
      file.managed:
        - source: salt://facts.j2
        - template: jinja
        - mode: 644
        - colour: red
    collect:
      file.accumulated:
        - filename: @WORK@/collected
        - text: [x, y1, x]
        - require_in:
          - file: @WORK@/collected
    @WORK@/collected:
      file.managed:
        - source: salt://collected.j2
        - template: jinja
    @WORK@/decoded:
      file.decode:
        - contents_pillar: blob
    @WORK@/merged.json:
      file.serialize:
        - serializer: json
        - merge_if_exists: true
        - dataset: {a: 2, b: {c: 1, e: {f: 1}}, g: [1]}
    @WORK@/made/touched:
      file.touch:
        - makedirs: true
    @WORK@/pipe:
      file.mknod:
        - ntype: p
        - mode: 640
  states/latin.sls: |
    @WORK@/latin:
      file.managed:
        - contents: café
        - encoding: latin-1
  states/bad.sls: |
    wrong-hash:
      file.managed:
        - name: @WORK@/refused
        - source: @WORK@/target
        - source_hash: md5=00000000000000000000000000000000
    no-pillar:
      file.managed:
        - name: @WORK@/refused
        - contents_pillar: missing
    no-parent:
      file.managed:
        - name: @WORK@/no/parent
        - contents: x
    a-folder:
      file.managed:
        - name: @WORK@/deep
        - contents: x
    not-empty:
      file.managed:
        - name: @WORK@/refused
        - contents: ''
        - allow_empty: false
  states/plain: "plain\n"
  states/facts.j2: "{{ name }} {{ mode }} {{ user }} {{ saltenv }} {{ colour }}\n"
  states/collected.j2: "{{ accumulator['collect'] | join(',') }}\n"
  work/target: {text: "old\n", mode: "0640"}
  work/unlinked: {link: target}
  work/SUMS: "00000000000000000000000000000000  other\n814fa5ca98406a903e22b43d9b610105  target\n"
  work/only-mode: "mine\n"
  work/was-binary: {base64: AP8=}
  work/merged.json: '{"a": 1, "b": {"d": 1}, "z": 0}'
steps:
  - state.apply main test=True
  - state.apply main,latin
  - state.apply main,latin,bad

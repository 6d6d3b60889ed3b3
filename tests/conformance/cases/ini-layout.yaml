about: how the ini states and functions lay a file out, and what strict removes
files:
  states/main.sls: |
    layout:
      ini.options_present:
        - name: @WORK@/a.ini
        - sections:
            top: 2
            added: yes
            main: {revived: 1, last: ''}
    strict:
      ini.options_present:
        - name: @WORK@/b.ini
        - strict: true
        - no_spaces: true
        - sections:
            one: {x: 5}
    created:
      ini.options_present:
        - name: @WORK@/c.ini
        - separator: ':'
        - sections:
            one: {x: 5}
            two: {y: 6}
  work/a.ini: "; head\ntop=1\n\n\n[main]\n\n# revived = 0\nflag\n\nlong = a\n  b\n[other]\nk=v\n"
  work/b.ini: "t = 0\n[one]\nx = 1\ny = 2\n[two]\nz = 3\n"
steps:
  - state.apply main test=True
  - state.apply main
  - ini.get_ini @WORK@/a.ini
  - ini.get_option @WORK@/a.ini main long
  - "ini.set_option @WORK@/a.ini '{other: {k: w}}'"
  - ini.remove_option @WORK@/a.ini main long
  - ini.remove_section @WORK@/a.ini other

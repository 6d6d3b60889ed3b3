about: the execution functions that edit and search text
files:
  work/f: "one\ntwo\n#three\n"
steps:
  - file.replace @WORK@/f 'o$' 0 dry_run=True
  - file.replace @WORK@/f nothing x
  - file.line @WORK@/f half mode=insert before=two
  - file.blockreplace @WORK@/f '<<' '>>' inside append_if_not_found=True backup=False
  - file.append @WORK@/f a b
  - file.prepend @WORK@/f args=k=v
  - file.comment @WORK@/f '^(one|two)'
  - file.uncomment @WORK@/f three backup=False
  - file.search @WORK@/f '^THREE$' 'flags=[IGNORECASE]' multiline=True
  - file.contains_regex @WORK@/f '^two' '#'
  - file.contains_glob @WORK@/f '*thr?e*'
  - file.grep @WORK@/f ABSENT -- -i
  - file.sed @WORK@/f three 3/3 limit=^t

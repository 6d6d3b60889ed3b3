about: the text-editing states through links, on unterminated files and with their rarer arguments
files:
  states/main.sls: |
    {% macro edit(function, file) %}
    {{ file }}:
      file.{{ function }}:
        - name: @WORK@/{{ file }}
        {%- for key, value in kwargs | dictsort %}
        - {{ key }}: {{ value | json }}
        {%- endfor %}
    {% endmacro %}
    {{ edit('replace', 'link', pattern='old', repl='new') }}
    {{ edit('replace', 'dos', pattern='a=\\d', repl='a=2', backup=False) }}
    {{ edit('replace', 'to-unix', pattern='\\r$', repl='', backup=False) }}
    {{ edit('replace', 'literal', pattern='DIR', repl='C:\\new', backslash_literal=True, show_changes=False) }}
    {{ edit('replace', 'fallback', pattern='^(n)=1', repl='\\1=2', not_found_content='n=2', append_if_not_found=True) }}
    {{ edit('replace', 'number', pattern='80$', repl=8000, backup=False) }}
    {{ edit('line', 'between', mode='ensure', content='new', after='top', before='bottom') }}
    {{ edit('line', 'before', mode='ensure', content='  new', before='bottom', indent=False) }}
    {{ edit('line', 'unterminated', mode='insert', content='tail', after='last') }}
    {{ edit('line', 'last', mode='replace', content='LAST', match='(?i)last', show_changes=False) }}
    {{ edit('line', 'twice', mode='delete', content='dup') }}
    {{ edit('line', 'ambiguous', mode='ensure', content='x', after='dup') }}
    {{ edit('keyvalue', 'surplus', key='a', value='1') }}
    {{ edit('keyvalue', 'all', key='a', value='X', count=-1, value_ignore_case=True) }}
    {{ edit('keyvalue', 'pruned', key_values={'a': 1, 'b': 'two', 'c': '3'}, prune=True, prepend_if_not_found=True) }}
    {{ edit('keyvalue', 'created', key='a', value='1', create_if_missing=True) }}
    {{ edit('keyvalue', 'ignored', key='a', value='1', ignore_if_missing=True) }}
    {{ edit('blockreplace', 'block-indented', marker_start='<<', marker_end='>>', content='a\nb') }}
    {{ edit('blockreplace', 'block-dos', marker_start='<<', marker_end='>>', content='a\n', append_newline=True, prepend_if_not_found=True, backup=False) }}
    {{ edit('blockreplace', 'block-source', source='salt://part', context={'n': 1}, insert_before_match='^b', backup=False) }}
    {{ edit('blockreplace', 'block-open', marker_start='<<', marker_end='>>', content='a') }}
    {{ edit('append', 'spaced', text=['a = 1', 'b\nc', 5]) }}
    {{ edit('append', 'exact', text='a = 1', ignore_whitespace=False, show_changes=False) }}
    {{ edit('append', 'sources', sources=['salt://part', 'salt://other'], defaults={'n': 2}) }}
    {{ edit('prepend', 'new', text='first') }}
    {{ edit('comment', 'slashes', regex='^debug.*$', char='//') }}
    {{ edit('comment', 'lacking', regex='^debug', ignore_missing=True) }}
    {{ edit('uncomment', 'doubled', regex='^x=', backup='.old') }}
  states/patch.sls: |
    @WORK@/patched:
      file.patch:
        - source: salt://one.patch
    @WORK@/tree:
      file.patch:
        - source: salt://one.patch
        - strip: 1
    @WORK@/spaced:
      file.patch:
        - source: salt://one.patch
  states/one.patch: "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n one\n-two\n+three\n"
  states/part: "part {{ n }}\n"
  states/other: "other"
  work/target: {text: "old\n", mode: "0640"}
  work/link: {link: target}
  work/dos: "a=1\r\nb=1\r\n"
  work/to-unix: "a\r\nb\r\n"
  work/literal: "DIR\n"
  work/fallback: "é=1"
  work/number: "port 80\n"
  work/between: "  top\nold\nbottom\n"
  work/before: "top\nbottom\n"
  work/unterminated: "first\nlast"
  work/last: "first\n\tlast"
  work/twice: "dup\nkeep\ndup\n"
  work/ambiguous: "dup\ndup\n"
  work/surplus: "a=0\n a=1\na=1\nab=2\n"
  work/all: "a=x\na=y\n#a=z\na=z\n"
  work/pruned: "# note\nz=1\na=0\n"
  work/block-indented: "<<\nold\n  >> end"
  work/block-dos: "x\r\n"
  work/block-source: "a\nb\n"
  work/block-open: "<<\n"
  work/spaced: "  a=1\nb\n"
  work/exact: "a=1\n"
  work/sources: ""
  work/slashes: "debug on\nquiet\ndebug off"
  work/lacking: "x\n"
  work/doubled: "#x=1\n# x=2\ny=3\n"
  work/patched: "one\ntwo\n"
  work/tree/f: "one\ntwo\n"
steps:
  - state.apply main test=True
  - state.apply main
  - state.apply main
  - state.apply patch
  - state.apply patch

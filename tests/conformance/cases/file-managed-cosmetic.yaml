about: file.managed's ignore_ordering, ignore_whitespace and ignore_comment_characters hold back requisites.
files:
  work/order: "b\na\n"
  work/space: "  a\n\nb \n"
  work/comment: "a # old\n; note\nb\n"
  work/real: "a\nc\n"
  work/indent: " a\nb\n"
  states/main.sls: |
    {% for name, option in [
      ('order', 'ignore_ordering: true'),
      ('space', 'ignore_whitespace: true'),
      ('comment', 'ignore_comment_characters: ["#", ";"]'),
      ('real', 'ignore_whitespace: true'),
      ('indent', 'ignore_ordering: true'),
    ] %}
    {{ name }}:
      file.managed:
        - name: @WORK@/{{ name }}
        - contents: {{ '"a # new\\nb"' if name == 'comment' else '"a\\nb"' }}
        - {{ option }}
    {{ name }}-onchanges:
      test.succeed_with_changes:
        - onchanges:
          - file: {{ name }}
    {{ name }}-watch:
      cmd.wait:
        - name: echo {{ name }}
        - watch:
          - file: {{ name }}
    {% endfor %}
steps:
  - state.apply main test=True
  - state.apply main

about: what imports and file templates see, the order of keys, and Jinja options
config:
  jinja_env: {trim_blocks: true}
files:
  pillar/top.sls: "base:\n  '*': [data]\n"
  pillar/data.sls: "app: {z: 1, a: {y: 2, b: 3}}\n"
  states/lib/where.jinja: "{% set here = [tpldir, tplfile, tpldot, sls, slspath] | join(' ') %}{% set seen = [] %}"
  states/lib/ordered.yaml: "z: 1\na: 2\n"
  states/app/near.jinja: "{% set here = [tpldir, tplfile] | join(' ') %}"
  states/app/file.jinja: |
    {% for name in ['sls', 'tpldir', 'slspath', 'saltenv', 'source', 'context'] %}
    {{ name }}={{ name in show_full_context() }}
    {% endfor %}
    {{ given | yaml }} {{ given.inner | yaml }} {{ pillar.app | yaml }} {{ salt['pillar.get']('app') | yaml }}
    {{ given }} {{ salt.slsutil.serialize('yaml', given) }}
  states/app/header.jinja: |
    #jinja2: {"variable_start_string": "<<", "variable_end_string": ">>", "trim_blocks": false}
    {% if true %}
    << 1 + 1 >> {{ kept }}
    {% endif %}
  states/app/init.sls: |
    {% from './near.jinja' import here as near %}
    {% from 'lib/where.jinja' import here, seen %}
    {% from 'lib/where.jinja' import here as mine with context %}
    {% import 'lib/where.jinja' as again %}
    {% import_yaml 'lib/ordered.yaml' as ordered %}
    {% include 'absent.jinja' ignore missing %}
    {% do seen.append(1) %}
    {% do pillar.update({'left': 'by app'}) %}
    {% profile as 'timed' %}{% set inside = 'visible' %}{% endprofile %}
    include: [other]
    @WORK@/seen:
      file.managed:
        - contents: |
            {{ near }} / {{ here }} / {{ mine }} / {{ tpldir }} / {{ again.seen }} / {{ inside }}
            {{ ordered | yaml }} {{ pillar.app | yaml }} {{ salt['pillar.get']('app') | yaml }}
    @WORK@/file:
      file.managed:
        - source: salt://app/file.jinja
        - template: jinja
        - context:
            given: {z: 1, inner: {y: 1, b: 2}}
    @WORK@/header:
      file.managed:
        - source: salt://app/header.jinja
        - template: jinja
  states/other.sls: |
    {% from 'lib/where.jinja' import seen %}
    @WORK@/other:
      file.managed:
        - contents: "{{ seen }} {{ pillar.get('left') }}"
steps:
  - state.apply app

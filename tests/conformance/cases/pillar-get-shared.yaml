about: What a template changes in a value from pillar.get, later templates of the run see.
files:
  pillar/top.sls: "base: {'*': [app]}"
  pillar/app.sls: "app: {port: 80, hosts: [a]}"
  states/app.conf: "{{ salt['pillar.get']('app') | json }}\n"
  states/main.sls: |
    {% set app = salt['pillar.get']('app', {}) %}
    {% do app.update({'user': 'www'}) %}
    {% do app.hosts.append('b') %}
    {% do salt['pillar.get']('app', {'tls': true}, merge=True).update({'port': 443}) %}
    @WORK@/app.conf:
      file.managed:
        - source: salt://app.conf
        - template: jinja
steps:
  - state.apply main
  - pillar.get app:user nobody unmask=True

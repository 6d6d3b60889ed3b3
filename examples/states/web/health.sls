# A rollout's check. A real one would ask the server for a page.
{% from 'map.jinja' import root, nginx with context %}

{% for name in pillar['sites'] %}
{{ name }}-listens:
  cmd.run:
    - name: grep -q 'listen 80;' {{ name }}.conf
    - cwd: {{ root }}{{ nginx.sites }}
{% endfor %}

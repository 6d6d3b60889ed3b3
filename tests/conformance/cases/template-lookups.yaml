about: Release names, package versions and map files, as templates ask for them.
files:
  states/app/defaults.yaml: "port: {{ 40 * 2 }}\n"
  states/app/extra.json: '{"debug": null}'
  states/app/map.jinja: |
    {% import_yaml 'app/defaults.yaml' as defaults %}
    {% set app = salt['slsutil.merge'](defaults, {'host': grains['id']}) %}
  states/main.sls: |
    answers:
      test.nop:
        - values: {{ [
            salt['salt_version.get_release_number']('Chlorine'),
            salt['salt_version.get_release_number']('oxygen'),
            salt['salt_version.get_release_number']('nonesuch'),
            salt['salt_version.equal']('Argon'),
            salt['salt_version.greater_than']('Sodium'),
            salt['salt_version.greater_than']('Argon'),
            salt['salt_version.less_than']('Fluorine'),
            salt['salt_version.less_than']('Potassium'),
            salt['pkg_resource.version_compare']('1.9', '<', '1.10'),
            salt['saltutil.is_running']('pkg.*'),
            salt['jinja.import_yaml']('app/defaults.yaml'),
            salt['jinja.import_json']('app/extra.json'),
          ] | json }}
steps:
  - state.show_sls main
  - jinja.load_map app/map.jinja app

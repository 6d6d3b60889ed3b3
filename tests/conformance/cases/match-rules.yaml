about: how targets match nested data, addresses and nodegroups, and odd forms in a state top file
config:
  nodegroups:
    listed: [db01, web01.example.test]
    words: ["G@roles:web", "and", "web*"]
    nested: N@listed and not N@others
    others: L@a,b
    regex: 'web\d+'
  grains:
    ipv4: [10.1.2.3]
    ipv6: ["fd00::5"]
    roles: [web]
    flag: true
    url: "http://a:80"
    empty: {}
    ports: {80: http}
    disks: [{name: sda, tags: [ssd]}]
    apps: {shop: {Owner: Ada, env: [prod]}, blog: {Owner: Bob}}
files:
  states/top.sls: |
    include: ['tops.*']
    base:
      nested: [{match: nodegroup}, by-nodegroup]
      10.1.0.0/16: [{match: ipcidr}, by-network]
      'web* and': [malformed]
  states/tops/more.sls: "base:\n  '*': [included]\n"
  states/main.sls: |
    @WORK@/result.out:
      file.managed:
        - source: salt://probe.j2
        - template: jinja
  states/probe.j2: |
    {% for target in [
      'G@flag:true', 'G@url:http://a:80', 'G@url:http*', 'G@empty:*', 'G@ports:80:http', 'G@ports:80',
      'G@disks:name:sda', 'G@disks:tags:ssd', 'G@disks:0:name:sd?', 'G@disks:name', 'G@apps:sh*',
      'G@apps:*', 'G@apps:*:Owner:bob', 'G@apps:*:owner:bob', 'G@apps:*:env:prod', 'G@apps:*:Ada',
      'G@*:web', 'G@*:nothing-has-this', 'G@Roles:web', 'G@roles', 'P@roles:(?:db|web)', 'P@roles:W',
      'P@apps:s.op', 'P@roles:(', 'S@10.1.2.3', 'S@10.1.2.0/24', 'S@10.2.0.0/16',
      'S@fd00::/8', 'S@fd00:0::5', 'N@listed', 'N@words', 'N@nested', 'N@others', 'N@regex', 'N@nope',
      'web* not db*', 'db* and db* or web*', 'web* or web* and db*', 'not db* and db*', 'WEB*',
      'not ( db* or web* )', '( web*', 'web* web*', 'and web*', 'L@web01', 'E@.*\\.test$',
    ] -%}
    {{ target }} {{ salt['match.compound'](target) }}
    {% endfor -%}
    {{ salt['match.ifelse']('db*', 1, true, 2, 3) }}
    {{ salt['match.filter_by']({'db*': 1, 'default': 2}) }}
    {{ salt['match.list'](['a', 'web01.example.test']) }}
steps:
  - state.apply main
  - state.show_top

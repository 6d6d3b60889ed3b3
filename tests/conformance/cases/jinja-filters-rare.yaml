about: the less common filters and helper functions, and their edge cases
files:
  states/data.jinja: |
    #!jinja
    {{ [[1, [2, none]], 'null', [3]] | flatten }} {{ [[1, [2, none]], 3] | flatten(1, true) }}
    {{ [{'a': 1}, {'a': 1}, [2]] | unique }} {{ (3, 1, 3) | unique }} {{ [3, 1, 3] | map('int') | unique | list }}
    {{ [1, 2, 2] | symmetric_difference([2, 3]) }} {{ (1, 2) | union((3,)) }} {{ ['b', 'A'] | min }} {{ ['B', 'a'] | max }}
    {{ {'a': 1, 'b': 2} | compare_dicts({'b': 3, 'c': 4}) | json }} {{ [1, 2] | compare_lists([2, 3]) }}
    {{ {'a': 1} | to_entries }} {{ ['x'] | to_entries }} {{ [{'Name': 'a', 'Value': 1}, {'key': 'b'}] | from_entries }}
    {{ [1, 0, 1] | exactly_n_true(2) }} {{ [1, 1] | exactly_one_true }} {{ 3 | avg }} {{ [1, 2] | avg }}
    {{ [1.5, 0, -1, 2, 'Yes', 'on', [], [0], (1,), {}, none] | map('to_bool') | list }}
    {{ 'abc' | is_iter }} {{ {} | is_iter }} {{ 3 | sequence }} {{ (1, 2) is list }} {{ 'ab' is match('A', true) }}
    {{ [1, 2, 3] | combinations(2) | list }} {{ [1, 2] | product('ab') | list }} {{ [1] | zip_longest([2, 3], fillvalue=0) | list }}
    {{ {} | set_dict_key_value('a:b', 1) | append_dict_key_value('a:l', 1) | extend_dict_key_value('a/l', [2], delimiter='/') | update_dict_key_value('a:d', {'x': 1}) }}
    {{ {'l': [{'k': 1}, {0: 'zero'}], 80: {true: 'y'} } | traverse('l:0') }} {{ {80: {true: 'y'} } | traverse('80:yes') }} {{ {'s': 'text'} | traverse('s:0', 'no') }}
    {{ {'a': 'x'} | json_encode_dict }} {{ ['x', 1] | json_encode_list }} {{ 'a,b' | method_call('split', ',') }} {{ 1 | method_call('nope') }}
    {{ {'text': 'two\nlines é', 'none': none, 'list': ['a\nb', {'t': 'a\tb'}], 'q': "it's"} }}
    {{ odict([('z', 1), ('a', 2)]) | yaml }} {{ {'z': 1, 'a': (1, 2)} | yaml }} {{ 'word' | yaml }} {{ '0644' | yaml }} {{ none | yaml }}
    {{ {'z': 'é', 'a': [1, {'b': 'x\ny'}]} | yaml(false) }}
    {{ {'z': 'é<', 'a': 1} | json }} {{ {'z': "é<'", 'a': 1} | tojson }} {{ {'z': 1, 'a': 2} | json(false, 1) }} {{ {'z': 1, 'a': 2} | python }}
    {{ {'name': 'x', 'mode': 644} | dict_to_sls_yaml_params }}
    {{ {'root': {'id': 1, 'item': [{'n': 'a'}, 'text'], 'sub': {'k': 'v'} } } | xml }}
    {{ [none, true, 1.5, 7, 'é "q"\n'] | map('yaml_encode') | join(' ') }} {{ "it's" | yaml_squote }} {{ 5 | yaml_dquote }}
    {{ nothing | json | default('unset') }} {{ [nothing] | yaml | default('unset') }}
  states/text.jinja: |
    #!jinja
    {{ 'abc' | regex_search('b') }} {{ 'abc' | regex_match('b') }} {{ 'a\nB' | regex_search('^(b)(x)?', true, true) }}
    {{ ['1.5G', '10 kb', '3', '2KiB', 'x', '5 q', 7] | map('human_to_bytes') | list }} {{ '10kb' | human_to_bytes(handle_metric=true) }} {{ 2 | human_to_bytes('M') }}
    {{ 'getHTTPResponse2X' | to_snake_case }} {{ 'a_b_cD' | to_camelcase }} {{ 'a_b' | to_camelcase(true) }}
    {{ '/a/' | path_join('/b', '../c/') }} {{ '1.0' | to_num }} {{ 'x' | str_to_num }} {{ 'ff' | is_hex }} {{ 'é' | to_bytes }}
    {{ 'web1' | check_whitelist_blacklist(['web*'], ['web[2-9]']) }} {{ 'web2' | check_whitelist_blacklist(blacklist='web\\d') }}
    {{ ['+--+', '| id | name |', '+--+', '| 1 | a |', '+--+'] | mysql_to_dict('name') }}
    {{ 1700000000 | strftime('%Y-%m') }} {{ '1700000000' | date_format('%Y') }} {{ 'x' | uuid }} {{ 'x' | sha1 }} {{ 'x' | hmac_compute('k') }} {{ '/w==' | base64_decode }}
    {{ [1, 2, 3, 4, 5] | random_shuffle(seed='s') }} {{ [1, 2, 3, 4, 5] | random_sample(2, 'web') }} {{ 12 | random_str | length }} {{ 5 | random_hash | length }}
  states/network.jinja: |
    #!jinja
    {% set all = ['::1', '10.0.0.1/30', 'junk', '8.8.8.8', 'FE80::1', '127.0.0.1', '224.0.0.1', '0.0.0.0'] %}
    {{ all | ipaddr }} {{ all | ipv4('private') }} {{ all | ipv6('ll') }} {{ all | ipaddr('lo') }} {{ all | ipv4('public') }} {{ all | ipv4('global, multicast') }}
    {{ all | ipaddr('unspecified') }} {{ all | ipaddr('reserved') }} {{ ['fec0::1', '10.0.0.1'] | ipaddr('site-local') }}
    {{ 'junk' | ipaddr }} {{ '10.0.0.1' | ip_host }} {{ all | ip_host(version=6) }} {{ '10.0.0.1/30' | network_hosts }} {{ all | network_size }} {{ [] | ip_host }}
    {{ ['::1', '1.2.3.4', 'host', 5] | ipwrap }} {{ '::1' | ipwrap }} {{ '1.2.3.4/8' | is_ipv4 }} {{ none | is_ip }}
    {{ {'eth0': ['10.0.0.1', '8.8.8.8']} | filter_by_networks(['10.0.0.0/8']) }} {{ '00:11:22:33:44:55' | mac_str_to_bytes }} {{ 'AA:BB:CC' | gen_mac | length }}
  states/functions.jinja: |
    #!jinja
    {{ salt.slsutil.banner() }}
    {{ salt.slsutil.banner(40, ' *', '*', '/*', ' */', 'Title', newline=true) }}
    {% for strategy in ['recurse', 'list', 'overwrite', 'none', 'aggregate'] -%}
    {{ salt.slsutil.merge({'a': {'l': [1], 'x': 1}, 'o': 1}, {'a': {'l': [1, 2]}, 'n': 2}, strategy, merge_lists=true) | json }}
    {% endfor -%}
    {{ salt.slsutil.serialize('yaml', {'z': 'é', 'a': [1, {'b': none}]}) }}
    {{ salt.slsutil.serialize('configparser', {'s': {'K': 1} }) }}
    {{ salt.slsutil.deserialize('yaml', 'a: 010') }} {{ salt.slsutil.deserialize('configparser', '[s]\nk = 1') }}
    {{ salt.defaults.update({'a': {'l': [1]}, 'b': none}, {'l': [0]}) }} {{ salt.defaults.merge(none, none, in_place=false) }}
    {{ salt.defaults.get('app:port') }} [{{ salt.defaults.get('app:nope') }}] {{ salt.defaults.get('app') }}
    {{ salt.random.seed(1000) }} {{ salt.random.seed(hash='x') }} {{ salt.random.rand_int(1, 1000, 'seed') }} {{ salt.random.hash('x', 'md5') }}
    {{ salt.random.shadow_hash('pepper', 'secret') }} {{ salt.random.shadow_hash('pepper', 'secret', 'md5') }}
    {{ salt.hashutil.base64_encodestring('x' * 60) }} {{ salt.hashutil.digest('x', 'sha256') }}
    {{ 'test.ping' in salt }} {{ 'no.such' in salt }} {{ salt['no.such'] is defined }} {{ salt.nosuch is defined }} {{ salt.test.nosuch is defined }} {{ salt['test'].ping() }} {{ salt.get('test.echo')('hi') }}
  states/app/defaults.yaml: "port: 0644\n"
steps:
  - slsutil.renderer salt://data.jinja
  - slsutil.renderer salt://text.jinja
  - slsutil.renderer salt://network.jinja
  - slsutil.renderer salt://functions.jinja

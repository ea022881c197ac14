flow_fakes = []
foreach name : ['timeline_create_again', 'timeline_destroy', 'timeline_facts', 'timeline_is_ending',
    'timeline_next', 'code_site_find', 'binary_is_landing_pad', 'binary_landing_pad', 'binary_name']
  flow_fakes += '-Wl,--wrap=' + name
endforeach
flow_script = static_library('flow_script', 'script.c', dependencies: [flow, cmocka])

foreach name : ['call_stacks', 'filters']
  test('flow/' + name,
    executable('test_flow_' + name, 'test_' + name + '.c', link_whole: flow_script,
      link_args: flow_fakes, dependencies: [flow, cmocka]),
    suite: 'unit', protocol: 'tap', env: unit_environment)
endforeach

foreach name : ['cursor', 'id_map', 'near_names', 'printable', 'quantity', 'task_pool']
  test('base/' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [base, cmocka]),
    suite: 'unit', protocol: 'tap', env: unit_environment)
endforeach

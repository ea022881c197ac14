foreach name : ['address_space', 'syscall_pairing', 'task_pool', 'trace_cutter']
  test('timeline/' + name,
    executable('test_timeline_' + name, 'test_' + name + '.c', dependencies: [timeline, cmocka]),
    suite: 'unit', protocol: 'tap', env: unit_environment)
endforeach

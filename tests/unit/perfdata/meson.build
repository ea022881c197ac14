foreach name : ['reader', 'traits']
  test('perfdata/' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [perfdata, cmocka]),
    suite: 'unit', protocol: 'tap', env: unit_environment)
endforeach

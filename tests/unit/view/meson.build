foreach name : ['text']
  test('view/' + name,
    executable('test_view_' + name, 'test_' + name + '.c', dependencies: [view, cmocka]),
    suite: 'unit', protocol: 'tap', env: unit_environment)
endforeach

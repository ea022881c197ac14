workbench = static_library('workbench', 'workbench.c',
  c_args: '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'fixtures/symbols'),
  dependencies: [symbols, cmocka])

foreach name : ['alias', 'binary', 'catalog', 'debugfile', 'name', 'partition', 'plt',
    'short_name', 'source_map', 'unwind_table']
  exe = executable('test_' + name, 'test_' + name + '.c', link_with: workbench,
    c_args: '-DHAVE_LZMA=@0@'.format(liblzma.found().to_int()),
    dependencies: [symbols, cmocka, threads])
  test('symbols/' + name, exe, suite: 'unit', protocol: 'tap', env: unit_environment, timeout: 120)
endforeach

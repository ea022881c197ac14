exe = executable('test_x86', 'test_x86.c', meson.project_source_root() / 'runtime/x86.c',
  dependencies: [decoder, zydis, cmocka])
test('runtime/x86', exe, suite: 'unit', protocol: 'tap', env: unit_environment, timeout: 120)

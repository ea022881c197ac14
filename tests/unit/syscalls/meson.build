foreach name : ['capture_plan', 'describe', 'print', 'selection', 'sockaddr', 'structures']
  test('syscalls/' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [syscalls, cmocka]),
    suite: 'unit', protocol: 'tap', env: unit_environment)
endforeach

# The macros of the installed kernel headers, which the tables must agree with.
kernel_macros = []
foreach name, header : {'x86_64': 'asm/unistd_64.h', 'i386': 'asm/unistd_32.h'}
  kernel_macros += custom_target(name + '-macros', output: name + '.macros', capture: true,
    command: cc.cmd_array() + ['-E', '-dM', '-w', '-x', 'c', '/dev/null', '-include', header])
endforeach

test('syscalls/tables',
  executable('test_tables', 'test_tables.c', dependencies: [syscalls, cmocka]),
  args: kernel_macros, suite: 'unit', protocol: 'tap', env: unit_environment)

foreach name : ['constants', 'generator', 'layouts']
  test('syscalls/' + name, find_program('python3'), args: ['-B', files('test_' + name + '.py')],
    env: {'PYTHONPATH': meson.project_source_root() / 'src/syscalls'}, suite: 'unit')
endforeach

foreach name : ['capture_plan', 'describe', 'print', 'selection', 'sockaddr', 'structures']
  test('syscalls/' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [syscalls, cmocka]),
    suite: 'unit', protocol: 'tap', env: unit_environment)
endforeach

# The macros of the installed kernel headers, which the tables must agree with.
kernel_macros = []
foreach name, headers : {
  'x86_64': ['asm/unistd_64.h'],
  'i386': ['asm/unistd_32.h'],
  'constants': ['linux/errno.h', 'asm/signal.h', 'asm/ioctls.h', 'asm/prctl.h', 'asm/socket.h',
    'linux/capability.h', 'linux/fcntl.h', 'linux/fs.h', 'linux/futex.h', 'linux/inotify.h',
    'linux/mman.h', 'linux/poll.h', 'linux/prctl.h', 'linux/ptrace.h', 'linux/resource.h',
    'linux/sched.h', 'linux/stat.h', 'linux/time.h', 'linux/wait.h'],
}
  command = cc.cmd_array() + ['-E', '-dM', '-w', '-x', 'c', '/dev/null']
  foreach header : headers
    command += ['-include', header]
  endforeach
  kernel_macros += custom_target(name + '-macros', output: name + '.macros', command: command,
    capture: true)
endforeach

test('syscalls/tables',
  executable('test_tables', 'test_tables.c', dependencies: [syscalls, cmocka]),
  args: kernel_macros, suite: 'unit', protocol: 'tap', env: unit_environment)

test('syscalls/layouts', find_program('python3'), args: ['-B', files('test_layouts.py')],
  env: {'PYTHONPATH': meson.project_source_root() / 'src/syscalls'}, suite: 'unit')

test('syscalls/generator', find_program('python3'), args: ['-B', files('test_generator.py')],
  env: {'PYTHONPATH': meson.project_source_root() / 'src/syscalls'}, suite: 'unit')

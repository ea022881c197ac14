syscall_tables = custom_target('syscall-tables',
  output: 'tables.c',
  command: [find_program('python3'), '-B', files('generate_tables.py'),
    meson.current_source_dir() / 'data', '@OUTPUT@'],
  depend_files: files('table_data.py', 'data/constants.txt', 'data/numbers.txt',
    'data/signatures.txt'))

syscalls_library = static_library('syscalls',
  'capture_plan.c', 'captures.c', 'describe.c', 'print.c', 'selection.c', 'sockaddr.c', 'structures.c',
  syscall_tables,
  include_directories: includes,
  dependencies: base)

syscalls = declare_dependency(link_with: syscalls_library, include_directories: includes,
  dependencies: base)

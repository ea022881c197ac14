syscall_tables = custom_target('syscall-tables',
  output: ['tables.c', 'capture_plan.inc'],
  command: [find_program('python3'), '-B', files('generate_tables.py'),
    meson.current_source_dir() / 'data', '@OUTPUT@'],
  depend_files: files('plan_data.py', 'table_data.py', 'type_data.py', 'data/constants.txt',
    'data/numbers.txt', 'data/signatures.txt', 'data/structures.txt'))
capture_plan = syscall_tables[1]

syscalls_library = static_library('syscalls',
  'captures.c', 'decode.c', 'describe.c', 'print.c', 'selection.c', 'value_text.c',
  syscall_tables,
  include_directories: includes,
  dependencies: base)

syscalls = declare_dependency(link_with: syscalls_library, include_directories: includes,
  dependencies: base)

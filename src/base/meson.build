base = declare_dependency(
  include_directories: includes,
  dependencies: [glib, threads],
  link_with: static_library('base',
    'kernel_file.c',
    'near_names.c',
    'printable.c',
    'proc_maps.c',
    'proc_task.c',
    'quantity.c',
    'task_pool.c',
    'write_all.c',
    include_directories: includes,
    dependencies: [glib, threads]))

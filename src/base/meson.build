base = declare_dependency(
  include_directories: includes,
  dependencies: glib,
  link_with: static_library('base',
    'near_names.c',
    'printable.c',
    'quantity.c',
    'write_all.c',
    include_directories: includes,
    dependencies: glib))

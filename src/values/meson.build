values = declare_dependency(
  dependencies: syscalls,
  link_with: static_library('values', 'call_values.c', 'prototype.c', 'text.c',
    dependencies: syscalls))

flow = declare_dependency(
  dependencies: timeline,
  link_with: static_library('flow',
    'boundaries.c',
    'branches.c',
    'event.c',
    'filter.c',
    'flow.c',
    'gap_totals.c',
    'samples.c',
    'stack.c',
    dependencies: timeline))

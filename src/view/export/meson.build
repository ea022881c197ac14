flamegraph_page = custom_target('flamegraph_page',
  input: ['embed.py', 'flamegraph.html'],
  output: 'flamegraph_page.h',
  command: [find_program('python3'), '@INPUT0@', 'flamegraph_page', '@INPUT1@'],
  capture: true)

export = declare_dependency(
  dependencies: view,
  link_with: static_library('export',
    'chrome.c',
    'flamegraph.c',
    'folded.c',
    'labels.c',
    'perfetto.c',
    'profile.c',
    'slices.c',
    'spool.c',
    flamegraph_page,
    dependencies: view))

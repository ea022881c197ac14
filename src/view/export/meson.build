flamegraph_page = custom_target('flamegraph.inc', input: 'flamegraph.html',
  output: 'flamegraph.inc', command: embed)

export = declare_dependency(
  dependencies: view,
  link_with: static_library('export',
    'chrome.c',
    'flamegraph.c',
    'folded.c',
    'perfetto.c',
    'profile.c',
    'slices.c',
    'spool.c',
    flamegraph_page,
    dependencies: view))

view = declare_dependency(
  dependencies: flow,
  link_with: static_library('view',
    'callindent.c',
    'gap_words.c',
    'jsonl.c',
    'printer.c',
    'signal_words.c',
    'text.c',
    'tree.c',
    dependencies: flow))

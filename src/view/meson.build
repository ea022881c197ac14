view = declare_dependency(
  dependencies: flow,
  link_with: static_library('view',
    'callindent.c',
    'gap_words.c',
    'jsonl.c',
    'printer.c',
    'text.c',
    'tree.c',
    dependencies: flow))

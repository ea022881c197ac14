view = declare_dependency(
  dependencies: flow,
  link_with: static_library('view',
    'by_thread.c',
    'callindent.c',
    'event_words.c',
    'fold.c',
    'gap_words.c',
    'jsonl.c',
    'loader_fold.c',
    'printer.c',
    'report/print_jsonl.c',
    'report/print_text.c',
    'report/processes.c',
    'report/table.c',
    'report/tally.c',
    'signal_words.c',
    'summary.c',
    'text.c',
    'tree.c',
    # A damaged recording's times can make a report's sums overflow.
    c_args: '-fwrapv',
    dependencies: flow))

subdir('export')

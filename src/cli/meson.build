# `ptflow doctor` looks for these names in its recordings, also once ptflow is stripped.
self_test_exports = []
foreach suffix : ['', '_outer', '_inner', '_leaf']
  self_test_exports += '-Wl,--export-dynamic-symbol=ptflow_test' + suffix
endforeach

feature_marks = []
foreach name, is_built : features
  feature_marks += (is_built ? '+' : '-') + name
endforeach
cli_version = static_library('version', 'version.c', dependencies: [decoder, symbols, perfdata],
  c_args: '-DPTFLOW_FEATURES="@0@"'.format(' '.join(feature_marks)))

# These need no recorder.
cli_reading_sources = files('command.c', 'display.c', 'export.c', 'filter_flags.c', 'flags.c',
  'habits.c', 'info.c', 'output.c', 'pager.c', 'progress.c', 'reading.c', 'report.c', 'show.c')

ptflow = executable('ptflow',
  cli_reading_sources,
  'browse.c',
  'capture.c',
  'diff.c',
  'doctor.c',
  'live.c',
  'main.c',
  'out_of_memory.c',
  'record.c',
  'self_test.c',
  'self_test_calls.S',
  'trace.c',
  'trial.c',
  link_with: cli_version,
  link_args: self_test_exports,
  dependencies: [browse, diff, record, export, view],
  install: true)

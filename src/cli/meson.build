# `ptflow doctor` looks for these names in its recordings, also once ptflow is stripped.
self_test_exports = []
foreach suffix : ['', '_outer', '_inner', '_leaf']
  self_test_exports += '-Wl,--export-dynamic-symbol=ptflow_test' + suffix
endforeach

feature_marks = []
foreach name, is_built : features
  feature_marks += (is_built ? '+' : '-') + name
endforeach

ptflow = executable('ptflow',
  'browse.c',
  'capture.c',
  'command.c',
  'display.c',
  'doctor.c',
  'export.c',
  'filter_flags.c',
  'flags.c',
  'info.c',
  'live.c',
  'main.c',
  'output.c',
  'pager.c',
  'progress.c',
  'reading.c',
  'record.c',
  'report.c',
  'self_test.c',
  'self_test_calls.S',
  'show.c',
  'trace.c',
  'trial.c',
  'version.c',
  c_args: '-DPTFLOW_FEATURES="@0@"'.format(' '.join(feature_marks)),
  link_args: self_test_exports,
  dependencies: [browse, record, export, view],
  install: true)

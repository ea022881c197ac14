# `ptflow doctor` looks for these names in its recordings, also once ptflow is stripped.
self_test_exports = []
foreach suffix : ['', '_outer', '_inner', '_leaf']
  self_test_exports += '-Wl,--export-dynamic-symbol=ptflow_test' + suffix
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
  link_args: self_test_exports,
  dependencies: [browse, record, export, view],
  install: true)
